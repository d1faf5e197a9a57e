"""The files of a folder or a zip."""

import os
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from bench.data.limits import MAX_ARCHIVE_BYTES, MAX_IMAGES, check_count, check_file_size
from bench.data.sources.entries import Files, read_file
from bench.errors import BenchError

_SYSTEM_FILES = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "icon\r"}
_DOCUMENT = re.compile(
    r"(readme|licen[cs]e)$"
    r"|.*\.(txt|md|rtf|pdf|docx?|xlsx?|ods|csv|tsv|json|xml|ya?ml|html?|log|ini|db|py|ipynb|sh|lnk|url)$",
    re.IGNORECASE,
)


def files_in(path: Path) -> Files:
    """Returns the files of a folder or a zip."""
    return _folder_files(path) if path.is_dir() else _zip_files(path)


def pictures_among(files: Files) -> tuple[Files, list[str]]:
    """Returns the files that should be pictures, in order, and the paths of the documents. Hidden files are neither."""
    paths = sorted(path for path in files if not any(map(_is_system_file, PurePosixPath(path).parts)))
    documents = {path: None for path in paths if _DOCUMENT.match(PurePosixPath(path).name)}
    return {path: files[path] for path in paths if path not in documents}, list(documents)


def _is_system_file(name: str) -> bool:
    """Tells whether a file or folder is hidden, or is one that operating systems and tools leave behind."""
    return name.startswith((".", "~$")) or name.casefold() in _SYSTEM_FILES


def _folder_files(root: Path) -> Files:
    def refuse(error: OSError) -> None:
        raise BenchError(f"Cannot list {error.filename}: {error.strerror}.")

    files: dict[str, Callable[[], bytes]] = {}
    for name, children, names in os.walk(root, followlinks=True, onerror=refuse):
        folder = Path(name)
        above = {parent.resolve() for parent in (folder, *folder.parents)}  # a link to one of these loops
        children[:] = [c for c in children if not _is_system_file(c) and (folder / c).resolve() not in above]
        for path in (folder / name for name in names):
            files[path.relative_to(root).as_posix()] = partial(read_file, path)
        if len(files) > 4 * MAX_IMAGES:  # too many, even if most are side files
            check_count(len(files))
    return files


def _zip_files(path: Path) -> Files:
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
