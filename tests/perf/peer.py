"""`auto` beside AutoGluon MultiModal, on the same folds, given the same wall time and then twice that.

python -m venv PEER && PEER/bin/pip install autogluon.multimodal
BENCH_DATA=FOLDER_OF_THE_XRAYS python tests/perf/peer.py PEER/bin/python [--folds 0,1,2] [--times 1,2]
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import loky
import numpy as np
from measure import measure

import bench
from bench.data.sources.lookup import chosen_source
from bench.results.significance import sign_flip_test
from bench.runner.plan import make_plan
from bench.runner.request import Request
from bench.workspace import Workspace


def peer(python, plan, fold, seconds):
    """Whether it got each test image right, and its wall time without its imports."""
    root, dataset = Path(chosen_source(None).data).resolve(), plan.dataset
    with tempfile.TemporaryDirectory() as folder:
        for name, part in zip(("train", "test"), plan.splits[fold], strict=True):
            lines = [(root / dataset.pictures[at].paths[0], dataset.labelled.labels[at]) for at in part]
            with Path(folder, f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("image", "label"), *lines])
        script = Path(__file__).resolve().with_name("peer_autogluon.py")
        output = measure([python, script, plan.info.backbones[0], round(seconds)], cwd=folder).output
    answer = json.loads(output.splitlines()[-1])
    return answer["predicted"] == dataset.labelled.labels[plan.splits[fold][1]], answer["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--folds", default="0,1,2")
    parser.add_argument("--times", default="1,2")
    given = parser.parse_args()
    numbers = [int(fold) for fold in given.folds.split(",")]
    plan = make_plan(Workspace.from_environment(), Request("auto", budget="quick", ignore_copies=True))
    finished = bench.run("auto", budget="quick", folds=numbers, ignore_copies=True).folds
    folds = [fold for fold in finished if fold.fold in numbers]
    # `auto` runs a fold a core, and its first folds fill the cache for all. So each gets an equal share of its time.
    wall = np.mean([fold.seconds * fold.provenance.threads for fold in finished]) / loky.cpu_count(
        only_physical_cores=True
    )
    ours = np.concatenate([np.equal(fold.labels, fold.predicted) for fold in folds])
    print(f"auto: {ours.mean():.1%} of {len(ours)} images in {wall * len(folds):.0f} s", flush=True)
    for times in map(float, given.times.split(",")):
        runs = [peer(given.python, plan, fold.fold, times * wall) for fold in folds]
        theirs, seconds = np.concatenate([right for right, _ in runs]), sum(seconds for _, seconds in runs)
        p = sign_flip_test(ours.astype(int) - theirs).p
        by_fold = ", ".join(f"{right.mean():.1%}" for right, _ in runs)
        print(
            f"peer, given {times:g}×: {theirs.mean():.1%} ({by_fold}) in {seconds:.0f} s; McNemar p {p:.2g}", flush=True
        )


if __name__ == "__main__":
    main()
