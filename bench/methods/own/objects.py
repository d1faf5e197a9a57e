"""A class or function of a notebook as a file of source, so that it has an id, reaches workers and can be saved."""

import ast
import inspect
import linecache
import symtable
import sys
from collections import ChainMap
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.errors import BenchError


def file_of(target: Any) -> Path | None:
    """Returns the file of a class or function in a plain module: neither a package's nor the running script."""
    module = sys.modules.get(target.__module__)
    if not _is_importable(target) or "." in target.__module__ or not getattr(module, "__file__", None):
        return None
    return Path(inspect.getfile(target))


def source_of(target: Any) -> str:
    """Returns a module that defines the class or function, after all that it uses."""
    statements: dict[str, str] = {}
    _define(target.__name__, target, statements, set())
    return "from __future__ import annotations\n\n" + "\n\n".join(statements.values()) + "\n"


def _define(name: str, value: Any, statements: dict[str, str], begun: set[str]) -> None:
    """Adds the statement that binds this name, after those of the names that it uses."""
    if name in begun:
        return
    begun.add(name)
    if isinstance(value, ModuleType):
        statements[name] = f"import {value.__name__} as {name}"
    elif _is_importable(value):
        statements[name] = f"from {value.__module__} import {value.__name__} as {name}"
    elif inspect.isclass(value) or inspect.isfunction(value):
        text, namespace = _definition(value)
        for used in sorted({node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}):
            if used in namespace and used != value.__name__ and _is_global(used, text):
                _define(used, namespace[used], statements, begun)
        statements[name] = text if name == value.__name__ else f"{text}\n{name} = {value.__name__}"
    elif _is_literal(value):
        statements[name] = f"{name} = {value!r}"
    else:
        raise BenchError(
            f"The method uses {name}, a {type(value).__name__} that only this session has. Make it inside the method, "
            "or put both in a file and give file.py:Name."
        )


def _definition(target: Any) -> tuple[str, dict[str, Any]]:
    """Returns the source of a class or function, and the variables that it can see.

    A notebook's class has no file, so it is found through one of its functions, which know their cell.
    """
    members = vars(target).values() if inspect.isclass(target) else [target]
    functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    for function in functions:
        code = function.__code__
        lines = linecache.getlines(code.co_filename, function.__globals__) or _lines_typed(code)
        for node in ast.walk(ast.parse("".join(lines))):
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == target.__name__:
                first = min(part.lineno for part in (node, *node.decorator_list))
                if first <= code.co_firstlineno <= (node.end_lineno or first):
                    enclosed = [dict(inspect.getclosurevars(one).nonlocals) for one in functions]
                    return ast.unparse(node), {**function.__globals__, **ChainMap(*enclosed)}
    raise BenchError(f"Cannot find the source of {target.__name__}. Put it in a file, and give file.py:Name.")


def _lines_typed(code: Any) -> list[str]:
    """Returns all that was typed with this code at Python's own prompt, or after `python -c`."""
    try:
        return inspect.findsource(code)[0]
    except OSError:
        return []


def _is_global(name: str, text: str) -> bool:
    """Tells whether the source looks a name up outside itself, and does not merely have a variable of that name."""
    tables = [symtable.symtable(text, "<method>", "exec")]
    for table in tables:
        tables += table.get_children()
    return any(name in table.get_identifiers() and table.lookup(name).is_global() for table in tables)


def _is_importable(value: Any) -> bool:
    module = getattr(value, "__module__", None)
    return (
        module != "__main__" and getattr(sys.modules.get(module or ""), getattr(value, "__name__", ""), None) is value
    )


def _is_literal(value: Any) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
