"""Jinja prompts, their loader, and the parser of the replies."""
