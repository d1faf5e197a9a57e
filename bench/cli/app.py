"""The `bench` command. Each subcommand imports what it needs, so that help is instant."""

import errno
import signal
import sys
import threading
from types import FrameType
from typing import Annotated

import typer
from typer import Argument, Option

import bench
from bench.cli import models, rows
from bench.cli import options as o
from bench.cli.output import print_answer, print_json, print_table
from bench.cli.quick_start import with_quick_start
from bench.errors import BenchError, if_out_of_memory
from bench.memory import keep_freed_memory

app = typer.Typer(
    help="Benchmark classifiers on small medical-image sets: tuned per fold, tracked in MLflow, soundly ranked.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"implant-bench {version('implant-bench')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Declares the options that come before a command's name."""


@app.command()
def demo(data: o.Data = None, label: o.Label = None, patient: o.Patient = None) -> None:
    """Run a small tuned benchmark and rank it."""
    from bench.cli.views import show_leaderboard

    show_leaderboard(bench.demo(data=data, label=label, patient=patient))
    print(f"To see the runs in MLflow: {sys.argv[0] if sys.argv[0].startswith('.venv') else 'bench'} ui")


@app.command()
def methods(as_json: o.Json = False) -> None:
    """List the registered methods."""
    listed = [
        {"name": m.name, "source": m.source, "summary": m.summary, "augs": m.augs, "weights": m.backbones}
        for m in bench.list_methods()
    ]
    if as_json:
        return print_json(listed)
    lines = [[m["name"], m["source"], " ".join(m["augs"]), " ".join(m["weights"])] for m in listed]
    print_table(["method", "source", "augmentations, default first", "weights"], lines)
    print("\nAlso any timm model, <timm model>_<head>, and file.py:Name.")


@app.command()
def run(
    context: typer.Context,
    method: o.Method,
    aug: o.Aug = None,
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    test: o.Test = None,
    protocol: o.Protocol = "cv10",
    metric: o.Metric = None,
    positive: o.Positive = None,
    budget: o.Budget = None,
    trials: o.Trials = None,
    settings: o.Set = None,
    space: o.Space = None,
    seeds: o.Seeds = "0",
    split_seed: o.SplitSeed = 0,
    skip_bad: o.SkipBad = False,
    ignore_copies: o.IgnoreCopies = False,
    folds: o.Folds = None,
    device: o.Device = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_track: o.NoTrack = False,
    force: o.Force = False,
    time_limit: Annotated[
        str | None, Option(metavar="15m", help="For auto: run its largest plan that is estimated to end in this time.")
    ] = None,
    shares: Annotated[
        str | None, Option(metavar="0.25,0.5,1", help="A learning curve: one run on each share of the training images.")
    ] = None,
    dry_run: o.DryRun = False,
    as_json: o.Json = False,
) -> None:
    """Tune, train and test every fold of one method."""
    from bench.cli.views import show_curve, show_runs

    options = o.run_options(context.params)
    options["seed"] = o.numbers(seeds, int, "--seed")
    parts = o.numbers(shares, float, "--shares") if shares else [1.0]
    if dry_run:
        answers = [spec for share in parts for spec in bench.dry_run(**options, train_share=share)]
    else:
        answers = bench.learning_curve(parts, **options)
    if as_json:
        documents = [answer.model_dump(mode="json") for answer in answers]
        print_json(documents if shares or len(documents) > 1 else documents[0])
    elif not dry_run and shares:
        show_curve(answers)
    elif not dry_run:
        show_runs(answers)


@app.command()
def suite(
    context: typer.Context,
    name: Annotated[str, Argument(help="papers, hybrids, leaderboard, or a YAML file.")],
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    test: o.Test = None,
    metric: o.Metric = None,
    positive: o.Positive = None,
    budget: o.Budget = None,
    trials: o.Trials = None,
    settings: o.Set = None,
    skip_bad: o.SkipBad = False,
    folds: o.Folds = None,
    device: o.Device = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    no_track: o.NoTrack = False,
    force: o.Force = False,
    dry_run: o.DryRun = False,
) -> None:
    """Run a list of runs, skipping what is finished."""
    from bench.cli.views import show_status

    report = bench.suite(name, dry_run=dry_run, **o.run_options(context.params))
    if report.results:
        show_status(report.results)
    failed = [f"\n  {'+'.join(filter(None, (r.method, r.aug)))} ({r.protocol}): {why}" for r, why in report.failures]
    if failed:
        raise BenchError(f"{len(failed)} run(s) failed:{''.join(failed)}")


@app.command()
def status(as_json: o.Json = False) -> None:
    """Show the workspace's runs and their missing folds."""
    from bench.cli.views import show_status

    results = bench.status()
    if as_json:
        print_json([r.model_dump(exclude={"folds"}) | {"name": r.spec.name, "missing": r.missing} for r in results])
    else:
        show_status(results)


@app.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Serve MLflow on this workspace, on loopback only."""
    bench.ui(port=port, browser=browser)


@app.command()
def fetch(
    names: Annotated[list[str] | None, Argument(help="Suites or methods.")] = None,
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
) -> None:
    """Download data and weights ahead of time."""
    bench.fetch(*names or (), data=data, label=label, patient=patient)


@app.command()
def check(
    data: o.Data = None,
    label: o.Label = None,
    patient: o.Patient = None,
    protocol: o.Protocol = "cv10",
    out: Annotated[str | None, Option(help="The contact sheet, a PNG. Default: in the workspace.")] = None,
    as_json: o.Json = False,
) -> None:
    """Look a dataset over before training on it."""
    from bench.cli.views import show_check
    from bench.data.sources.entries import UnclearError

    try:
        print_answer(bench.check(data, label=label, patient=patient, protocol=protocol, out=out), show_check, as_json)
    except UnclearError as question:
        if not as_json:
            print(question.card, flush=True)
        raise


for command in (rows.report, rows.compare, rows.leaderboard, rows.errors, rows.export, rows.folds, rows.remove):
    app.command()(command)
app.command("import")(rows.import_results)
app.command()(models.fit)
app.command()(with_quick_start(models.predict))
app.command()(with_quick_start(models.enroll))


def main() -> None:
    """Runs the command line. A user's mistake or a file error becomes a short message and exit status 2."""
    stop_tidily_on_signals()
    keep_freed_memory()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with if_out_of_memory("The command ran out of memory. Close other programs, or use fewer images."):
            app(prog_name="bench")
    except BenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            print("Error: the disk is full. Free some space; the same command then carries on.", file=sys.stderr)
        elif error.filename:
            print(f"Error: cannot use {error.filename}: {error.strerror}.", file=sys.stderr)
        else:
            raise
        sys.exit(2)


def stop_tidily_on_signals() -> None:
    """Makes SIGTERM act as Ctrl-C does, and keeps either from being lost."""
    signal.signal(signal.SIGTERM, _interrupt)  # a scheduler's stop is as tidy as Ctrl-C
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is for a script's background job
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _repeat_a_lost_interrupt


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Raises KeyboardInterrupt, but waits for MLflow's import to end. Half imported, it could not close the run."""
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__", "").partition(".")[0] == "mlflow":
            _interrupt_soon()
            return
        frame = frame.f_back
    raise KeyboardInterrupt


def _repeat_a_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Raises an interrupt again if it arrived inside a finaliser, where Python drops exceptions."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        _interrupt_soon()  # at once, it would be lost here
    else:
        sys.__unraisablehook__(lost)


def _interrupt_soon() -> None:
    threading.Timer(0.05, signal.raise_signal, [signal.SIGTERM]).start()
