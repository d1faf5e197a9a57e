"""The product's side of the work in plain.py. Prints one JSON object.

python product.py train MODEL STEPS | features | epoch
"""

import json
import os
import sys
import time

from bench.data.dataset import assemble
from bench.data.scan import scan
from bench.engine.devices import choose_devices
from bench.engine.runtime import Runtime, keep_freed_memory
from bench.engine.training.recipe import Recipe
from bench.methods.base import Context
from bench.methods.hybrids.features import Extractor
from bench.methods.networks.training import fine_tune
from bench.tuning.space_files import shipped_space

DEVICE = choose_devices(None)[0]


def dataset():
    return assemble(scan(os.environ["BENCH_DATA"], 224), min_groups=2).labelled


def fit_seconds(name, data, aug, **changes):
    """Until the epoch is reported, with the network's set-up."""
    recipe, ended = Recipe(**shipped_space("fine_tuned", "paper").defaults | changes), []
    context = Context(aug, os.getpid(), DEVICE, report=lambda *_: ended.append(time.perf_counter()))
    started = time.perf_counter()
    fine_tune([(f"{name}.tv_in1k",) * 2], data, recipe, context, "1")
    return ended[0] - started


def train(name, steps):
    data = dataset()
    fit_seconds(name, data, "ria", max_steps=2)  # the warm-up
    return {"seconds": fit_seconds(name, data, "ria", max_steps=int(steps))}


def epoch():
    return {"seconds": fit_seconds("resnet18", dataset(), "random", epochs=1)}


def features():
    started, name = time.perf_counter(), "densenet201.tv_in1k"
    Extractor(name, name, 224, False, Runtime.of(DEVICE, "auto")).rows(dataset().images, "flat")
    return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    keep_freed_memory()
    print(json.dumps({"train": train, "features": features, "epoch": epoch}[sys.argv[1]](*sys.argv[2:])))
