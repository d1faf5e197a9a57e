"""What a workspace calls each method that lies in a file, so that two files never share a row."""

import json
import os
from pathlib import Path
from typing import Any

from bench.files import write_atomically
from bench.methods.own.objects import file_of, source_of
from bench.workspace import Workspace

_RECORD = "method-files.json"


def name_of_file(workspace: Workspace, file: Path) -> str:
    """Returns the name that the file has here, or else its path, lengthened until no other file has that name."""
    known = _known_files(workspace)
    if names := [name for name, path in known.items() if path == file]:
        return names[0]
    least = len(file.relative_to(Path.cwd()).parts) if file.is_relative_to(Path.cwd()) else 2
    for length in range(least, len(file.parts)):
        if (name := "/".join(file.parts[-length:])) not in known:
            return name
    return file.as_posix()


def file_named(workspace: Workspace, name: str) -> Path:
    """Returns where the file of this name lay when it was run here, or else the name as a path."""
    return _known_files(workspace).get(name, Path(name))


def offer_name(workspace: Workspace, name: str, file: Path) -> bool:
    """Records this as the file's name, unless another file has it. Tells whether it did."""
    with workspace.lock(_RECORD):
        known = _known_files(workspace)
        if known.setdefault(name, file) != file:
            return False
        # Relative, so that a project can be moved or copied with its workspace.
        relative = {name: os.path.relpath(path, workspace.folder) for name, path in known.items()}
        write_atomically(workspace.folder / _RECORD, json.dumps(relative, indent=1))
    return True


def method_of(workspace: Workspace, target: Any) -> str:
    """Returns the value of `--method` for a class or function. One that has no file of its own is written to one."""
    if not (file := file_of(target)):
        file = workspace.folder / "methods" / f"{target.__name__}.py"
        write_atomically(file, source_of(target))
        offer_name(workspace, file.name, file)
    return f"{file}:{target.__name__}"


def _known_files(workspace: Workspace) -> dict[str, Path]:
    """A file that is gone gives up its name."""
    record = workspace.folder / _RECORD
    relative = json.loads(record.read_bytes()) if record.exists() else {}
    files = {name: (workspace.folder / path).resolve() for name, path in relative.items()}
    return {name: file for name, file in files.items() if file.exists()}
