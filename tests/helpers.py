import contextlib
import functools
import http.server
import io
import re
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from PIL import Image

from bench.data.dataset import assemble
from bench.data.images import Images, Labelled
from bench.data.scan import scan
from bench.data.sources.lookup import Source
from bench.data.sources.phantoms import DESIGNS, phantom
from bench.engine.backbones.backbone import Backbone
from bench.engine.backbones.weight_files import fetch
from bench.engine.backbones.weights import parse_weights
from bench.engine.runtime import Runtime
from bench.engine.training.recipe import Recipe
from bench.engine.views import StoredViews
from bench.hashing import digest
from bench.methods.base import Context
from bench.results.document import assemble_result
from bench.results.metrics import Predictions, grades_of, summarise
from bench.results.schema import DataSpec, Fold, Provenance, Spec, Trial, fold_digest
from bench.results.store import Store
from bench.runner.plan import make_plan
from bench.runner.request import Request
from bench.tuning.space_files import shipped_space
from bench.workspace import Workspace
from forks import run_forked

ROOT = Path(__file__).parents[1]
BENCH = [sys.executable, "-m", "bench"]
TINY = {"image_size": 32, "weights": "none"}
TINY_NETWORK = TINY | {"epochs": 2, "views": 2, "batch_size": 8}
TINY_AUTO = TINY_NETWORK | {"trial_epochs": 1, "depth": 0}
BRIEF_RUN = {"protocol": "cv2", "budget": "quick", "trials": 0, "track": False, "workers": 1}
FIRST_FOLD = {"protocol": "cv2", "budget": "quick", "folds": [0], "track": False, "workers": 1}


def cli(*arguments, status=0):
    return _ended_with(status, run_forked([str(argument) for argument in arguments]))


def fresh_cli(*arguments, status=0, **options):
    """Runs the command in a new interpreter, with these options of `subprocess.run`."""
    command = [*BENCH, *map(str, arguments)]
    return _ended_with(status, subprocess.run(command, capture_output=True, text=True, check=False, **options))


def _ended_with(status, done):
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def here():
    """The workspace that a command would use now."""
    return Workspace.from_environment()


def store():
    return Store(here())


def plan_of(*arguments, **options):
    return make_plan(here(), Request(*arguments, **options))


def context_with(**options):
    return Context(cache=here().cache, **options)


def runtime_with(precision="fp32", device="cpu"):
    return Runtime.of(device, precision, here().cache)


def backbone_of(name, size, weights="none", **options):
    """Its modules, with these weights fetched."""
    (parsed,) = parse_weights([name], weights)
    fetch(parsed, here().cache)
    return Backbone(parsed, size, **options).load(runtime_with())


def recipe_of(space, budget, **changes):
    """The part of a shipped space's defaults that the training loop takes."""
    values = shipped_space(space, budget).defaults | changes
    return Recipe(**{name: values[name] for name in Recipe.model_fields})


class Stopping(StoredViews):
    """Interrupts a fit after this many batches."""

    def __init__(self, table, after):
        super().__init__(table)
        self.left = after

    def load(self, images, views):
        self.left -= 1
        if self.left < 0:
            raise KeyboardInterrupt
        return super().load(images, views)


def as_options(values):
    return [word for name, value in values.items() for word in ("--set", f"{name}={value}")]


@functools.cache
def small_phantom(name, number):
    return phantom(name, number).reduce(2)


def write_phantoms(folder, per_class=8, pattern="{name}/{number}.png"):
    for name in DESIGNS:
        for number in range(per_class):
            path = Path(folder) / pattern.format(name=name, number=number)
            path.parent.mkdir(parents=True, exist_ok=True)
            small_phantom(name, number).save(path)
    return Path(folder)


def load(source, side=32, min_groups=2, label=None, patient=None, **options):
    return assemble(scan(Source(str(source), label, patient), side, here().cache), min_groups=min_groups, **options)


def blank_data(labels, groups=None):
    ids = tuple(digest(index) for index in range(len(labels)))
    images = Images(ids, ids, (np.zeros((1, 1, 1), np.uint8),) * len(ids), 1)
    return Labelled(images, np.array(labels), np.array(groups or range(len(labels))), max(labels) + 1)


def outcome(result):
    """A result without its times and provenance."""
    unstable = {"provenance": True, "fit_seconds": True, "predict_seconds": True, "trials": {"__all__": {"seconds"}}}
    return result.model_dump(exclude={"folds": {"__all__": unstable}})


def made_up_result(method="a", accuracy=0.8, *, folds=10, size=30, classes=("w", "x", "y", "z"), day=1, **spec):
    """A sound result of a classifier that is right with the given chance."""
    random = np.random.default_rng(int(digest(method, accuracy, {k: str(v) for k, v in spec.items()}), 16))
    n_classes, dataset, per_group = len(classes), spec.pop("dataset", "made-up"), spec.pop("per_group", 1)
    provenance = Provenance(
        versions={}, commit=None, hardware="a CPU", device="cpu", threads=1, precision=None, command="bench run",
        finished=datetime(2027, 1, day, tzinfo=UTC),
    )  # fmt: skip
    made = []
    for fold in range(folds):
        numbers = np.arange(fold * size, (fold + 1) * size)
        labels = numbers // per_group % n_classes
        right = np.repeat(random.random(size // per_group) < accuracy, per_group)
        predicted = np.where(right, labels, (labels + random.integers(1, n_classes, size)) % n_classes)
        scores = random.random((size, n_classes)) + np.eye(n_classes)[predicted] * random.uniform(1, 9, (size, 1))
        probabilities = (scores / scores.sum(axis=1, keepdims=True)).round(6)
        trials = [
            Trial(
                number=n,
                state="complete",
                params={"C": n + 1.0},
                value=random.random(),
                checks=[],
                curves={},
                seconds=9,
            )
            for n in range(4)
        ]
        made.append(
            Fold(
                fold=fold, params={"C": 1.0}, trials=trials, curves={"net/loss": {1: 1.0, 2: random.random()}},
                metrics=summarise(Predictions(labels, predicted, probabilities, n_classes, grades_of(classes))),
                provenance=provenance,
                train_images=round(size * 9 * spec.get("train_share", 1)), fit_seconds=random.exponential(100),
                predict_seconds=0.1, images=[digest(int(n), spec.get("split_seed", 0)) for n in numbers],
                groups=(numbers // per_group).tolist(), labels=labels.tolist(), predicted=predicted.tolist(),
                probabilities=probabilities.tolist(), predicted_inclusive=predicted.tolist(),
            )
        )  # fmt: skip
    data = DataSpec(
        name=dataset, digest=digest(dataset), images=folds * size, classes=digest(classes), grouping=digest(per_group),
        folds=[fold_digest(fold.images, fold.labels, fold.groups) for fold in made],
    )  # fmt: skip
    usual = {
        "aug": "none", "protocol": f"cv{folds}", "budget": "quick", "seed": 0, "split_seed": 0, "trials": 4,
        "metric": "accuracy", "space": {"C": {"default": 1.0, "low": 1.0, "high": 9.0}}, "engine_version": 1,
        "method_version": "1",
    }  # fmt: skip
    return assemble_result(Spec(method=method, data=data, **usual | spec), classes, made)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def file_server(folder):
    """Serves a folder on loopback, and gives its address."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def dicom_bytes(pixels, bits=None, colours="MONOCHROME2", syntax=None, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(pixels, colours, bits or 8 * pixels.itemsize)
    file.update(tags)
    if syntax:
        file.compress(syntax)
    written = io.BytesIO()
    file.save_as(written, enforce_file_format=True)
    return written.getvalue()


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def mlflow_runs(uri=None):
    """The client, and every run in it by its bench id and fold. Fails on a duplicate."""
    from bench.tracking.client import connect, search_all

    client = connect(replace(here(), tracking_server=uri))
    found = list(search_all(client, [experiment.experiment_id for experiment in client.search_experiments()], ""))
    runs = {(run.data.tags["bench.id"], run.data.tags["bench.fold"]): run for run in found}
    assert len(runs) == len(found)
    return client, runs


def film(seed, side=64):
    """A smooth picture that is unlike any other seed's."""
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 8), dtype=np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


def save(path, picture):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def write_table(rows, name="table.csv"):
    """Writes a table of these rows, with a different picture for each in its `path` column."""
    for number in range(len(rows)):
        save(f"images/{number}.png", film(number))
    pd.DataFrame([{"path": f"images/{number}.png", **row} for number, row in enumerate(rows)]).to_csv(name, index=False)
    return name
