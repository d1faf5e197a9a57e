"""Options that several commands take."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from bench.errors import BenchError

Method = Annotated[str, Option(help="A registered name, a timm model, <timm model>_<head>, or file.py:Name.")]
Aug = Annotated[str | None, Option(help="none, random, ria, shift or affine. Default: the method's own.")]
Data = Annotated[
    str | None,
    Option(help="uci, phantoms, a folder, a zip, a table, an .npz or a dataset card. Default: BENCH_DATA, or uci."),
]
Label = Annotated[str | None, Option(help="The table's column to predict. For folders, the classes' level: 1 or 2.")]
Patient = Annotated[str | None, Option(help="A column, folder, or none. Default: whatever looks like a patient.")]
Test = Annotated[str | None, Option(metavar="DATA", help="Train on all of --data, and test on this second dataset.")]
Metric = Annotated[
    str | None,
    Option(
        help="accuracy, balanced_accuracy, macro_f1, macro_auc, log_loss, brier or quadratic_kappa. "
        "Default: accuracy, or balanced_accuracy if one class dominates."
    ),
]
Positive = Annotated[str | None, Option(help="The positive one of two classes. Default: the abnormal, or the rarer.")]
By = Annotated[str | None, Option(metavar="COLUMN", help="Also give the figures for each value of this column.")]
Protocol = Annotated[str, Option(help="cvK, holdout, 5x2cv, open-world or given.")]
Budget = Annotated[str | None, Option(help="quick, standard or paper. Default: standard on CUDA, else quick.")]
Trials = Annotated[int | None, Option(help="Optuna trials a fold; 0 trains the defaults.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Fix a hyperparameter. Repeatable.")]
Space = Annotated[str | None, Option(metavar="FILE", help="Your own search space.")]
Seeds = Annotated[str, Option("--seed", metavar="0,1,2", help="Seeds of training and tuning: a run for each.")]
SplitSeed = Annotated[int, Option(help="Seed of the folds.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Go on without the images that cannot be used.")]
IgnoreCopies = Annotated[bool, Option("--ignore-copies", help="Let copies of an image fall in different folds.")]
Folds = Annotated[str | None, Option(metavar="0,1", help="Only these folds now. Needs --budget.")]
Device = Annotated[str | None, Option(help="cpu, mps, cuda or cuda:N. Default: the fastest here.")]
Workers = Annotated[int | None, Option(help="Folds at a time. Default: one a core, or for networks one a GPU.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run the folds on this Ray cluster.")]
NoTrack = Annotated[bool, Option("--no-track", help="Store results without logging them to MLflow.")]
Force = Annotated[bool, Option("--force", help="Run it again even if it is finished. The earlier result is kept.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan and its estimated time, and stop.")]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]


def numbers[T](text: str, kind: Callable[[str], T], option: str) -> list[T]:
    """Parses an option's comma-separated numbers, converting each with `kind`."""
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise BenchError(f"{option} takes numbers separated by commas, not {text!r}.") from None


def given_options(parsed: dict[str, Any]) -> dict[str, Any]:
    """Returns the options that the user gave, so that the others take the Python function's defaults."""
    return {name: value for name, value in parsed.items() if value is not None and value is not False}


def run_options(given: dict[str, Any]) -> dict[str, Any]:
    """Returns a command's parsed options as keyword arguments for `bench.run`."""
    not_passed_on = ("as_json", "dry_run", "shares", "name", "no_track", "settings", "seeds")
    options = {name: value for name, value in given_options(given).items() if name not in not_passed_on}
    if given["no_track"]:
        options["track"] = False
    if "folds" in options:
        options["folds"] = numbers(options["folds"], int, "--folds")
    for setting in given["settings"] or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise BenchError(f"--set takes KEY=VALUE, such as epochs=5, not {setting!r}.")
        options.setdefault("set", {})[name.strip()] = value.strip()
    return options
