"""How well `enroll` finds a class that a model never met, and what that costs the others.

BENCH_DATA=FOLDER_OF_THE_XRAYS python tests/perf/enrolment.py [--method auto] [--data CARD] [--set NAME=VALUE ...]

A quarter of the images is set aside. Each class is left out in turn, and a model is made as `bench fit` makes one,
untuned, from the rest of the other classes. Then images of the left-out class are drawn at random and enrolled. The
model is tested on that class's other images, and on the other classes' quarter. No test image shares a patient or a
copy with an image that was trained on or enrolled. Draws that `enroll` would refuse count like any other.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import bench
from bench.data.splits import hold_out
from bench.models.detector import fit_detector
from bench.models.enrolment import LEAST_FOUND, examples_of
from bench.models.predictor import describe_and_score
from bench.models.training import train_predictor
from bench.runner.job import Job
from bench.runner.plan import make_plan
from bench.runner.preflight import preflight
from bench.runner.request import Request
from bench.workspace import Workspace

COUNTS, DRAWS = (5, 20), 30


def with_last(data, left_out):
    """The same images, relabelled so that the left-out class comes last."""
    labels = np.where(data.labels == left_out, data.n_classes - 1, data.labels - (data.labels > left_out))
    return replace(data, labels=labels, grades=None)


def figures(data, train, examples, features, logits, count):
    """Means over the draws, in percent. `features` and `logits` have a row for each image that is not in `train`."""
    others = data.take(np.setdiff1d(np.arange(len(data)), train))
    new = data.n_classes - 1
    is_new, is_apart = others.labels == new, ~np.isin(others.groups, data.groups[train])
    random, lines = np.random.default_rng(0), []
    for _ in range(DRAWS):
        drawn = random.choice(np.flatnonzero(is_new), count, replace=False)
        tested = is_apart & ~np.isin(others.groups, others.groups[drawn])
        enrolled = examples.with_class(features[drawn], new, others.groups[drawn])
        detector, measured = fit_detector(enrolled, new, ["new"])
        before, after = (one.argmax(1) == others.labels for one in (logits, detector.logits(logits, features)))
        old, claimed = tested & ~is_new, measured.found["new"].count / count
        lines.append(
            {
                "found": after[tested & is_new].mean(),
                "by its own measure": claimed,
                "others before": before[old].mean(),
                "points lost": before[old].mean() - after[old].mean(),
                "written": claimed >= LEAST_FOUND,
            }
        )
    return ", ".join(f"{name} {100 * np.mean([line[name] for line in lines]):.1f}" for name in lines[0])


def main(method, source, values):
    request = Request(method, data=source, budget="quick", trials=0, set=values)
    plan = make_plan(Workspace.from_environment(), request)
    schedule = preflight(replace(plan, folds=[0]), 1)
    job = Job.of(plan, schedule.threads)
    result = bench.run("majority", data=source, budget="quick", track=False)  # only a model's card needs it
    for left_out, name in enumerate(plan.dataset.classes):
        data, (kept, _) = with_last(job.data, left_out), hold_out(job.data, 0.25, "enrol")
        train = kept[job.data.labels[kept] != left_out]
        part = replace(data.take(train), n_classes=data.n_classes - 1)
        with tempfile.TemporaryDirectory() as scratch:
            predictor = train_predictor(job, result, part, left_out, schedule.devices[0], Path(scratch))
        images = data.images.take(np.setdiff1d(np.arange(len(data)), train))
        descriptors, logits = describe_and_score(predictor.model, images, embeds=True)
        features = predictor.detector_features(images, descriptors)
        for count in COUNTS:
            print(f"{name} from {count}: {figures(data, train, examples_of(predictor), features, logits, count)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--data")
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE")
    given = parser.parse_args()
    main(given.method, given.data, dict(setting.split("=") for setting in given.set))
