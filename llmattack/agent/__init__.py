"""The attacking agent: families of edits, checks on their meaning, searches and recipes. It does no I/O."""
