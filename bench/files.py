"""Reading and writing files safely."""

import errno
import hashlib
import json
import os
import stat
import uuid
from pathlib import Path
from typing import Any

from bench.errors import BenchError


def user_path(text: str | Path) -> Path:
    """Returns a typed path with `~` expanded. As in a shell, `~name` stays as it is if there is no such user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own method raises instead)


def can_write(path: Path) -> bool:
    """Tells whether this process may make a file at this path, with any folders that it needs."""
    nearest = next(folder for folder in path.parents if os.access(folder, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def read_regular(path: Path) -> bytes:
    """Returns a file's content. A named pipe or a device, which could be read for ever, raises OSError."""
    _check_regular(path)
    return path.read_bytes()


def sha256_of(path: Path) -> str:
    """Returns the SHA-256 of an ordinary file's content, in hex."""
    _check_regular(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_regular(path: Path) -> None:
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not an ordinary file", str(path))


def write_atomically(path: Path, *parts: bytes | str, durable: bool = True) -> None:
    """Writes the parts to a file, so that readers see either the old file or the whole new one.

    With `durable`, the content is flushed to the disk before it replaces the old file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(part.encode() if isinstance(part, str) else part for part in parts)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def versioned_json(data: bytes, name: str, newest: int) -> Any:
    """Parses a JSON document, and refuses it if its `format` is later than `newest`."""
    content = json.loads(data)
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > newest:
        raise BenchError(f"{name} has format {version}, from a newer implant-bench. Upgrade to read it.")
    return content
