"""What a source says of its files, before any is decoded."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.data.limits import check_file_size
from bench.errors import BenchError, unknown
from bench.files import read_regular

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels of the upright picture."""


Files = Mapping[str, Callable[[], bytes]]
"""A function that reads each file of a folder or an archive, by the file's relative path."""

MISSING = frozenset({"", "na", "n/a", "nan", "#n/a", "<na>", "null", "#value!", "#ref!", "?", "-", "."})
"""How statistics programs and spreadsheets write a missing value, in lower case."""


class UnclearError(BenchError):
    """A dataset that can be read in ways that give different figures. The message names each, with its option."""

    def __init__(self, message: str, *answers: dict[str, str]) -> None:
        super().__init__(message)
        self.answers = answers
        """The lines of a card for each reading, the most cautious first."""
        self.card = ""
        """A card to start from, which `check` fills in."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One image file: its path, a function that reads its bytes, and what the source says about it."""

    path: str
    read: Callable[[], bytes]
    label: str | None
    split: str | None = None
    box: Box | None = None
    cells: Mapping[str, str] = field(default_factory=dict)
    """Its row of the table, by header."""
    folders: tuple[str, ...] = ()
    """The folders that it lies in, but for those that name its class or split, or that wrap the dataset."""
    patient: str | None = None
    """Set for images to predict, whose intervals must allow for it."""


@dataclass(frozen=True)
class Listing:
    """A source's entries, with notes for the user on how it was read."""

    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    other_columns: tuple[str, ...] | None = None
    """If it is a table, its columns but those of the path, label, split and crop box."""


def read_file(path: Path) -> bytes:
    """Returns the bytes of an ordinary file that is within the size limit."""
    check_file_size(path.stat().st_size)
    return read_regular(path)


def tidy(text: str) -> str:
    """Returns a name with its Unicode and spaces normalised, so that it is the same whichever system wrote it."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain_number(text: str) -> str:
    """Returns `17` for `17.0`, which is what becomes of whole numbers in a column that has a gap."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def find_column(headers: Iterable[str], name: str, option: str) -> str:
    """Returns the header that the user's name means. Case, spaces and punctuation count only to tell two apart."""
    headers = list(headers)
    found = [name] if name in headers else [header for header in headers if bare(header) == bare(name)]
    if len(found) != 1:
        raise unknown(f"column for {option}", name, headers)
    return found[0]


def cells_under(entries: Sequence[Entry], name: str) -> list[str]:
    """Returns each entry's cell in the column that `--by` names, with a word for a missing one."""
    if not all(entry.cells for entry in entries):
        raise BenchError("--by names a column, so the images must come from a table.")
    cells = (tidy(entry.cells[find_column(entry.cells, name, "--by")]) for entry in entries)
    return [f"{name} {'missing' if cell.casefold() in MISSING else plain_number(cell)}" for cell in cells]


def bare(header: str) -> str:
    """Returns a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", header.casefold())
