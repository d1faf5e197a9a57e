"""How far "unsure" can be trusted. No threshold is fitted on an image that it is scored on.

BENCH_DATA=FOLDER_OF_THE_XRAYS python tests/perf/use.py [--method auto] [--folds 0,1]
"""

import argparse
import functools
import io
import tempfile
from dataclasses import replace
from pathlib import Path

import loky
import numpy as np
from PIL import Image

import bench
from bench.data.queries import list_inputs, read_queries
from bench.data.sources.entries import Entry
from bench.engine.devices import choose_devices
from bench.models.predictor import UNFAMILIAR
from bench.models.training import train_predictor
from bench.results.metrics import Predictions, summarise
from bench.runner.job import Job
from bench.runner.plan import make_plan
from bench.runner.request import Request
from bench.workspace import Workspace

DEVICE = choose_devices(None)[0]
WORKSPACE = Workspace.from_environment()
STRANGERS = 24


def job_of(method):
    return Job.of(make_plan(WORKSPACE, Request(method, budget="quick", ignore_copies=True)))


def noise(seed):
    """White, or blurred by being enlarged from 32 or 8 pixels."""
    side, file = (250, 32, 8)[seed % 3], io.BytesIO()
    pixels = np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8)
    Image.fromarray(pixels).resize((250, 250), Image.Resampling.BICUBIC).save(file, "PNG")
    return file.getvalue()


def answers_of_fold(result, fold):
    """From a predictor made as `bench fit` makes one, but from the fold's training part."""
    job = job_of(result.spec.method)
    train, test = (job.data.take(part) for part in job.splits[fold])
    with tempfile.TemporaryDirectory() as scratch:
        predictor = train_predictor(job, result, train, fold, DEVICE, Path(scratch))
    strangers = {
        "noise": [Entry("", functools.partial(noise, STRANGERS * fold + n), None) for n in range(STRANGERS)],
        "phantoms": list_inputs(["phantoms"], WORKSPACE.cache)[fold % 5 :: 5],
    }
    shape = predictor.description.side, predictor.description.channels
    images = {name: read_queries(entries, *shape).images for name, entries in strangers.items()}
    return test.labels, {name: predictor.answers(part) for name, part in ({"X-rays": test.images} | images).items()}


def unsure(pool, method, folds):
    result = bench.run(method, budget="quick", ignore_copies=True)
    labels, answers = zip(*pool.map(functools.partial(answers_of_fold, result), folds), strict=True)
    labels, pooled = (
        np.concatenate(labels),
        {name: [one for part in answers for one in part[name]] for name in answers[0]},
    )
    for name, group in pooled.items():
        odd, flagged = sum(one.unsure == UNFAMILIAR for one in group), sum(bool(one.unsure) for one in group)
        print(f"{name}: of {len(group)}, {odd} unfamiliar and {flagged} unsure in all")
    chances = np.array([list(one.probabilities.values()) for one in pooled["X-rays"]])
    raw = Predictions.of([result.folds[fold] for fold in folds], len(result.classes))
    for name, scored in (
        ("raw", raw),
        ("calibrated", replace(raw, probabilities=chances, predicted=chances.argmax(1))),
    ):
        metrics = summarise(scored)
        print(name, *(f"{key} {metrics[key]:.3f}" for key in ("accuracy", "log_loss", "calibration_error")), sep=", ")
    familiar = np.array([one.unsure != UNFAMILIAR for one in pooled["X-rays"]])
    for least in (0, 0.6, 0.7, 0.8, 0.9, 0.95):
        right = (chances.argmax(1) == labels)[familiar & (chances.max(1) >= least)]
        print(f"confidence {least}: coverage {len(right) / len(labels):.1%}, right {right.sum()} of {len(right)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--folds", default="0,1,2,3,4,5,6,7,8,9")
    given = parser.parse_args()
    with loky.ProcessPoolExecutor(loky.cpu_count(only_physical_cores=True), env={"OMP_NUM_THREADS": "1"}) as workers:
        unsure(workers, given.method, [int(fold) for fold in given.folds.split(",")])
