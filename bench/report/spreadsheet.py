"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns the rows as CSV. A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells]
        for cells in (header, *rows)
    )
    return file.getvalue()


def for_spreadsheets(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Returns the CSV as UTF-8 with a byte-order mark, so that spreadsheets read names in any script."""
    return to_csv(header, rows).encode("utf-8-sig", "replace")
