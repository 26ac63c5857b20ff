"""Talking to servers, victims and LLMs alike."""
