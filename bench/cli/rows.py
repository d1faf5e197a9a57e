"""The commands that read, add or remove a workspace's rows."""

from typing import Annotated

import typer
from typer import Argument, Option

import bench
from bench.cli import options as o
from bench.cli.output import print_answer

RowName = Annotated[str, Argument(help="method+aug, with @budget, @protocol, @metric or @id where needed.")]
Protocol = Annotated[str | None, Option(help="As for `bench run`. Default: cv10.")]
SplitSeed = Annotated[int | None, Option(help="Seed of the folds. Default: 0.")]


def report(
    row: RowName,
    by: o.By = None,
    positive: o.Positive = None,
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    as_json: o.Json = False,
) -> None:
    """Show a row's figures with their intervals, by class or by a column."""
    from bench.cli.views import show_performance

    answer = bench.performance(row, by=by, positive=positive, data=data, label=label, patient=patient)
    print_answer(answer, show_performance, as_json)


def compare(one: RowName, other: RowName, metric: o.Metric = None, as_json: o.Json = False) -> None:
    """Compare two rows, with the tests that apply."""
    from bench.cli.views import show_comparison

    print_answer(bench.compare(one, other, metric=metric), show_comparison, as_json)


def leaderboard(
    out: Annotated[str, Option(help="Its folder.")] = "leaderboard",
    dataset: Annotated[str | None, Option(help="Only this one, if the workspace has several.")] = None,
    metric: o.Metric = None,
) -> None:
    """Write the ranking, its figures, its LaTeX and a methods paragraph."""
    from bench.cli.views import show_leaderboard

    show_leaderboard(bench.leaderboard(out, dataset=dataset, metric=metric))


def errors(
    row: RowName,
    out: Annotated[str | None, Option(help="The HTML page. Default: in the workspace.")] = None,
    most: Annotated[int, Option(help="How many to show.")] = 60,
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
) -> None:
    """Show a row's worst mistakes as pictures, in a local page."""
    found = bench.list_errors(row, out, most=most, data=data, label=label, patient=patient)
    print(f"{found.summary}\nOpen {found.page}")


def export(
    row: RowName,
    out: Annotated[str, Option(help="The CSV to write.")] = "predictions.csv",
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
) -> None:
    """Write each file's path, fold, label and prediction."""
    print(f"Wrote {bench.export(row, out, data=data, label=label, patient=patient)}")


def folds(
    context: typer.Context,
    out: Annotated[str, Option(help="The CSV to write.")] = "folds.csv",
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    test: o.Test = None,
    protocol: Protocol = None,
    split_seed: SplitSeed = None,
    skip_bad: o.SkipBad = False,
    ignore_copies: o.IgnoreCopies = False,
) -> None:
    """Write each image's path, label and fold, for a model that is trained elsewhere."""
    print(f"Wrote {bench.folds(**o.given_options(context.params))}")


def import_results(
    context: typer.Context,
    sources: Annotated[list[str], Argument(help="Results, their folders, workspaces, MLflow URIs, or a CSV.")],
    name: Annotated[str | None, Option(help="For a CSV of predictions: its row's name. Default: the file's.")] = None,
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    test: o.Test = None,
    protocol: Protocol = None,
    split_seed: SplitSeed = None,
    positive: o.Positive = None,
    skip_bad: o.SkipBad = False,
    ignore_copies: o.IgnoreCopies = False,
    no_track: o.NoTrack = False,
) -> None:
    """Add results from files or an MLflow server, or predictions made elsewhere."""
    given = o.given_options(context.params)
    options = {option: value for option, value in given.items() if option not in ("sources", "no_track")}
    report = bench.import_results(*sources, track=not no_track, **options)
    print(f"Read {len(report.results)} run(s); {report.new_folds} fold(s) were new.")


def remove(
    row: RowName,
    leaderboard: Annotated[str, Option(metavar="FOLDER", help="The leaderboard to take it from.")] = "leaderboard",
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Take a row out of the workspace, MLflow and the leaderboard."""
    bench.remove(row, leaderboard=leaderboard, yes=yes)
