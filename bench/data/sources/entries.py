"""What a source says of its files, before any is decoded."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.data.limits import check_file_size
from bench.files import read_regular

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels of the upright picture."""


@dataclass(frozen=True)
class Entry:
    """One image file: its path, a function that reads its bytes, and what the source says about it."""

    path: str
    read: Callable[[], bytes]
    label: str | None
    split: str | None = None
    patient: str | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Listing:
    """A source's entries, with notes for the user on how it was read."""

    entries: list[Entry]
    notes: list[str] = field(default_factory=list)


def read_file(path: Path) -> bytes:
    """Returns the bytes of an ordinary file that is within the size limit."""
    check_file_size(path.stat().st_size)
    return read_regular(path)


def tidy(text: str) -> str:
    """Returns a name with its Unicode and spaces normalised, so that it is the same whichever system wrote it."""
    return " ".join(unicodedata.normalize("NFC", text).split())
