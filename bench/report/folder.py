"""Writing a leaderboard's folder. Only what an earlier leaderboard wrote there is replaced or removed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench.errors import BenchError
from bench.files import write_atomically
from bench.pool import prefetch
from bench.report.earlier import predecessors
from bench.report.front_page import front_page
from bench.report.latex import latex_tables
from bench.report.markdown import SIGNATURE
from bench.report.methods_text import methods_page
from bench.report.phrases import page_name
from bench.report.ranking import Table, tables_of
from bench.report.row_figure import row_figure
from bench.report.row_page import row_page
from bench.report.rows_csv import CSV_HEADER, rows_csv
from bench.report.table_page import table_files
from bench.report.variations_page import VARIATIONS, variations_files
from bench.results.metrics import METRICS, Metric
from bench.results.performance import positive_of
from bench.results.rows import Row

_ALWAYS_WRITTEN = ("README.md", "leaderboard.csv", "table.tex", "methods.md")
_LINK = re.compile(r"\]\(((?:\.\./)?(?:(?:rows|tables|papers|figures)/)?[\w-]+\.(?:md|svg))\)")


@dataclass(frozen=True)
class Extras:
    """What a dataset's study, or an overview of several datasets, adds to its leaderboard."""

    blocks: list[str] = field(default_factory=list)
    """For the front page."""
    links: list[str] = field(default_factory=list)
    pages: dict[str, str] = field(default_factory=dict)
    """Contents by path."""


def check_destination(folder: Path) -> None:
    """Raises BenchError if `folder` is a file, or holds a page or table that no leaderboard wrote."""
    if folder.exists() and not folder.is_dir():
        raise BenchError(f"{folder} is a file. Give --out a folder.")
    _refuse_others_files([folder / name for name in _ALWAYS_WRITTEN])


def publish(rows: Sequence[Row], folder: Path, metric: Metric, extras: Extras) -> list[Table]:
    """Writes the leaderboard of these rows into `folder`, and returns its tables."""
    tables, positive = tables_of(rows, metric), positive_of(rows)
    ranked = [row for table in tables for row in table.rows]
    with prefetch(partial(_row_files, positive=positive), ranked) as row_files:
        files = variations_files(rows, metric)
        links = [f"[Other splits and sizes]({VARIATIONS}): how far a score moves with them."] if files else []
        files |= front_page(rows, tables, extras.blocks, links + extras.links) | extras.pages
        files |= {"table.tex": latex_tables(tables, positive), "methods.md": methods_page(tables, positive)}
        files["leaderboard.csv"] = rows_csv(rows, metric)
        for part in (*(table_files(table, positive) for table in tables), *map(row_files, ranked)):
            files |= part
    for row in ranked:
        files[f"rows/{page_name(row)}.md"] += predecessors(row, ranked)
    replace_pages(folder, "README.md", files)
    return tables


def replace_pages(folder: Path, first: str, files: dict[str, str]) -> None:
    """Writes the files, and removes those that the earlier version of the page `first` led to, if they are outdated."""
    contents = {folder / name: text for name, text in files.items()}
    _refuse_others_files(list(contents))
    outdated = _linked_from(folder / first, folder) - contents.keys()
    for path, text in contents.items():
        write_atomically(path, text, durable=False)
    for path in outdated:
        path.unlink()


def ranked_by(folder: Path) -> str | None:
    """Returns the name of the metric that a folder's front page is ranked by, if it has one."""
    page = folder / "README.md"
    text = page.read_text("utf-8", "replace") if page.exists() else ""
    return next((name for name, metric in METRICS.items() if f", ranked by {metric.title} over " in text), None)


def withdraw(folder: Path) -> None:
    """Removes the pages of a leaderboard that has no row left."""
    replace_pages(folder, "README.md", {})
    for path in filter(_is_generated, (folder / name for name in _ALWAYS_WRITTEN)):
        path.unlink()


def _row_files(row: Row, positive: int | None) -> dict[str, str]:
    return {f"rows/{page_name(row)}.md": row_page(row, positive), f"rows/{page_name(row)}.svg": row_figure(row)}


def _linked_from(first: Path, folder: Path) -> set[Path]:
    """Returns a generated page and the generated files that it leads to. A user's copy is signed, but not linked."""
    found, waiting = set(), [first]
    while waiting:
        if (path := waiting.pop()) in found or not _is_generated(path):
            continue
        found.add(path)
        if path.suffix == ".md":
            for link in _LINK.findall(path.read_text("utf-8", "replace")):
                if link == "../README.md" or (link.startswith("../") and path.parent == folder):
                    continue
                waiting.append(folder / link[3:] if link.startswith("../") else path.parent / link)
    return found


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
