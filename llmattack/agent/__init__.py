"""The attacking agent: rankings, substituters, the meaning guard, searches and recipes. It does no I/O."""
