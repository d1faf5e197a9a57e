"""`compare` and `export`, which work on named rows of the workspace."""

from pathlib import Path

from bench.data.scan import scan
from bench.data.sources.lookup import chosen_source
from bench.errors import BenchError
from bench.files import user_path
from bench.report.spreadsheet import for_spreadsheets
from bench.results.comparison import Comparison, compare_rows
from bench.results.rows import find_pair, find_row, rows_of
from bench.results.store import Store
from bench.workspace import Workspace


def compare(one: str, other: str) -> Comparison:
    """Compares two named rows of the workspace by the tests that suit their protocol, and returns the outcome."""
    rows = rows_of(Store(Workspace.from_environment()).all())
    return compare_rows(*find_pair(rows, one, other))


def export(
    name: str,
    out: str | Path = "predictions.csv",
    *,
    data: str | Path | None = None,
    label: str | None = None,
    patient: str | None = None,
) -> Path:
    """Writes the named row's predictions to the CSV file `out`, beside their images' paths, and returns its path.

    Results hold no paths, so this reads the images from `data`, by the row's own `label` unless another is
    given. `patient` is as for `run`, and changes nothing here.
    """
    workspace = Workspace.from_environment()
    row, out = find_row(rows_of(Store(workspace).all()), name), user_path(out)
    about = row.spec.data.about
    source = chosen_source(data, label or (about.label if about else None), patient or "none")
    if out.resolve() == user_path(source.data).resolve():
        raise BenchError(f"{out} is the dataset itself. Give another --out.")
    workspace.check_output(out, "--out")
    paths = {picture.id: picture.paths for picture in scan(source, 1, workspace.cache).pictures}
    if lost := {image for fold in row.folds for image in fold.images} - paths.keys():
        raise BenchError(f"{source} lacks {len(lost)} of the images of {row.name}. Give its --data.")
    classes, lines = row.classes, []
    for run in row.runs:
        for fold in run.folds:
            for at, (image, truth, predicted) in enumerate(zip(fold.images, fold.labels, fold.predicted, strict=True)):
                scores = fold.probabilities[at] if fold.probabilities else [None] * len(classes)
                cells = [fold.fold, classes[truth], classes[predicted], truth == predicted, run.spec.seed, *scores]
                lines += [[path, *cells] for path in paths[image]]
    header = ["path", "fold", "label", "predicted", "correct", "seed", *(f"p({name})" for name in classes)]
    workspace.write_output(out, for_spreadsheets(header, sorted(lines, key=lambda line: line[:2])), "--out")
    return out
