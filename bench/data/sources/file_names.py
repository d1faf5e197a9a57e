"""Finding the file that a table's cell names, though the cell may lack its folder or its extension."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from bench.data.sources.entries import Files, plain_number, read_file, tidy
from bench.data.sources.folders import files_in, pictures_among
from bench.data.sources.masks import find_masks
from bench.files import user_path


class FileFinder:
    """The images in a folder or a zip, by every name that a table might give them."""

    def __init__(self, images: Path, table_folder: Path) -> None:
        self._images, self._folders = images, list(dict.fromkeys([images, table_folder]))

    def find(self, cell: str) -> dict[str, Callable[[], bytes]]:
        """Returns the files that a cell may mean, by their paths. A cell that is a file's whole path means it alone."""
        name = cell.replace("\\", "/")
        for folder in self._folders:
            if os.path.isfile(path := folder / user_path(name)):  # noqa: PTH113 (it takes any text, however long)
                return {name: partial(read_file, path)}
        *folders, last = _parts(name) or [""]
        found = [path for path in self._by_name.get(_spelling(last), []) if _end_alike(folders, _parts(path)[:-1])]
        return {path: self._files[path] for path in found}

    def as_written(self, cell: str) -> Callable[[], bytes]:
        """Returns a function that reads the cell's path as it stands, and so tells why that cannot be done."""
        return partial(read_file, self._folders[0] / user_path(cell.replace("\\", "/")))

    @cached_property
    def _files(self) -> Files:
        files, _ = pictures_among(files_in(self._images))
        masks = find_masks(files)
        return {path: read for path, read in files.items() if path not in masks}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self._files:
            name = _parts(path)[-1]
            for spelling in {_spelling(name), _spelling(PurePosixPath(name).stem)}:
                by_name.setdefault(spelling, []).append(path)
        return by_name


def _parts(path: str) -> list[str]:
    return list(PurePosixPath(tidy(path).casefold()).parts)


def _spelling(name: str) -> str:
    """Returns a name as it is, or a number as a spreadsheet leaves it: without its leading zeros."""
    if (number := plain_number(name)).isdecimal():
        return number.lstrip("0") or "0"
    return name


def _end_alike(one: list[str], other: list[str]) -> bool:
    return all(mine == theirs for mine, theirs in zip(reversed(one), reversed(other), strict=False))
