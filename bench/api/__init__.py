"""The Python API: one typed function for each command."""
