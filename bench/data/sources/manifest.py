"""A CSV manifest, as spreadsheets save it."""

import csv
import io
import itertools
import os
import re
from functools import partial
from pathlib import Path, PureWindowsPath

from bench.data.limits import check_count
from bench.data.sources.entries import Box, Entry, Listing, read_file, tidy
from bench.data.sources.layout import split_named
from bench.errors import BenchError
from bench.files import user_path

# Each column's headers, without case, spaces or punctuation. Where a file has several, the first wins.
_HEADERS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class"),
    "patient": ("patient", "patientid", "patientno", "patientnumber", "patid", "subject", "subjectid", "mrn"),
    "split": ("split",),
    "left": ("left", "x0", "xmin"),
    "top": ("top", "y0", "ymin"),
    "right": ("right", "xmax"),
    "bottom": ("bottom", "ymax"),
}
_CORNERS = ("left", "top", "right", "bottom")
_CROP_LIKE = re.compile(r"(crop|b?box).*|[xy][12]?")
_HEADER_WITHIN_LINES = 30


def list_manifest(manifest: Path, *, need_labels: bool = True) -> Listing:
    """Returns an entry for each row of a manifest. Without `need_labels`, the label column is optional."""
    required: list[tuple[str, ...]] = [("path", "label")]
    if not need_labels:
        required.append(("path",))
    try:
        text = read_file(manifest).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BenchError(f"{manifest} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    try:
        return _listing(text, manifest.parent, required)
    except (ValueError, csv.Error) as error:
        raise BenchError(f"{manifest}: {error}.") from error


def _listing(text: str, folder: Path, required: list[tuple[str, ...]]) -> Listing:
    """Finds the header and the delimiter, and reads the rows. `required` lists the column sets to try, in order."""
    for needed, delimiter in itertools.product(required, ",;\t|"):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        columns: dict[str, int] = {}
        for header in reader:
            if (columns := _columns(header, needed)) or reader.line_num > _HEADER_WITHIN_LINES:
                break
        if not columns:
            continue
        entries = []
        for row in reader:
            if any(cell.strip() for cell in row) and row != header:
                try:
                    entries.append(_entry(row, len(header), columns, folder))
                except ValueError as error:
                    raise ValueError(f"line {reader.line_num} {error}") from error
                check_count(len(entries))
        unused = [name for at, name in enumerate(header) if name.strip() and at not in columns.values()]
        return Listing(entries, [f"The manifest's other columns are not used: {', '.join(unused)}."] if unused else [])
    raise ValueError(f"no row names the columns; it needs {' and '.join(map(repr, needed))}, and may have 'patient'")


def _columns(row: list[str], needed: tuple[str, ...]) -> dict[str, int]:
    """Returns the position of each known column, or an empty dictionary if this row is not the header."""
    cells = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
    columns = {}
    for column, headers in _HEADERS.items():
        if present := [header for header in headers if header in cells]:
            columns[column] = cells.index(present[0])
    if not set(needed) <= columns.keys():
        return {}
    if twice := [cells[at] for at in columns.values() if cells.count(cells[at]) > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}; rename one")
    corners = sum(corner in columns for corner in _CORNERS)
    if corners < 4 and (corners or any(map(_CROP_LIKE.fullmatch, cells))):
        raise ValueError("a crop box needs the four columns left, top, right and bottom")
    return columns


def _entry(row: list[str], width: int, columns: dict[str, int], folder: Path) -> Entry:
    if any(cell.strip() for cell in row[width:]):
        raise ValueError("has more cells than the header; quote cells that hold the separator")
    cells = {name: row[at].strip() for name, at in columns.items() if at < len(row)}
    path, label, patient = cells.get("path", "").replace("\\", "/"), cells.get("label", ""), cells.get("patient", "")
    if not path:
        raise ValueError("has no path")
    if any("\n" in cell for cell in (path, label, patient)):
        raise ValueError("ends a cell that spans several lines; look above it for a stray quote")
    if PureWindowsPath(path).drive and os.name != "nt" and not (folder / path).exists():
        raise ValueError(f"has {cells['path']}, a path on another computer; make it relative to the manifest")
    read, split = partial(read_file, folder / user_path(path)), split_named(cells.get("split", ""))
    box = _box([cells.get(corner, "") for corner in _CORNERS])
    return Entry(path, read, tidy(label) or None, split, tidy(patient) or None, box)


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
