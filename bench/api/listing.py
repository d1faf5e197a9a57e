"""`methods`. It imports nothing heavy, so that it answers at once."""

from bench.methods.registry import MethodInfo, registered


def list_methods() -> list[MethodInfo]:
    """The registered methods."""
    return list(registered().values())
