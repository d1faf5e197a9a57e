"""What is checked and sized before any training: values, weights, memory, workers and time."""

import math
import os
from dataclasses import dataclass, replace

import loky
import psutil
from pydantic import ValidationError

from bench.console import duration
from bench.engine.hardware import choose_devices
from bench.engine.weights import fetch
from bench.errors import BenchError, explain
from bench.methods.base import Context, Cost, Method
from bench.methods.lookup import create_method
from bench.runner.plan import Plan

_WORTH_A_POOL = 40.0
"""Seconds of work below which starting processes costs more than it saves."""
_PROCESS_BYTES = 1.2e9
_UNPRUNED = 0.8
"""The share of the trials' work that pruning leaves, roughly."""


@dataclass(frozen=True)
class Schedule:
    devices: list[str]
    workers: int
    threads: int
    seconds: float

    def __str__(self) -> str:
        where = ", ".join(self.devices[: self.workers])
        estimate = f"roughly {duration(self.seconds)}" if self.seconds >= 1 else "no estimate of the time"
        return f"{self.workers} at a time on {where}, {self.threads} thread(s) each; {estimate}"


def preflight(plan: Plan, remaining: int) -> Schedule:
    request, method = plan.request, create_method(plan.info)
    if plan.spec.protocol == "open-world" and not method.embeds:
        raise BenchError(f"open-world classifies by embeddings, and {plan.info.name} has none. Use --protocol cv10.")
    devices = ["cpu"] if request.ray else choose_devices(request.device)
    for params in plan.space.extremes():
        try:
            method.check(params)
        except ValueError as error:
            reason = explain(error) if isinstance(error, ValidationError) else str(error).splitlines()[0].rstrip(".")
            raise BenchError(
                f"{plan.info.name} cannot take these values ({reason}). Change --set or --space."
            ) from error
    for backbone, weights in plan.weights:
        fetch(backbone, weights)

    cost = _cost_a_fold(plan, method, devices[0])
    images = plan.dataset.labelled.images
    needed = cost.memory + _PROCESS_BYTES + 3 * len(images) * images.channels * images.pictures[0][0].nbytes
    fitting = int(0.85 * psutil.virtual_memory().total // needed)
    if not fitting and not request.ray:
        raise BenchError(
            f"{plan.spec.name} needs about {needed / 1e9:.0f} GB, more than this machine has. Use --set to lower "
            f"{', '.join(name for name in ('views', 'image_size', 'batch_size') if name in plan.space.params)}"
            f"{', or --set pooling=avg' * ('pooling' in plan.space.params)}."
        )
    # Sized by the folds asked for, not those left: the thread count must be the same when a run resumes.
    cores, on_cpu = loky.cpu_count(only_physical_cores=True), devices == ["cpu"]
    workers = request.workers or (min(fitting, cores) if on_cpu else len(devices))
    if not request.workers and cost.seconds * len(plan.folds) + cost.shared_seconds < _WORTH_A_POOL:
        workers = 1
    workers = max(1, min(workers, len(plan.folds)))
    threads = int(os.environ.get("OMP_NUM_THREADS") or (1 if request.ray else max(1, cores // workers)))
    seconds = cost.seconds * math.ceil(remaining / workers) + cost.shared_seconds / workers
    return Schedule(devices, workers, threads, seconds / threads**0.8 if on_cpu else seconds)


def _cost_a_fold(plan: Plan, method: Method, device: str) -> Cost:
    images = round(max(len(train) for train, _ in plan.splits) * plan.spec.train_share)
    context = Context(aug=plan.spec.aug, device=device)
    costs = [method.cost(params, images, context) for params in plan.space.extremes()]
    trial = method.cost(plan.space.defaults, images, replace(context, trial=True))
    fits = plan.space.trials * _UNPRUNED * (0.75 if method.inner_split == "holdout" else 2)
    return Cost(costs[0].seconds + trial.seconds * fits, costs[0].shared_seconds, max(cost.memory for cost in costs))
