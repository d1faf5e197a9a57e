"""`compare`, `performance` and `export`, which work on rows: the workspace's, or those that Python holds."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.data.scan import Picture, scan
from bench.data.sources.entries import cells_under
from bench.data.sources.lookup import Source, chosen_source
from bench.errors import BenchError
from bench.files import user_path
from bench.report.ranking import Ranked
from bench.report.spreadsheet import for_spreadsheets
from bench.results.comparison import Comparison, compare_rows
from bench.results.performance import Performance, performance_of, positive_class, positive_of
from bench.results.rows import Row, find_pair, find_row, ranking_metric, rows_of
from bench.results.schema import Result
from bench.results.store import Store
from bench.workspace import Workspace

RowLike = str | Result | list[Result] | Row | Ranked
"""A row's name, a result, the results of several seeds, or a row of a leaderboard."""


def compare(one: RowLike, other: RowLike, *, metric: str | None = None) -> Comparison:
    """Compares two rows by the test that suits their protocol, and returns the outcome.

    `metric` is by default the one that their leaderboard is ranked by.
    """
    rows = rows_of(Store(Workspace.from_environment()).all())
    if isinstance(one, str) and isinstance(other, str):
        first, second = find_pair(rows, one, other)
    else:
        first, second = as_row(one, rows), as_row(other, rows)
    return compare_rows(first, second, ranking_metric(with_its_dataset(first, [second, *rows]), metric))


def performance(
    row: RowLike,
    *,
    by: str | None = None,
    positive: str | None = None,
    data: Any = None,
    label: str | None = None,
    patient: str | None = None,
) -> Performance:
    """Returns a row's figures with their intervals: overall, for each class, and for each value of the column `by`.

    Results hold no columns, so `by` reads them from the table `data`. `label` and `patient` are as for `export`.
    """
    workspace = Workspace.from_environment()
    rows = rows_of(Store(workspace).all())
    found, subgroups = as_row(row, rows), None
    if by:
        pictures = pictures_of(workspace, found, source_of(found, data, label, patient), side=1)
        subgroups = np.array(cells_under([pictures[image].entries[0] for image in found.sample.images], by))
    if positive is None:
        return performance_of(found, positive_of(with_its_dataset(found, rows)), subgroups)
    return performance_of(found, positive_class(found.classes, found.sample.seeds[0].labels, str(positive)), subgroups)


def export(
    name: RowLike,
    out: str | Path = "predictions.csv",
    *,
    data: Any = None,
    label: str | None = None,
    patient: str | None = None,
) -> Path:
    """Writes a row's predictions to the CSV file `out`, beside their images' paths, and returns its path.

    Results hold no paths, so this reads the images from `data`, by the row's own `label` unless another is given.
    `patient` is as for `run`, and changes nothing here.
    """
    workspace = Workspace.from_environment()
    row, out = as_row(name, rows_of(Store(workspace).all())), user_path(out)
    source = source_of(row, data, label, patient)
    if out.resolve() == user_path(source.data).resolve():
        raise BenchError(f"{out} is the dataset itself. Give another --out.")
    workspace.check_output(out, "--out")
    pictures, classes, lines = pictures_of(workspace, row, source, side=1), row.classes, []
    for run in row.runs:
        for fold in run.folds:
            for at, (image, truth, predicted) in enumerate(zip(fold.images, fold.labels, fold.predicted, strict=True)):
                scores = fold.probabilities[at] if fold.probabilities else [None] * len(classes)
                cells = [fold.fold, classes[truth], classes[predicted], truth == predicted, run.spec.seed, *scores]
                lines += [[path, *cells] for path in pictures[image].paths]
    header = ["path", "fold", "label", "predicted", "correct", "seed", *(f"p({name})" for name in classes)]
    workspace.write_output(out, for_spreadsheets(header, sorted(lines, key=lambda line: line[:2])), "--out")
    return out


def as_row(given: RowLike, rows: list[Row]) -> Row:
    """Returns the row that an argument stands for. A name is sought among `rows`."""
    if isinstance(given, str):
        return find_row(rows, given)
    if isinstance(given, Row | Ranked):
        return given if isinstance(given, Row) else given.row
    results = given if isinstance(given, list) else [given]
    if not all(isinstance(result, Result) for result in results):
        raise BenchError(f"Give a row's name, a result or a leaderboard's row, not a {type(given).__name__}.")
    if len(found := rows_of(results)) != 1:
        raise BenchError(f"These results make {len(found)} complete rows. Give those of one.")
    return found[0]


def with_its_dataset(row: Row, rows: list[Row]) -> list[Row]:
    """Returns the row, and then the others of its dataset."""
    return [row, *(other for other in rows if other.spec.data.key == row.spec.data.key)]


def source_of(row: Row, data: Any, label: str | None, patient: str | None) -> Source:
    """Returns the source in which to look for a row's images. How they are grouped plays no part in that."""
    about = row.spec.data.about
    return chosen_source(data, label or (about.label if about else None), patient or "none")


def pictures_of(workspace: Workspace, row: Row, source: Source, side: int) -> dict[str, Picture]:
    """Returns the source's pictures by their ids. Raises BenchError if it lacks any that the row tested."""
    pictures = {picture.id: picture for picture in scan(source, side, workspace.cache).pictures}
    if lost := set(row.sample.images) - pictures.keys():
        raise BenchError(f"{source} lacks {len(lost)} of the images that {row.name} tested. Give those as --data.")
    return pictures
