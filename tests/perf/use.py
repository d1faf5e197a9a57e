"""How far "unsure" and enrolment can be trusted. No threshold is fitted on an image that it is scored on.

BENCH_DATA=FOLDER_OF_THE_XRAYS python tests/perf/use.py unsure|enrol [--method auto] [--folds 0,1]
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
from bench.data.splits import hold_out
from bench.engine.devices import choose_devices
from bench.models.predictor import UNFAMILIAR
from bench.models.reference_set import ReferenceSet
from bench.models.training import train_predictor
from bench.results.metrics import Predictions, summarise
from bench.runner.job import Job
from bench.runner.plan import make_plan
from bench.runner.request import Request
from bench.workspace import Workspace

DEVICE = choose_devices(None)[0]
WORKSPACE = Workspace.from_environment()
STRANGERS, DRAWS = 24, 100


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


def enrolled_accuracies(method, left_out):
    """By images enrolled: the mean accuracy on the new class, the old ones and all, over seeded draws."""
    job = job_of(method)
    data, (train, test) = job.data, hold_out(job.data, 0.25, "enrol")
    old, new = train[data.labels[train] != left_out], train[data.labels[train] == left_out]
    part = data.take(old)
    part = replace(part, labels=part.labels - (part.labels > left_out), n_classes=data.n_classes - 1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        job.running(left_out, DEVICE, Path(scratch)) as (its_method, context),
    ):
        model = its_method.fit(part, job.space.defaults, replace(context, seed=0))
        embeddings = model.embed(data.images)
    is_new, random, found = data.labels[test] == left_out, np.random.default_rng(0), {}
    for count in (5, 20):
        right = []
        for _ in range(DRAWS):
            at = np.concatenate([old, random.choice(new, count, replace=False)])
            known = ReferenceSet((), data.labels[at], {"embedding": embeddings[at]})
            right.append(known.nearness(embeddings[test], data.n_classes).argmax(1) == data.labels[test])
        right = np.mean(right, axis=0)
        found[count] = f"new {right[is_new].mean():.1%}, old {right[~is_new].mean():.1%}, all {right.mean():.1%}"
    return f"{is_new.sum()} of {len(test)} test images; {found}"


def enrol(pool, method, folds):
    classes = make_plan(WORKSPACE, Request(method, budget="quick", ignore_copies=True)).dataset.classes
    lines = pool.map(functools.partial(enrolled_accuracies, method), range(len(classes)))
    for name, line in zip(classes, lines, strict=True):
        print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["unsure", "enrol"])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--folds", default="0,1,2,3,4,5,6,7,8,9")
    given = parser.parse_args()
    with loky.ProcessPoolExecutor(loky.cpu_count(only_physical_cores=True), env={"OMP_NUM_THREADS": "1"}) as workers:
        globals()[given.part](workers, given.method, [int(fold) for fold in given.folds.split(",")])
