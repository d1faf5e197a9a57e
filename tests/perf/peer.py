"""`auto` beside AutoGluon MultiModal, on the first of three folds. Each has one core, and is timed by its use of it.

The peer finishes its own schedule. `auto` then gets a quarter of that time as its limit, from a cold cache.

python -m venv PEER && PEER/bin/pip install autogluon.multimodal
python tests/perf/peer.py PEER/bin/python FOLDER_TO_KEEP_ITS_ANSWERS datasets/mpox.yaml ...
"""

import argparse
import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
from compare import BENCH, cold
from measure import measure

from bench.results.document import read_result
from bench.results.metrics import METRICS, Predictions
from bench.results.significance import sign_flip_test
from bench.runner.plan import make_plan
from bench.runner.request import Request
from bench.workspace import Workspace

BACKBONE = "convnext_tiny.in12k_ft_in1k"
ONE_CORE = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def peer(python, plan, folder):
    """Returns its predictions and its seconds without its imports. An answer that the folder holds is used again."""
    if not (folder / "answer.json").exists():
        folder.mkdir(parents=True)
        dataset = plan.dataset
        root = Path(plan.request.data).resolve().parent / dataset.scan.card.images
        for name, part in zip(("train", "test"), plan.splits[0], strict=True):
            lines = [(root / dataset.pictures[at].paths[0], dataset.labelled.labels[at]) for at in part]
            with (folder / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("image", "label"), *lines])
        script = Path(__file__).resolve().with_name("peer_autogluon.py")
        subprocess.run([python, script, BACKBONE], cwd=folder, env=os.environ | ONE_CORE, check=True)
    answer = json.loads((folder / "answer.json").read_text())
    return np.array(answer["predicted"]), answer["seconds"]


def ours(card, limit):
    """Returns the predictions of `auto`, and the seconds of its whole command."""
    options = ["--data", card, "--protocol", "cv3", "--folds", 0, "--budget", "quick", "--time-limit", f"{limit:.0f}s"]
    with cold(**ONE_CORE) as environment:
        started = sum(os.times()[2:4])
        measure([*BENCH, "run", "--method", "auto", *options], env=environment, quiet=False)
        (file,) = Path(environment["BENCH_HOME"], "results").glob("*.json")
        return np.array(read_result(file).folds[0].predicted), sum(os.times()[2:4]) - started


def show(name, plan, labels, predicted, seconds):
    predictions = Predictions(labels, predicted, None, len(plan.dataset.classes))
    scores = [f"{METRICS[key].title} {METRICS[key].of(predictions):.1%}" for key in ("accuracy", "balanced_accuracy")]
    print(f"{plan.spec.data.name}, {len(labels)} images, {name}: {', '.join(scores)}, {seconds:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("cards", nargs="+")
    parser.add_argument("--peer-only", action="store_true", help="keeps the peer's answers, and shows no score")
    given = parser.parse_args()
    for card in given.cards:
        plan = make_plan(Workspace.from_environment(), Request("majority", data=card, protocol="cv3", budget="quick"))
        theirs, their_seconds = peer(given.python, plan, given.folder / plan.spec.data.name)
        if given.peer_only:
            continue
        labels = plan.dataset.labelled.labels[plan.splits[0][1]]
        mine, my_seconds = ours(card, their_seconds / 4)
        show("AutoGluon", plan, labels, theirs, their_seconds)
        show("auto", plan, labels, mine, my_seconds)
        print(f"McNemar p {sign_flip_test((mine == labels).astype(int) - (theirs == labels)).p:.2g}", flush=True)


if __name__ == "__main__":
    main()
