"""The figures in a result's run. Drawing them takes far longer than logging all the rest."""

import threading
from pathlib import Path

from bench.files import write_atomically
from bench.report.row_figure import row_figure, trials_figure
from bench.results.document import read_result
from bench.results.rows import rows_of
from bench.results.schema import Result
from bench.tracking.database import RESULT_FILE

_MAIN_FIGURE = "figures.svg"
_DRAWING = threading.Lock()
"""Matplotlib's style is global, and a server answers in several threads."""


def figures_of(result: Result) -> dict[str, str]:
    """Returns a complete result's figures, by file name."""
    (row,) = rows_of([result])
    return ({"trials.svg": trials_figure(row)} if row.folds[0].trials else {}) | {_MAIN_FIGURE: row_figure(row)}


def draw_if_missing(folder: Path) -> None:
    """Adds the figures to a run's folder of files, if it holds a complete result without them."""
    with _DRAWING:
        if (folder / _MAIN_FIGURE).exists() or not (folder / RESULT_FILE).exists():
            return
        result = read_result(folder / RESULT_FILE)
        if not result.missing:
            for name, text in figures_of(result).items():
                write_atomically(folder / name, text)
