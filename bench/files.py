"""Where things are kept, and how they are read and written."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import platformdirs
import yaml
from filelock import FileLock

from bench.errors import BenchError


def workspace_folder() -> Path:
    return Path(os.environ.get("BENCH_HOME") or ".bench").expanduser().resolve()


def cache_folder() -> Path:
    folder = os.environ.get("BENCH_CACHE") or platformdirs.user_cache_dir("implant-bench")
    return Path(folder).expanduser().resolve()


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


def read_yaml(path: Path, kind: str) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise BenchError(f"Cannot read the {kind} {path}: {error.strerror}. Check the path.") from error
    except yaml.YAMLError as error:
        raise BenchError(f"The {kind} {path} is not valid YAML: {' '.join(str(error).split())}") from error


def versioned_json(data: bytes, name: str, newest: int) -> Any:
    """A document of a later `format` is refused as that, before its fields are found wrong."""
    content = json.loads(data)
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > newest:
        raise BenchError(f"{name} has format {version}, from a newer implant-bench. Upgrade to read it.")
    return content
