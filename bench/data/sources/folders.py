"""The files of a folder or a zip."""

import os
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.data.limits import MAX_ARCHIVE_BYTES, MAX_IMAGES, check_count, check_file_size
from bench.data.sources.entries import read_file
from bench.data.sources.layout import is_system_file
from bench.errors import BenchError


def folder_files(root: Path) -> dict[str, Callable[[], bytes]]:
    """Returns a function that reads each file under a folder, keyed by the file's relative path."""

    def refuse(error: OSError) -> None:
        raise BenchError(f"Cannot list {error.filename}: {error.strerror}.")

    files: dict[str, Callable[[], bytes]] = {}
    for name, children, names in os.walk(root, followlinks=True, onerror=refuse):
        folder = Path(name)
        above = {parent.resolve() for parent in (folder, *folder.parents)}  # a link to one of these loops
        children[:] = [c for c in children if not is_system_file(c) and (folder / c).resolve() not in above]
        for path in (folder / name for name in names):
            files[path.relative_to(root).as_posix()] = partial(read_file, path)
        if len(files) > 4 * MAX_IMAGES:  # too many, even if most are side files
            check_count(len(files))
    return files


def zip_files(path: Path) -> dict[str, Callable[[], bytes]]:
    """Returns a function that reads each file in a zip, keyed by the file's path within it."""
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except zipfile.BadZipFile as error:
        raise BenchError(f"{path} is not a whole zip file. Copy or download it again.") from error
    except UnicodeDecodeError as error:
        raise BenchError(f"The names in {path} are not UTF-8. Unzip it and give the folder.") from error
    members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
    if sum(member.file_size for member in members.values()) > MAX_ARCHIVE_BYTES:
        raise BenchError(f"{path} unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 30} GB.")

    def read(member: zipfile.ZipInfo) -> bytes:
        check_file_size(member.file_size)
        with archive.open(member) as file:
            return file.read(member.file_size)

    return {name: partial(read, m) for name, m in members.items() if not name.endswith("/")}
