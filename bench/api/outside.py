"""`folds` and `import_predictions`, by which a model that is trained elsewhere joins the ranking."""

import re
from pathlib import Path
from typing import Any

from bench.api.results import ImportReport, add_results
from bench.api.runs import request_of
from bench.console import say, say_notes
from bench.data.protocols import protocol_named
from bench.data.scan import scan
from bench.data.sources.in_memory import as_path
from bench.errors import BenchError, unknown
from bench.files import user_path
from bench.report.spreadsheet import to_csv
from bench.results.data_phrases import data_sentences
from bench.runner.division import Division, divide
from bench.runner.outside import results_from
from bench.runner.request import Request
from bench.runner.versions import rank_again
from bench.workspace import Workspace

_OPTIONS = ("data", "label", "patient", "test", "protocol", "split_seed", "skip_bad", "ignore_copies", "positive")


def folds(out: str | Path = "folds.csv", **options: Any) -> Path:
    """Writes each image's path, label and test fold to the CSV file `out`, and returns its path.

    An image that is only trained on has no fold. `options` are those of `run` that choose the data and the protocol.
    """
    workspace, out = Workspace.from_environment(), user_path(out)
    workspace.check_output(out, "--out")
    division = _divided(workspace, _request("folds", options))
    tested = [list(map(str, numbers)) for numbers in division.folds_by_image()]
    lines = [
        [picture.paths[0], picture.label, fold]
        for picture, its_folds in zip(division.dataset.pictures, tested, strict=True)
        for fold in its_folds or [""]
    ]
    workspace.write_output(out, to_csv(["path", "label", "fold"], sorted(lines)).encode(errors="replace"), "--out")
    return out


def import_predictions(table: Any, *, name: str | None = None, track: bool = True, **options: Any) -> ImportReport:
    """Adds a table of predictions, made elsewhere on the folds of `folds`, as the row `name`+imported.

    `table` is a file or a DataFrame with the columns path and fold, and predicted or p(CLASS) for each class. It may
    have a seed. `options` are those that `folds` was given.
    """
    path = user_path(table) if isinstance(table, str | Path) else Path(str(as_path(table))).with_suffix(".csv")
    name = name or (path.stem if isinstance(table, str | Path) else "")
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise BenchError("Give the row a --name of up to 60 letters, digits, dots and dashes.")
    workspace, request = Workspace.from_environment(), _request(name, options)
    report = add_results(workspace, results_from(path, request, _divided(workspace, request)), track=track)
    return ImportReport([rank_again(workspace, result) for result in report.results], report.new_folds)


def _request(name: str, options: dict[str, Any]) -> Request:
    if strangers := sorted(options.keys() - set(_OPTIONS)):
        raise unknown("option", strangers[0], _OPTIONS)
    return request_of(name, **options)


def _divided(workspace: Workspace, request: Request) -> Division:
    if protocol_named(request.protocol).tests_unseen_classes:
        raise BenchError(f"{request.protocol} scores embeddings, not predictions. Use --protocol cv10.")
    division = divide(request, 1, workspace.cache, scan)
    say_notes(division.dataset.notes, division.dataset.problems)
    for sentence in data_sentences(division.spec):
        say(sentence)
    return division
