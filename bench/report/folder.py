"""Writing a leaderboard's folder. Only what an earlier leaderboard wrote there is replaced or removed."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.errors import BenchError
from bench.files import write_atomically
from bench.pool import prefetch
from bench.report.front_page import CSV_HEADER, front_page
from bench.report.latex import latex_tables
from bench.report.markdown import SIGNATURE
from bench.report.methods_text import methods_page
from bench.report.phrases import page_name
from bench.report.ranking import Table, tables_of
from bench.report.row_figure import row_figure
from bench.report.row_page import row_page
from bench.results.metrics import METRICS, Metric
from bench.results.performance import positive_of
from bench.results.rows import Row

_ALWAYS_WRITTEN = ("README.md", "leaderboard.csv", "table.tex", "methods.md")
_LINK_TO_ROW = re.compile(r"^\|.* \[.*\]\((rows/[\w-]+-[0-9a-f]{8})\.md\)", re.MULTILINE)
_LINK_TO_FIGURE = re.compile(
    r"^!\[.*\]\((figures/[a-z0-9-]+-(?:intervals|roc|pairs|cost|curves)\.svg)\)$", re.MULTILINE
)


def check_destination(folder: Path) -> None:
    """Raises BenchError if `folder` is a file, or holds a page or table that no leaderboard wrote."""
    if folder.exists() and not folder.is_dir():
        raise BenchError(f"{folder} is a file. Give --out a folder.")
    _refuse_others_files([folder / name for name in _ALWAYS_WRITTEN])


def publish(rows: Sequence[Row], folder: Path, metric: Metric, appendix: Sequence[str]) -> list[Table]:
    """Writes the leaderboard of these rows into `folder`, and returns its tables. `appendix` ends the front page."""
    tables, positive = tables_of(rows, metric), positive_of(rows)
    ranked = [row for table in tables for row in table.rows]
    with prefetch(partial(_row_files, positive=positive), ranked) as row_files:
        files, parts = front_page(rows, tables, metric, positive, appendix), list(map(row_files, ranked))
    files |= {"table.tex": latex_tables(tables, positive), "methods.md": methods_page(tables, positive)}
    contents = {folder / name: text for part in (*parts, files) for name, text in part.items()}
    _refuse_others_files(list(contents))
    outdated = _files_of_earlier_page(folder) - contents.keys()
    for path, text in contents.items():
        write_atomically(path, text, durable=False)
    for path in filter(_is_generated, outdated):
        path.unlink()
    return tables


def ranked_by(folder: Path) -> str | None:
    """Returns the name of the metric that a folder's front page is ranked by, if it has one."""
    page = folder / "README.md"
    text = page.read_text("utf-8", "replace") if page.exists() else ""
    return next((name for name, metric in METRICS.items() if f", ranked by {metric.title} over " in text), None)


def withdraw(folder: Path) -> None:
    """Removes the pages of a leaderboard that has no row left."""
    for path in filter(_is_generated, _files_of_earlier_page(folder) | {folder / name for name in _ALWAYS_WRITTEN}):
        path.unlink()


def _row_files(row: Row, positive: int | None) -> dict[str, str]:
    return {f"rows/{page_name(row)}.md": row_page(row, positive), f"rows/{page_name(row)}.svg": row_figure(row)}


def _files_of_earlier_page(folder: Path) -> set[Path]:
    """Returns the pages and figures that the front page links to. A user's copy of one is signed, but not linked."""
    page = folder / "README.md"
    text = page.read_text("utf-8", "replace") if page.exists() else ""
    rows = [f"{stem}.{suffix}" for stem in _LINK_TO_ROW.findall(text) for suffix in ("md", "svg")]
    return {folder / name for name in (*rows, *_LINK_TO_FIGURE.findall(text))}


def _refuse_others_files(paths: list[Path]) -> None:
    for path in paths:
        if (path.exists() or path.is_symlink()) and not _is_generated(path):
            advice = "Move it, or give another --out."
            raise BenchError(f"{path} is not a leaderboard's, and would be overwritten. {advice}")


def _is_generated(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2000).decode(errors="replace")
    return bool(CSV_HEADER.match(start)) if path.suffix == ".csv" else SIGNATURE in start
