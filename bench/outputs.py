"""Files written where a user asks. One replaces an earlier output, and never anything else."""

import contextlib
from pathlib import Path

from bench.errors import BenchError
from bench.files import sha256_of, workspace_folder, write_atomically
from bench.hashing import digest


def check_output(path: Path, option: str) -> None:
    """Refuses a path that holds anything but a file that this workspace wrote there, unchanged since."""
    if path.is_dir():
        raise BenchError(f"{path} is a folder. Give {option} the name of a file.")
    if path.is_symlink() or (path.exists() and not _receipt(path).exists()):
        raise BenchError(
            f"{path} exists, and is not as bench wrote it, so it is left alone. Give another {option}, or remove it."
        )


def write_output(path: Path, content: bytes, option: str) -> None:
    """`option` is the one that chose the path, for messages."""
    check_output(path, option)
    write_atomically(path, content)
    with contextlib.suppress(OSError):  # without its receipt, the file is only safer
        write_atomically(_receipt(path), durable=False)


def _receipt(path: Path) -> Path:
    """An empty file in the workspace, whose name stands for this place and content."""
    return workspace_folder() / "written" / digest(str(path.resolve()), sha256_of(path))
