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
    path: str
    read: Callable[[], bytes]
    label: str | None
    split: str | None = None
    patient: str | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)


def read_file(path: Path) -> bytes:
    check_file_size(path.stat().st_size)
    return read_regular(path)


def tidy(text: str) -> str:
    """One spelling for a name, whichever system wrote it."""
    return " ".join(unicodedata.normalize("NFC", text).split())
