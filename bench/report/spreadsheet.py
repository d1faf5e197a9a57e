"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.files import write_atomically


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells]
        for cells in (header, *rows)
    )
    return file.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With a byte-order mark, spreadsheets read names in any script."""
    write_atomically(path, to_csv(header, rows).encode("utf-8-sig", "replace"))
