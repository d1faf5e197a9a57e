"""The version of a user's method: a digest of what its code does, and of the files that it declares."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.errors import BenchError
from bench.files import sha256_of, user_path
from bench.hashing import digest, digest_bytes
from bench.methods.own.code import OwnCode


def fix_version(code: OwnCode, files: Iterable[str | Path] | str | Path) -> str:
    """Settles which files the method consists of, and returns their digest. `files` are those that it declares."""
    code.read_later_imports()
    declared = _declared_files(_folder_of(code), [files] if isinstance(files, str | Path) else files)
    digests = [(name, _digest_of_file(path), path) for name, path in declared]
    code.declared = {str(path.resolve()): content for _, content, path in digests}
    # The main module's name is left out: for a file, it is a digest of the text, comments and all.
    modules = {name: _meaning_of(source.text) for name, source in code.sources.items()}
    return digest(modules.pop(code.main), modules, [(name, content) for name, content, _ in digests])


def check_declared_files(code: OwnCode) -> None:
    """Raises if a declared file has changed. Unlike its modules, a method reads these from the disk as it runs."""
    for path, content in (code.declared or {}).items():
        if _digest_of_file(Path(path)) != content:
            raise BenchError(f"{path} changed during the run, so this fold is not stored. Run the command again.")


def source_files(code: OwnCode) -> dict[str, bytes]:
    """Returns what a saved model needs of a method in a file, by the paths from which it is imported or read."""
    if code.file is None:
        return {}
    files = {}
    for path in map(Path, code.declared or ()):
        if path.is_relative_to(code.file.parent) and not _is_hidden(relative := path.relative_to(code.file.parent)):
            files[relative.as_posix()] = path.read_bytes()
    for name, source in code.sources.items():
        if name == code.main:
            files[code.file.name] = source.text
        elif source.path:
            files[name.replace(".", "/") + ("/__init__.py" if source.package_folders else ".py")] = source.text
    return files


def _folder_of(code: OwnCode) -> Path:
    return Path(str(code.sources[code.main].path)).parent


def _declared_files(folder: Path, declared: Iterable[str | Path]) -> Iterator[tuple[str, Path]]:
    """Yields each file, with its name within the folder that was declared."""
    for place in (folder / user_path(name) for name in declared):
        if not place.is_dir():
            yield "", place
        for path in sorted(place.rglob("*")):
            if path.is_file() and not _is_hidden(path.relative_to(place)):
                yield path.relative_to(place).as_posix(), path


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__pycache__" for part in path.parts)


def _digest_of_file(path: Path) -> str:
    try:
        return sha256_of(path)
    except OSError as error:
        raise BenchError(f"Cannot read {path}, which the method lists in `files`: {error.strerror}.") from error


def _meaning_of(text: bytes) -> str:
    """Returns a digest that comments, docstrings, layout and Python's version do not change."""
    try:
        return digest(_outline(ast.parse(text)))
    except SyntaxError:
        return digest_bytes(text)


def _outline(node: object) -> object:
    """Returns the syntax tree as JSON values. Empty fields are left out, since each version of Python adds some."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: _outline(value) for name, value in ast.iter_fields(node) if value is not None}
        return type(node).__name__, {name: value for name, value in fields.items() if value != []}
    return repr(node)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
