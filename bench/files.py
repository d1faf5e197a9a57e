"""Where things are kept, and how they are read and written."""

import errno
import hashlib
import json
import os
import stat
import uuid
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from bench.errors import BenchError


def user_path(text: str | Path) -> Path:
    """A path as a user typed it. As in a shell, `~name` is an ordinary name unless there is such a user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own method raises instead)


def workspace_folder() -> Path:
    return user_path(os.environ.get("BENCH_HOME") or ".bench").resolve()


def cache_folders() -> tuple[Path, Path]:
    """The shared cache, and the workspace's own, which takes what cannot be written to the shared one."""
    shared = os.environ.get("BENCH_CACHE") or platformdirs.user_cache_dir("implant-bench")
    return user_path(shared).resolve(), workspace_folder() / "cache"


def cache_path(name: str, *, to_write: bool = False) -> Path:
    """Where to read this entry of the cache, or where to write it."""
    shared, spare = (folder / name for folder in cache_folders())
    return spare if spare.exists() or (to_write and not can_write(shared)) else shared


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


def workspace_lock(name: str) -> FileLock:
    """The system releases it when its holder dies, however it dies."""
    (workspace_folder() / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(workspace_folder() / "locks" / name)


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
