"""Writing a leaderboard's folder."""

from collections.abc import Sequence
from pathlib import Path

from bench.errors import BenchError
from bench.files import write_atomically
from bench.pool import ahead
from bench.report.front_page import front_page
from bench.report.markdown import SIGNATURE
from bench.report.phrases import page_name
from bench.report.ranking import Table, tables_of
from bench.report.row_figure import row_figure
from bench.report.row_page import row_page
from bench.results.rows import Row


def check_destination(folder: Path) -> None:
    if (folder / "README.md").exists() and not _is_generated(folder / "README.md"):
        raise BenchError(f"{folder / 'README.md'} is not a leaderboard, and would be overwritten. Give another --out.")


def publish(rows: Sequence[Row], folder: Path) -> list[Table]:
    tables = tables_of(rows)
    ranked = [row for table in tables for row in table.rows]
    with ahead(_row_files, ranked) as row_files:
        files, parts = front_page(rows, tables), list(map(row_files, ranked))
    contents = {folder / name: text for part in (*parts, files) for name, text in part.items()}
    for path, text in contents.items():
        write_atomically(path, text, durable=False)
    for path in (*folder.glob("rows/*.*"), *folder.glob("figures/*.*")):
        if path not in contents and _is_generated(path):
            path.unlink()
    return tables


def _row_files(row: Row) -> dict[str, str]:
    return {f"rows/{page_name(row)}.md": row_page(row), f"rows/{page_name(row)}.svg": row_figure(row)}


def _is_generated(path: Path) -> bool:
    return path.is_file() and SIGNATURE.encode() in path.read_bytes()[:2000]
