"""Wires the parts together, for the command line and for the public names in `llmattack`."""
