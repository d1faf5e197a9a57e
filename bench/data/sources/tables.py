"""The header and rows of a CSV or Excel file, as spreadsheets save them."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.data.limits import check_count, check_file_size
from bench.data.sources.entries import bare, read_file

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_HEADER_WITHIN_ROWS = 30
Lines = Iterator[tuple[int, list[str]]]
"""Rows of cells, each with the number of the line on which it starts."""


@dataclass(frozen=True)
class Table:
    """A header, and the rows below it that are not blank, each as wide as the header."""

    header: list[str]
    rows: dict[int, list[str]]
    """By the number of the line on which each starts."""


def read_table(path: Path, expected: set[str]) -> Table:
    """Returns a file's table. `expected` holds bare headers that help to find it. A fault raises ValueError."""
    readings = _sheets(path) if path.suffix.lower() == ".xlsx" else _delimited(path)
    candidates = [(reading, *row) for reading in readings for row in _first_rows(reading())]
    if not candidates:
        raise ValueError("it is empty")
    reading, start, header = max(candidates, key=lambda candidate: _likeness_to_header(candidate[2], expected))
    rows = {}
    for line, cells in reading():
        if line > start and any(cells) and cells != header:
            if any(cells[len(header) :]):
                raise ValueError(f"line {line} has more cells than the header; quote cells that hold the separator")
            rows[line] = (cells + [""] * len(header))[: len(header)]
            check_count(len(rows))
    return Table([" ".join(name.split()) for name in header], rows)


def _first_rows(lines: Lines) -> list[tuple[int, list[str]]]:
    rows = []
    try:
        for row in itertools.islice(lines, _HEADER_WITHIN_ROWS):
            rows.append(row)
    except ValueError:  # it is told later, if this proves to be the right delimiter
        pass
    return rows


def _likeness_to_header(cells: list[str], expected: set[str]) -> tuple[int, int]:
    """Returns a key by which a header comes before a title above it and the rows below it."""
    return len(expected & set(map(bare, cells))), sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells)


def _delimited(path: Path) -> list[Callable[[], Lines]]:
    """Returns a reading of the file for each delimiter."""
    try:
        text = read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as 'CSV UTF-8'") from None

    def lines(delimiter: str) -> Lines:
        reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 1
        try:
            for cells in reader:
                yield line, _stripped(cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"line {line} starts a cell that does not end; look for a stray quote") from error

    return [partial(lines, delimiter) for delimiter in ",;\t|"]


def _sheets(path: Path) -> list[Callable[[], Lines]]:
    """Returns a reading of each visible sheet."""
    import openpyxl

    try:
        content = io.BytesIO(read_file(path))
        check_file_size(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which play no part
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError("it is not an Excel workbook, or has a password; save it again as .xlsx or CSV") from error

    def lines(name: str) -> Lines:
        book[name].reset_dimensions()  # some programs state them wrongly
        for line, values in enumerate(book[name].iter_rows(values_only=True), 1):
            yield line, _stripped("" if value is None else str(value) for value in values)

    return [partial(lines, sheet.title) for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _stripped(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells]
