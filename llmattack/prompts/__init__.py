"""The LLM's roles, their Jinja prompts, and the parsers of the replies."""
