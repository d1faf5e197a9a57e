"""The product's side of the work in plain.py. Prints one JSON object.

python product.py train MODEL STEPS | features | epoch
"""

import json
import os
import sys
import time

from bench.data.dataset import assemble
from bench.data.scan import scan
from bench.data.sources.lookup import Source
from bench.engine.backbones.backbone import Backbone
from bench.engine.backbones.weights import Weights
from bench.engine.devices import choose_devices
from bench.engine.runtime import Runtime
from bench.memory import keep_freed_memory
from bench.methods.base import Context
from bench.methods.hybrids.features import Extractor
from bench.methods.networks.network import NetworkConfig
from bench.methods.networks.training import fine_tune
from bench.tuning.space_files import shipped_space
from bench.workspace import Workspace

DEVICE, CACHE = choose_devices(None)[0], Workspace.from_environment().cache


def dataset():
    return assemble(scan(Source(os.environ["BENCH_DATA"]), 224, CACHE), min_groups=2).labelled


def pretrained(name):
    return Weights(f"{name}.tv_in1k", f"{name}.tv_in1k")


def fit_seconds(name, data, aug, **changes):
    """Until the epoch is reported, with the network's set-up."""
    values = shipped_space("fine_tuned", "paper").defaults | changes
    config, ended = NetworkConfig(**values | {"weights": [pretrained(name)]}), []
    context = Context(aug, os.getpid(), DEVICE, report=lambda *_: ended.append(time.perf_counter()), cache=CACHE)
    started = time.perf_counter()
    fine_tune(config, data, context, "1")
    return ended[0] - started


def train(name, steps):
    data = dataset()
    fit_seconds(name, data, "ria", max_steps=2)  # the warm-up
    return {"seconds": fit_seconds(name, data, "ria", max_steps=int(steps))}


def epoch():
    return {"seconds": fit_seconds("resnet18", dataset(), "random", epochs=1)}


def features():
    started = time.perf_counter()
    Extractor(Backbone(pretrained("densenet201"), 224, normalise=False), Runtime.of(DEVICE, "auto", CACHE)).rows(
        dataset().images, "flat"
    )
    return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    keep_freed_memory()
    print(json.dumps({"train": train, "features": features, "epoch": epoch}[sys.argv[1]](*sys.argv[2:])))
