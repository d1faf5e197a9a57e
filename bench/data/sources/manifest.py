"""A table that lists images: which of its columns hold the path, the label, the split and the crop box."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from bench.data.cards import Card
from bench.data.sources.entries import (
    MISSING,
    Box,
    Entry,
    Listing,
    UnclearError,
    bare,
    find_column,
    plain_number,
    tidy,
)
from bench.data.sources.file_names import FileFinder
from bench.data.sources.layout import split_named
from bench.data.sources.tables import Table, read_table
from bench.errors import BenchError

# Each column's bare headers. Where a table has several, the first wins.
_HEADERS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class"),
    "split": ("split",),
    "left": ("left", "x0", "xmin"),
    "top": ("top", "y0", "ymin"),
    "right": ("right", "xmax"),
    "bottom": ("bottom", "ymax"),
}
_CORNERS = ("left", "top", "right", "bottom")
_PART_OF_A_BOX = re.compile(r"(crop|b?box)?([xy](min|max|[012])?|[wh]|width|height|left|top|right|bottom)")
_ROWS_TRIED = 20
_MOST_CLASSES_SUGGESTED = 30


def list_manifest(path: Path, images: Path, card: Card, *, need_labels: bool = True) -> Listing:
    """Returns an entry for each row of a table. Without `need_labels`, the label column is optional."""
    expected = {*_HEADERS["path"], *_HEADERS["label"], *(bare(name) for name in (card.path, card.label) if name)}
    try:
        table, finder = read_table(path, expected), FileFinder(images, path.parent)
        columns = _columns(table, card, finder)
        if need_labels and "label" not in columns:
            raise _which_label(path, table, columns["path"])
        entries = []
        for line, row in table.rows.items():
            try:
                _refuse_swallowed_rows(row, finder)
                entries.append(_entry(dict(zip(table.header, row, strict=True)), columns, finder))
            except ValueError as error:
                raise ValueError(f"line {line} {error}") from error
    except ValueError as error:
        raise BenchError(f"{path}: {error}.") from error
    others = tuple(name for name in table.header if name and name not in columns.values())
    return Listing(entries, other_columns=others)


def without_missing_labels(listing: Listing, declared: list[str] | None) -> Listing:
    """Passes over the rows whose label is one that the card declares missing, or else takes such labels away."""
    if declared is None:
        has_signs = any(entry.label == "+" for entry in listing.entries)
        missing = MISSING - {"-"} if has_signs else MISSING
        entries = [
            replace(entry, label=None) if (entry.label or "").casefold() in missing else entry
            for entry in listing.entries
        ]
        return replace(listing, entries=entries)
    missing = frozenset(plain_number(tidy(value)).casefold() for value in ("", *declared))
    entries = [entry for entry in listing.entries if (entry.label or "").casefold() not in missing]
    count = len(listing.entries) - len(entries)
    notes = [f"Passed over {count:,} image(s) whose label is missing."] if count else []
    return replace(listing, entries=entries, notes=listing.notes + notes)


def _columns(table: Table, card: Card, finder: FileFinder) -> dict[str, str]:
    """Returns the header of each known column that the table has."""
    headers, columns = list(map(bare, table.header)), {}
    for column, known in _HEADERS.items():
        if present := [header for header in known if header in headers]:
            columns[column] = table.header[headers.index(present[0])]
    if card.label:
        columns["label"] = find_column(filter(None, table.header), card.label, "--label")
    if card.path:
        columns["path"] = find_column(filter(None, table.header), card.path, "the card's path")
    elif "path" not in columns:
        columns["path"] = _column_of_files(table, finder)
    if "split" not in columns and (splits := [name for name in table.header if _holds_splits(table, name)]):
        columns["split"] = splits[0]
    if sum(corner in columns for corner in _CORNERS) < 4:
        if len(parts := [name for name in table.header if _PART_OF_A_BOX.fullmatch(bare(name))]) >= 4:
            raise ValueError(
                f"{', '.join(parts)} look like a crop box, which needs the columns left, top, right and bottom; "
                "to use whole images, rename them"
            )
        columns = {column: header for column, header in columns.items() if column not in _CORNERS}
    if twice := [name for name in columns.values() if table.header.count(name) > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}; rename one")
    return columns


def _values(table: Table, header: str) -> list[str]:
    at = table.header.index(header)
    return [row[at] for row in table.rows.values()]


def _holds_splits(table: Table, header: str) -> bool:
    values = set(_values(table, header)) - {""}
    return 1 < len(values) < 10 and all(map(split_named, values))


def _column_of_files(table: Table, finder: FileFinder) -> str:
    """Returns the column whose cells name files, whatever it is called."""
    found = {}
    for header in filter(None, table.header):
        cells = _values(table, header)
        tried = cells[:: max(1, len(cells) // _ROWS_TRIED)]
        files = [tuple(finder.find(cell)) for cell in tried]
        if 2 * len(set(cells)) > len(cells) and 2 * sum(map(bool, files)) > len(files):
            found[header] = files
    if not found:
        raise UnclearError(
            f"No column names the images. The columns are {', '.join(filter(None, table.header))}. Call theirs `path`, "
            "or write a dataset card that gives the column as `path` and their folder as `images`.",
            {"images": "FOLDER", "path": "COLUMN"},
        )
    most = max(sum(map(bool, files)) for files in found.values())
    best = [header for header, files in found.items() if sum(map(bool, files)) == most]
    if any(found[header] != found[best[0]] for header in best):
        raise UnclearError(
            f"The columns {' and '.join(best)} name different files. Give one as `path` in a dataset card.",
            *({"path": header} for header in best),
        )
    return best[0]


def _which_label(path: Path, table: Table, path_column: str) -> UnclearError:
    others = [name for name in table.header if name and name != path_column]
    counts = {name: len(set(_values(table, name))) for name in others}
    likely = sorted((name for name in others if 1 < counts[name] <= _MOST_CLASSES_SUGGESTED), key=counts.__getitem__)
    listed = ", ".join(f"{name} ({counts[name]} values)" for name in likely or others) or "none"
    return UnclearError(
        f"{path} has no column called label. Give --label the column to predict, such as: {listed}.",
        *({"label": name} for name in likely or ["COLUMN"]),
    )


def _refuse_swallowed_rows(row: list[str], finder: FileFinder) -> None:
    """Refuses a cell of several lines that holds other rows, as a quote that is never closed makes."""
    for cell in row:
        if not re.search(r"[\r\n]", cell):
            continue
        pieces = re.split(r"[\r\n,;\t|]", cell)[: _ROWS_TRIED * len(row)]
        if len(pieces) > len(row) and any(finder.find(piece.strip(' "')) for piece in pieces[1:]):
            raise ValueError("has a stray quote, which takes the next rows into its cell; remove or close it")


def _entry(cells: dict[str, str], columns: dict[str, str], finder: FileFinder) -> Entry:
    known = {column: cells[header] for column, header in columns.items()}
    if any(re.search(r"[\r\n]", cell) for cell in known.values()):
        raise ValueError("starts a cell that spans several lines; look for a stray quote")
    if not known["path"]:
        raise ValueError("has no path")
    label = plain_number(tidy(known.get("label", "")))
    path, read = _file(known["path"], label, finder)
    box = _box([known.get(corner, "") for corner in _CORNERS])
    folders = PurePosixPath(path).parts[:-1]
    return Entry(path, read, label or None, split_named(known.get("split", "")), box, cells, folders)


def _file(cell: str, label: str, finder: FileFinder) -> tuple[str, Callable[[], bytes]]:
    """Returns the path that a cell names, and a function that reads it. Of namesakes, its class's wins."""
    found = finder.find(cell)
    if len(found) > 1:
        found = {path: read for path, read in found.items() if label in PurePosixPath(path).parts} or found
    if len(found) > 1:
        raise ValueError(f"has {cell}, which could be {' or '.join(list(found)[:2])}; give its folder and extension")
    if not found and PureWindowsPath(cell).drive and os.name != "nt":
        raise ValueError(f"has {cell}, a path on another computer; make it relative to the table")
    return next(iter(found.items()), (cell.replace("\\", "/"), finder.as_written(cell)))


def _box(cells: list[str]) -> Box | None:
    if not any(cells):
        return None
    if not all(re.fullmatch(r"\d+([.,]\d+)?([eE][+-]?0?\d)?", cell) for cell in cells):
        raise ValueError(f"has the crop box {cells}; give four numbers of pixels, or none")
    if unclear := [cell for cell in cells if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]:
        raise ValueError(f"has {unclear[0]}, which may be thousands or a fraction; write whole pixels")
    left, top, right, bottom = (round(float(cell.replace(",", "."))) for cell in cells)
    if right - left < 2 or bottom - top < 2:
        raise ValueError(f"has the empty crop box {cells}; give left, top, right and bottom in pixels")
    return left, top, right, bottom
