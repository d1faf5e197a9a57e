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
    """A path as a user typed it. As in a shell, `~name` is an ordinary name unless there is such a user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own method raises instead)


def can_write(path: Path) -> bool:
    """Whether this process may make a file there, with any folders that it needs."""
    nearest = next(folder for folder in path.parents if os.access(folder, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def read_regular(path: Path) -> bytes:
    """A file's content. A named pipe or a device, which could be read for ever, raises OSError."""
    _check_regular(path)
    return path.read_bytes()


def sha256_of(path: Path) -> str:
    _check_regular(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_regular(path: Path) -> None:
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not an ordinary file", str(path))


def write_atomically(path: Path, *parts: bytes | str, durable: bool = True) -> None:
    """Readers see the old file or the whole new one, whenever the writer dies."""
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
    """A document of a later `format` is refused as that, before its fields are found wrong."""
    content = json.loads(data)
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > newest:
        raise BenchError(f"{name} has format {version}, from a newer implant-bench. Upgrade to read it.")
    return content
