"""Times the product beside the plain script, in turn. BENCH_DATA must be the folder of the X-rays.

python tests/perf/compare.py [--rounds N] [PART...]
"""

import argparse
import contextlib
import functools
import json
import os
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loky
import numpy as np
import torch
from measure import Measured, measure
from PIL import Image

import bench
from bench.workspace import Workspace

HERE = Path(__file__).resolve().parent
PLAIN, PRODUCT, BENCH = (
    [sys.executable, HERE / "plain.py"],
    [sys.executable, HERE / "product.py"],
    [sys.executable, "-m", "bench"],
)
CORES = 1 if torch.cuda.is_available() else loky.cpu_count(only_physical_cores=True)
STEPS = {"resnet18": 24, "resnet50": 10, "densenet201": 8}
NO_BF16 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


@contextlib.contextmanager
def cold(**variables):
    """An environment with a new workspace, and a cache that holds only weights."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Workspace.from_environment().cache.path("weights"), f"{folder}/cache/weights")
        yield os.environ | {"BENCH_HOME": f"{folder}/home", "BENCH_CACHE": f"{folder}/cache", **variables}


def timed(command, copies=1, **variables):
    """The seconds that the script reports. Several copies get a core each, as folds do."""
    with (
        cold(**variables, **({"OMP_NUM_THREADS": "1"} if copies > 1 else {})) as environment,
        ThreadPoolExecutor(copies) as pool,
    ):
        runs = list(pool.map(lambda _: measure(command, env=environment), range(copies)))
    return Measured(max(json.loads(run.output)["seconds"] for run in runs), sum(run.gigabytes for run in runs), "")


def whole(*arguments, **variables):
    with cold(**variables) as environment:
        return measure([*BENCH, *arguments], env=environment)


def in_turn(rounds, *tasks):
    """Each task's median seconds and highest memory."""
    runs = zip(*([task() for task in tasks] for _ in range(rounds)), strict=True)
    return [Measured(statistics.median(r.seconds for r in one), max(r.gigabytes for r in one), "") for one in runs]


def show(label, measured, against=None, work=1, images=None):
    """`work` is how many times the baseline's work was done."""
    figure = f"{work * images / measured.seconds:.1f} images/s" if images else f"{measured.seconds:.2f} s"
    ratio = f"{work * against.seconds / measured.seconds:.2f}×" if against else ""
    print(f"{label:<58}{figure:>16}{ratio:>9}{measured.gigabytes:>7.1f} GB", flush=True)


def training(rounds, **variables):
    for name, steps in STEPS.items():
        work = ["train", name, steps * (50 if torch.cuda.is_available() else 1)]
        plain, alone, together = in_turn(
            rounds,
            lambda work=work: timed([*PLAIN, *work], **variables),
            lambda work=work: timed([*PRODUCT, *work], **variables),
            lambda work=work: timed([*PRODUCT, *work], CORES, **variables),
        )
        show(f"{name}, plain", plain, images=10 * work[2])
        show(f"{name}, one fold", alone, plain, images=10 * work[2])
        show(f"{name}, a fold a core", together, plain, CORES, images=10 * work[2])


def training_without_bf16(rounds):
    training(rounds, **NO_BF16)


def features(rounds):
    plain, ours = in_turn(rounds, lambda: timed([*PLAIN, "features"]), lambda: timed([*PRODUCT, "features"], CORES))
    show("DenseNet-201 features, plain", plain)
    show("DenseNet-201 features", ours, plain)


def tuned(rounds):
    def ten_plain_folds():
        run = measure([*PLAIN, "tuned"])
        return run._replace(seconds=run.seconds + 9 * json.loads(run.output)["fold"])

    plain, ours = in_turn(
        rounds, ten_plain_folds, lambda: whole("run", "--method", "densenet201_lr", "--budget", "quick")
    )
    show("densenet201_lr, plain, from one fold", plain)
    show("densenet201_lr", ours, plain)


TWO_FOLDS, LAST_STAGE = "--aug none --folds 0,1 --trials 0", "--set layers=last --set batch_size=32"
FAST_PATHS = [
    (["winograd"], f"resnet18 --budget paper {TWO_FOLDS} --set epochs=1", NO_BF16),
    (["gradient_buffers", "fully_connected"], f"vgg16 --budget quick {TWO_FOLDS} --set epochs=4 {LAST_STAGE}", {}),
    (["sorted_stumps"], "densenet201_ab --budget paper --protocol holdout --set n_estimators=20", {}),
    (["span"], "densenet201_lr --budget paper", {}),
]


def fast_paths(rounds):
    """Whole commands, with and without each fast path. They are cut short, which understates its share."""
    bench.fetch("vgg16")
    for names, options, variables in FAST_PATHS:
        run = functools.partial(whole, "run", "--method", *options.split(), **variables)
        fast, *plain = in_turn(rounds, run, *(functools.partial(run, BENCH_PLAIN=name) for name in names))
        show(options.partition(" ")[0], fast)
        for name, measured in zip(names, plain, strict=True):
            show(f"  without {name}, which saves {1 - fast.seconds / measured.seconds:.0%}", measured)


def write_variations(folder, count, side):
    """Blends of two X-rays each, so that none is a copy of another."""
    paths = sorted(Path(os.environ["BENCH_DATA"]).glob("*.jpg"))
    films = [Image.open(path).resize((250, 250)) for path in paths]
    Path(folder).mkdir()
    for number, (one, other) in enumerate(np.random.default_rng(0).integers(len(films), size=(count, 2))):
        picture = Image.blend(films[one], films[other].rotate(37 * number), 0.5).resize((side, side))
        picture.save(f"{folder}/{paths[one].name.split('.')[0]}.{number}.jpg", quality=90)
    return str(folder)


def checking(rounds):
    show("check, the X-rays", *in_turn(rounds, functools.partial(whole, "check")))
    with tempfile.TemporaryDirectory() as folder:
        for count, side in ((2_000, 250), (20_000, 250), (200, 3000)):
            check = functools.partial(whole, "check", "--data", write_variations(f"{folder}/{count}", count, side))
            show(f"check, {count:,} images of {side}×{side}", *in_turn(rounds, check))


def ten_times(rounds):
    with tempfile.TemporaryDirectory() as folder:
        few, many = (write_variations(f"{folder}/{count}", count, 250) for count in (600, 6000))
        for work, copies in (("features", CORES), ("epoch", 1)):
            small, large = (timed([*PRODUCT, work], copies, BENCH_DATA=data) for data in (few, many))
            show(f"{work}, 600 images", small, large)
            show(f"{work}, 6,000 images", large)


def memory(rounds):
    """Two folds at once, cut short: neither more views nor more epochs hold more in memory."""
    short = {
        "densenet201_lr": ["--trials", "2"],
        "dre_net": f"--trials 0 --set views=1 --set epochs=1 {LAST_STAGE}".split(),
    }
    with tempfile.TemporaryDirectory() as folder:
        data = write_variations(f"{folder}/data", 6000, 250)
        for method, options in short.items():
            show(
                f"{method}, 6,000 images",
                whole("run", "--method", method, "--budget", "quick", "--folds", "0,1", *options, BENCH_DATA=data),
            )


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (
            training,
            training_without_bf16,
            features,
            tuned,
            fast_paths,
            checking,
            ten_times,
            memory,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    bench.fetch(*STEPS)
    for name in arguments.parts or parts:
        print(f"\n{name}")
        parts[name](arguments.rounds)
