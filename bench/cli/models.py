"""The commands that make and use a saved model."""

from typing import Annotated

import typer
from typer import Argument, Option

import bench
from bench.cli import options as o
from bench.cli.output import print_answer
from bench.errors import BenchError
from bench.files import user_path
from bench.models import MIN_CONFIDENCE

Model = Annotated[str, Argument(help="A folder that `bench fit` or `bench enroll` wrote.")]
Inputs = Annotated[list[str], Argument(help="Image or DICOM files, folders, zips or CSV manifests.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Load a model of someone's own method, which runs its code.")]


def fit(
    context: typer.Context,
    method: Annotated[str | None, Option(help="As for `bench run`.")] = None,
    row: Annotated[str | None, Option("--from", metavar="ROW", help="A row of the workspace or ./leaderboard.")] = None,
    out: Annotated[str, Option(help="The new model's folder.")] = "model",
    aug: o.Aug = None,
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    protocol: Annotated[str | None, Option(help="That of the figures on its card. Default: cv10.")] = None,
    metric: o.Metric = None,
    positive: o.Positive = None,
    budget: o.Budget = None,
    trials: o.Trials = None,
    settings: o.Set = None,
    space: o.Space = None,
    seed: Annotated[int | None, Option(help="Seed of training and tuning. Default: 0.")] = None,
    skip_bad: o.SkipBad = False,
    ignore_copies: o.IgnoreCopies = False,
    device: o.Device = None,
    workers: o.Workers = None,
    no_track: o.NoTrack = False,
) -> None:
    """Train a method on all the images, and save the model."""
    from bench.cli.views import show_saved

    show_saved(bench.fit(**o.run_options(context.params)))


def predict(
    model: Model,
    inputs: Inputs,
    min_confidence: Annotated[float, Option(help="Below this, the answer is unsure.")] = MIN_CONFIDENCE,
    explain: Annotated[bool, Option("--explain", help="Draw which parts of each image decided.")] = False,
    maps: Annotated[str | None, Option(metavar="FOLDER", help="Draw them there, not in explanations.")] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Also write the answers to this new file.")] = None,
    label: o.Label = None,
    patient: o.Patient = None,
    positive: o.Positive = None,
    by: o.By = None,
    as_json: o.Json = False,
    skip_bad: o.SkipBad = False,
    device: o.Device = None,
    trust_code: TrustCode = False,
) -> None:
    """Classify images with a saved model."""
    from bench.cli.views import show_predictions

    if csv and user_path(csv).exists():
        raise BenchError(f"{csv} exists already. Give --csv another file, or remove it.")
    report = bench.predict(
        model,
        *inputs,
        min_confidence=min_confidence,
        explain=maps or ("explanations" if explain else None),
        skip_bad=skip_bad,
        device=device,
        trust_code=trust_code,
        label=label,
        patient=patient,
        positive=positive,
        by=by,
    )
    if csv:
        report.to_csv(csv)
    print_answer(report, show_predictions, as_json)


def enroll(
    model: Model,
    inputs: Inputs,
    label: Annotated[str, Option(help="The new class's name.")],
    out: Annotated[str | None, Option(help="The new model's folder. Default: MODEL-LABEL.")] = None,
    skip_bad: o.SkipBad = False,
    device: o.Device = None,
    trust_code: TrustCode = False,
) -> None:
    """Add a class from about 20 images, and test that the model finds it."""
    from bench.cli.views import show_saved

    show_saved(bench.enroll(model, label, *inputs, out=out, skip_bad=skip_bad, device=device, trust_code=trust_code))
