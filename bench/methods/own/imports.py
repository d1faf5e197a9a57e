"""Which modules a user's code imports, and which of those are the user's own rather than a library's."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from pathlib import Path

_NEVER_OWN = {*sys.stdlib_module_names, "__main__", "bench", "timm"}
"""Even when they run from a checkout. The compiled libraries are known by their files."""


def imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    """Yields every module that this code may import by name, at its top or inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args and isinstance(first := node.args[0], ast.Constant):
            function = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if function in ("import_module", "__import__") and isinstance(first.value, str):
                yield first.value


def is_library(name: str, spec: ModuleSpec | None) -> bool:
    """Tells whether a top-level module is installed, or part of Python."""
    if name in _NEVER_OWN or spec is None:
        return True
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    if not folders:
        return not is_python_file(spec) or holds_libraries(Path(str(spec.origin)).parent)
    is_compiled = any(path.name.endswith(tuple(EXTENSION_SUFFIXES)) for path in folders[0].glob("*.*"))
    return is_compiled or holds_libraries(folders[0].parent)


def holds_libraries(folder: Path) -> bool:
    """Tells whether packages are installed in this folder."""
    return bool({"site-packages", "dist-packages"} & set(folder.parts)) or any(folder.glob("*.dist-info"))


def is_python_file(spec: ModuleSpec) -> bool:
    """Tells whether the module is Python source, and not compiled or built in."""
    return str(spec.origin).endswith(".py")


def is_namespace(spec: ModuleSpec) -> bool:
    """Tells whether the module is a folder without an `__init__.py`."""
    return spec.origin is None and spec.submodule_search_locations is not None
