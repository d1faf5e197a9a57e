"""Times every command and its Python call, and prints Markdown tables. BENCH_DATA must be the folder of the X-rays.

python tests/perf/commands.py [--cpu] [--model FOLDER] [--rounds N] [--size small|large] [NAME...]

The small input is 40 phantoms and 3 results. The large one is the X-rays and all the leaderboard's results. Each column
starts with an empty workspace and a cache that holds only weights. A command is a new process. The Python calls share
this process, which has imported the libraries before the first is timed.
"""

import argparse
import contextlib
import csv
import importlib
import io
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from compare import BENCH, HERE, cold

import bench

sys.path.append(str(HERE.parent))
from helpers import film, free_port, write_phantoms

X_RAYS = Path(os.environ["BENCH_DATA"]).resolve()
RESULTS = HERE.parents[1] / "leaderboard" / "results"
ROW, BASELINE = "resnet18_lr", "majority@cv5"
BRIEFLY, BRIEF = "--protocol cv5 --budget quick", {"protocol": "cv5", "budget": "quick"}


class Step(NamedTuple):
    command: str
    call: Callable[[], object] | None
    needs: tuple[str, ...] = ()
    """The earlier steps whose work it reads. They are run untimed if they were not asked for."""


def run_step(*needs):
    return Step(f"run --method {ROW} {BRIEFLY} --trials 5", lambda: bench.run(ROW, **BRIEF, trials=5), needs)


ROWS = ("import", "run")
STEPS = {
    "help": Step("--help", None),
    "methods": Step("methods", bench.list_methods),
    "fetch": Step(f"fetch {ROW}", lambda: bench.fetch(ROW)),
    "check": Step("check", bench.check),
    "folds": Step("folds --protocol cv5", lambda: bench.folds(protocol="cv5")),
    "import": Step("import results", lambda: bench.import_results("results")),
    "import_csv": Step(
        "import outside.csv --protocol cv5", lambda: bench.import_predictions("outside.csv", protocol="cv5"), ("folds",)
    ),
    "dry_run": Step("run --method auto --dry-run", lambda: bench.dry_run("auto")),
    "dry_suite": Step("suite demo --dry-run", lambda: bench.suite("demo", dry_run=True)),
    "baseline": Step(f"run --method majority {BRIEFLY}", lambda: bench.run("majority", **BRIEF)),
    "run": run_step(),
    "run_again": run_step("run"),
    "curve": Step(
        f"run --method majority {BRIEFLY} --shares 0.5,1",
        lambda: bench.learning_curve([0.5, 1], method="majority", **BRIEF),
    ),
    "status": Step("status", bench.status, ROWS),
    "report": Step(f"report {ROW}", lambda: bench.performance(ROW), ROWS),
    "compare": Step(f"compare {ROW} {BASELINE}", lambda: bench.compare(ROW, BASELINE), (*ROWS, "baseline")),
    "export": Step(f"export {ROW}", lambda: bench.export(ROW), ROWS),
    "errors": Step(f"errors {ROW}", lambda: bench.list_errors(ROW), ROWS),
    "leaderboard": Step("leaderboard", bench.leaderboard, ROWS),
    "ui": Step("ui --no-browser", None, ROWS),
    "fit": Step(f"fit --from {ROW}", lambda: bench.fit(row=ROW), ("run",)),
    "predict": Step("predict model data", lambda: bench.predict("model", "data"), ("run", "fit")),
    "explain": Step(
        "predict model new/0.png --explain", lambda: bench.predict("model", "new/0.png", explain="maps"), ("run", "fit")
    ),
    "enroll": Step("enroll model new --label New", lambda: bench.enroll("model", "New", "new"), ("run", "fit")),
    "remove": Step(f"remove {ROW} --yes", lambda: bench.remove(ROW, yes=True), ROWS),
    "demo": Step("demo", bench.demo),
}
NOTES = {"run_again": ", once more", "ui": ", until it answers"}
ONLY_IF_NAMED = {"demo"}
"""It takes as long as all the others together."""


def processor_seconds():
    """Of this process, and of those of its children that have ended."""
    return sum(os.times()[:4])


def seconds_of(task, clock):
    started = clock()
    task()
    return clock() - started


def run_process(command):
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{finished.stderr}")


def start_and_stop(command):
    with subprocess.Popen([*command, "--port", str(free_port())], stderr=subprocess.PIPE, text=True) as server:
        answers = any(line.startswith("MLflow is at") for line in server.stderr)
        server.terminate()
    if not answers:
        sys.exit("MLflow did not start.")


def as_command(step):
    command = [*BENCH, *step.command.split()]
    if step is STEPS["ui"]:
        start_and_stop(command)
    else:
        run_process(command)


def as_call(step):
    with contextlib.redirect_stderr(io.StringIO()):
        step.call()


@contextlib.contextmanager
def fresh_folder(size):
    """Moves into a folder that holds `data`, `results` and the images of a `new` class, with a cold cache."""
    with (
        cold(BENCH_DATA="data") as environment,
        mock.patch.dict(os.environ, environment),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
    ):
        Path("new").mkdir()
        for number in range(20):
            film(number, 250).save(f"new/{number}.png")
        if size == "large":
            Path("data").symlink_to(X_RAYS)
            Path("results").symlink_to(RESULTS)
        else:
            write_phantoms(Path("data"), 10)
            Path("results").mkdir()
            for path in sorted(RESULTS.glob("*.json"))[:3]:
                shutil.copy(path, "results")
        yield


def write_outside_predictions():
    with Path("folds.csv").open() as folds, Path("outside.csv").open("w", newline="") as outside:
        lines = [(line["path"], line["fold"], line["label"]) for line in csv.DictReader(folds)]
        csv.writer(outside).writerows([("path", "fold", "predicted"), *lines])


def column(names, size, perform, clock):
    """Returns the seconds of each of these steps that can be performed in this way."""
    names = [name for name in names if perform is as_command or STEPS[name].call]
    needed, seconds = {need for name in names for need in STEPS[name].needs}, {}
    with fresh_folder(size):
        for name, step in STEPS.items():
            if name == "import_csv" and name in names:
                write_outside_predictions()
            if name in names:
                seconds[name] = seconds_of(lambda step=step: perform(step), clock)
                print(f"{size}, {perform.__name__}, {name}: {seconds[name]:.2f} s", file=sys.stderr, flush=True)
            elif name in needed:
                as_call(step)
    return seconds


def print_steps(names, sizes, clock):
    for library in ("timm", "optuna", "sklearn.linear_model", "bench.tracking.mirror", "bench.report.figures"):
        importlib.import_module(library)
    ways = {"command": as_command, "Python": as_call}
    columns = {f"{size}: {way}": column(names, size, ways[way], clock) for size in sizes for way in ways}
    print(f"| `bench` | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for name in names:
        cells = (f"{seconds[name]:.1f} s" if name in seconds else "" for seconds in columns.values())
        print(f"| `{STEPS[name].command}`{NOTES.get(name, '')} | {' | '.join(cells)} |")
    print()


def briefly_trained_models():
    """A network's time to predict does not depend on its training. A linear head keeps its training rows."""
    options = {"protocol": "holdout", "budget": "quick", "trials": 0, "track": False}
    with contextlib.redirect_stderr(io.StringIO()):
        return [
            bench.fit("densenet201_lr", "densenet201_lr", data=X_RAYS, **options).folder,
            bench.fit("auto", "auto", **options, set={"max_steps": 1}).folder,
        ]


def print_one_image(models, rounds, clock):
    """Each figure is a median, of rounds that take the commands in turn."""
    image = min(X_RAYS.glob("*.jpg"))
    with fresh_folder("small"):
        commands = {"`python -c 'import torch'`": [sys.executable, "-c", "import torch"]}
        for model in models or briefly_trained_models():
            commands[f"`bench predict`, one image, {model.name}"] = [*BENCH, "predict", model, image]
        seconds = {name: [] for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                seconds[name].append(seconds_of(lambda command=command: run_process(command), clock))
    medians = list(map(statistics.median, seconds.values()))
    print("| command | time | in multiples of `import torch` |\n| --- | ---: | ---: |")
    for name, median in zip(commands, medians, strict=True):
        print(f"| {name} | {median:.2f} s | {median / medians[0]:.1f} |")
    print()


def print_import_rate(clock):
    count, seconds = len(list(RESULTS.glob("*.json"))), column(["import"], "large", as_command, clock)["import"]
    print("| command | time | for each 100 |\n| --- | ---: | ---: |")
    print(f"| `bench import` of {count} results | {seconds:.1f} s | {100 * seconds / count:.1f} s |\n")


def main():
    parts = ["one_image", "import_rate", *STEPS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(parts)}; by default all but demo")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--model", type=Path, action="append", default=[], help="a saved model for one_image")
    parser.add_argument("--rounds", type=int, default=5, help="of one_image")
    parser.add_argument("--size", choices=["small", "large"], help="only this input")
    given = parser.parse_args()
    if strangers := set(given.names) - set(parts):
        parser.error(f"there is no {', '.join(sorted(strangers))}")
    names = given.names or [name for name in parts if name not in ONLY_IF_NAMED]
    clock = processor_seconds if given.cpu else time.perf_counter
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile the package again
    with contextlib.redirect_stderr(io.StringIO()):
        bench.fetch(ROW, "densenet201_lr", "auto")
    if "one_image" in names:
        print_one_image([model.resolve() for model in given.model], given.rounds, clock)
    if "import_rate" in names:
        print_import_rate(clock)
    if steps := [name for name in STEPS if name in names]:
        print_steps(steps, [given.size] if given.size else ["small", "large"], clock)


if __name__ == "__main__":
    main()
