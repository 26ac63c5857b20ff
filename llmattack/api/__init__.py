"""Wires the parts together. The command line and the package's public functions both call this."""
