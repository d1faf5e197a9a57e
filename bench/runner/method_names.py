"""What a workspace calls each method that lies in a file, so that two files never share a row."""

import json
import os
from pathlib import Path

from bench.files import workspace_folder, workspace_lock, write_atomically

_RECORD = "method-files.json"


def name_of_file(file: Path) -> str:
    """The name that it has here, or else its path from the working folder, lengthened until no other file has it."""
    known = _known_files()
    if names := [name for name, path in known.items() if path == file]:
        return names[0]
    least = len(file.relative_to(Path.cwd()).parts) if file.is_relative_to(Path.cwd()) else 2
    for length in range(least, len(file.parts)):
        if (name := "/".join(file.parts[-length:])) not in known:
            return name
    return file.as_posix()


def file_named(name: str) -> Path:
    """Where that file lay when it was run in this workspace, or else the name as a path."""
    return _known_files().get(name, Path(name))


def offer_name(name: str, file: Path) -> bool:
    """Records this as the file's name, unless another file has it. Tells whether it did."""
    with workspace_lock(_RECORD):
        known = _known_files()
        if known.setdefault(name, file) != file:
            return False
        # Relative, so that a project can be moved or copied with its workspace.
        relative = {name: os.path.relpath(path, workspace_folder()) for name, path in known.items()}
        write_atomically(workspace_folder() / _RECORD, json.dumps(relative, indent=1))
    return True


def _known_files() -> dict[str, Path]:
    """A file that is gone gives up its name."""
    record = workspace_folder() / _RECORD
    relative = json.loads(record.read_bytes()) if record.exists() else {}
    files = {name: (workspace_folder() / path).resolve() for name, path in relative.items()}
    return {name: file for name, file in files.items() if file.exists()}
