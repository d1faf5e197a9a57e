"""The command line, which parses options, calls the Python API and prints its answers."""
