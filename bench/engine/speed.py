"""Short measurements of this machine, from which a run's time is estimated. Each is made once, and remembered."""

import platform
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from bench.engine.runtime import Runtime
from bench.hashing import digest

_LONG_ENOUGH = 0.1
"""Seconds, beyond which repeating the work would not make its timing much surer."""
_MOST_REPEATS = 10
_REFERENCE_SORT_SECONDS = 0.03
"""What the sort of `slowness` took on the machine where the heads' costs were measured."""


def remembered(runtime: Runtime, subject: object, measure: Callable[[], Sequence[float]]) -> Sequence[float]:
    """Returns the numbers that `measure` gives for this subject on this machine, with one thread."""

    def with_one_thread() -> Sequence[float]:
        threads, cards = torch.get_num_threads(), [runtime.device] if runtime.device.type == "cuda" else []
        torch.set_num_threads(1)
        try:
            with torch.random.fork_rng(devices=cards, device_type="cuda"):
                return measure()
        finally:
            torch.set_num_threads(threads)

    if runtime.cache is None:
        return with_one_thread()
    return runtime.cache.remembered(f"speeds/{digest(platform.node(), runtime.signature, subject)}", with_one_thread)


def seconds_of(work: Callable[[], object], device: torch.device, warm_ups: int = 1) -> float:
    """Returns how long one call of `work` takes, once it has been called `warm_ups` times."""
    for _ in range(warm_ups):
        work()
    started, repeats = _now(device), 0
    while repeats == 0 or (repeats < _MOST_REPEATS and _now(device) - started < _LONG_ENOUGH):
        work()
        repeats += 1
    return (_now(device) - started) / repeats


def slowness(runtime: Runtime) -> float:
    """Returns how many times as long as the reference machine's this processor takes for scikit-learn's work."""

    def measure() -> list[float]:
        values = np.random.default_rng(0).random(200_000)
        return [seconds_of(lambda: values.argsort(kind="stable"), torch.device("cpu"))]

    return remembered(runtime, "sort", measure)[0] / _REFERENCE_SORT_SECONDS


def _now(device: torch.device) -> float:
    """On a CPU it reads the thread's own time, so that other programs do not spoil a figure that is kept."""
    if device.type == "cpu":
        return time.thread_time()
    torch.get_device_module(device).synchronize()
    return time.perf_counter()
