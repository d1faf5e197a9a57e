"""What is checked and sized before any training: values, weights, memory, workers and time."""

import math
import os
from dataclasses import dataclass

import loky
from pydantic import ValidationError

from bench.console import duration
from bench.data.protocols import protocol_named
from bench.engine.backbones.weight_files import fetch
from bench.engine.backbones.weights import Weights
from bench.engine.devices import card_memory, choose_devices
from bench.errors import BenchError, explain
from bench.memory import usable_memory
from bench.methods.base import Method
from bench.methods.lookup import create_method
from bench.methods.majority import Majority
from bench.methods.own.code import imported
from bench.methods.pretrained import PretrainedMethod
from bench.runner.estimate import Work, work_of
from bench.runner.job import Job
from bench.runner.plan import Plan
from bench.tuning.scoring import inner_splits
from bench.tuning.space import Space

_WORTH_A_POOL = 40.0
"""Seconds of work below which starting processes costs more than it saves."""
_PROCESS_BYTES = 1.2e9
START_SECONDS = 15.0
"""What a command takes to import its libraries, read the images and log the result."""
_POOL_SECONDS = 8.0
"""What starting the workers takes."""
_WORTH_TELLING = 0.2
"""The share of a run's time from which the estimate says what a full cache would save."""


@dataclass(frozen=True)
class Schedule:
    """Where a run's folds go, how many at a time, and roughly how long they take."""

    devices: list[str]
    workers: int
    threads: int
    own_seconds: float
    """The wall time of the folds, without the shared work."""
    shared: dict[str, float]
    """The wall time of each piece of work that the cache keeps for other runs."""
    untimed_seconds: float
    """What each fold is charged for frozen layers' outputs, whether or not the cache held them."""
    card_share: float
    """The share of a GPU that each fold has, which is none if the processor does the fitting."""

    @property
    def seconds(self) -> float:
        """The wall time, from an empty cache."""
        return START_SECONDS + self.own_seconds + sum(self.shared.values())

    def __str__(self) -> str:
        where = ", ".join(self.devices[: self.workers])
        estimate = f"roughly {duration(self.seconds)}" if self.own_seconds else "no estimate of the time"
        if_cached = self.seconds - sum(self.shared.values())
        if if_cached < (1 - _WORTH_TELLING) * self.seconds and duration(if_cached) != duration(self.seconds):
            estimate += f", or {duration(if_cached)} if an earlier run cached the frozen layers' outputs"
        return f"{self.workers} at a time on {where}, {self.threads} thread(s) each; {estimate}"


def preflight(plan: Plan, remaining: int, *, download: bool = True) -> Schedule:
    """Refuses a plan that cannot run, and schedules one that can. `remaining` is the number of folds to run."""
    request = plan.request
    devices = ["cpu"] if request.ray else choose_devices(request.device)
    with imported(plan.info.code):
        method = create_method(plan.info)
        _check(plan, method)
        for weights in weights_needed(method, plan.space, plan.weights):
            if download or weights.identity != weights.architecture:
                fetch(weights, plan.workspace.cache)
        work = on_cpu = work_of(plan, method, devices[0])
        if method.fits_on_cpu and devices != ["cpu"]:  # a GPU must not leave it fewer workers than it would have had
            on_cpu = work_of(plan, method, "cpu")
    # Sized by the folds asked for, not those left: the thread count must be the same when a run resumes.
    cores, on_cores = loky.cpu_count(only_physical_cores=True), devices == ["cpu"] or method.fits_on_cpu
    room = _folds_that_fit(plan, work, devices)
    workers = request.workers or min(room, cores if on_cores else len(devices))
    if not request.workers and on_cpu.fold_seconds * len(plan.folds) + on_cpu.shared_seconds < _WORTH_A_POOL:
        workers = 1
    workers = max(1, min(workers, len(plan.folds)))
    threads = _threads_asked_for() or (1 if request.ray else max(1, cores // workers))
    card_share = 0 if method.fits_on_cpu else min(1, len(devices) / workers)
    if method.fits_on_cpu and not work.card_memory:
        devices = devices[:1]  # one card computes the features

    speed = min(threads, cores / workers) ** 0.8 if on_cores else card_share
    own_seconds = work.fold_seconds * math.ceil(remaining / workers) / speed
    if own_seconds and workers > 1:
        own_seconds += _POOL_SECONDS
    sharing = workers * speed if devices == ["cpu"] else 1
    shared = {key: seconds / sharing for key, seconds in work.shared.items()}
    untimed_seconds = (work.shared_seconds / len(plan.splits) + work.caching_seconds) / (threads if on_cores else 1)
    return Schedule(devices, workers, threads, own_seconds, shared, untimed_seconds, card_share)


def weights_needed(method: Method, space: Space, given: tuple[Weights, ...]) -> set[Weights]:
    """Returns the weights that any fit in this space may load. `given` are those of its `weights` parameter."""
    if not (given and isinstance(method, PretrainedMethod)):
        return set()
    return {weights for params in space.extremes() for weights in method.weights_needed({**params, "weights": given})}


def _check(plan: Plan, method: Method) -> None:
    spec = plan.spec
    if protocol_named(spec.protocol).tests_unseen_classes and not (method.embeds or isinstance(method, Majority)):
        raise BenchError(f"{spec.protocol} classifies by embeddings, and {spec.method} has none. Use --protocol cv10.")
    for params in plan.space.extremes():
        try:
            method.check(params)
        except ValueError as error:
            reason = explain(error) if isinstance(error, ValidationError) else str(error).splitlines()[0].rstrip(".")
            raise BenchError(
                f"{plan.info.name} cannot take these values ({reason}). Change --set or --space."
            ) from error
    if spec.trials:
        job = Job.of(plan)
        for fold in plan.folds:
            inner_splits(method, job.training_part(fold), job.inner_seed(fold))


def _folds_that_fit(plan: Plan, work: Work, devices: list[str]) -> int:
    """How many folds at a time the machine's memory holds, and the cards'."""
    images = plan.dataset.labelled.images
    needed = work.memory + _PROCESS_BYTES + 3 * len(images) * images.channels * images.pictures[0][0].nbytes
    room = int(0.85 * usable_memory() // needed)
    if not room and not plan.request.ray:
        raise _too_large(plan, needed, "this machine has")
    if devices == ["cpu"] or not work.card_memory:
        return room
    smallest = min(map(card_memory, devices))
    if not (on_a_card := int(smallest // work.card_memory)):
        raise _too_large(plan, work.card_memory, f"the GPU's {smallest / 1e9:.0f} GB")
    if min(plan.request.workers or 1, len(plan.folds)) > on_a_card * len(devices):
        raise BenchError(f"The GPU's memory holds at most {on_a_card * len(devices)} fold(s). Lower --workers.")
    return min(room, on_a_card * len(devices))


def _too_large(plan: Plan, needed: float, limit: str) -> BenchError:
    names = [name for name in ("views", "image_size", "batch_size") if name in plan.space.params]
    pooling = ", or --set pooling=avg" if "pooling" in plan.space.params else ""
    return BenchError(
        f"{plan.spec.name} needs about {needed / 1e9:.0f} GB, more than {limit}. "
        f"Use --set to lower {', '.join(names) or 'its size'}{pooling}."
    )


def _threads_asked_for() -> int | None:
    """OpenMP takes a number for each level of nesting, of which the first is ours."""
    if not (text := os.environ.get("OMP_NUM_THREADS", "").strip()):
        return None
    first = text.partition(",")[0].strip()
    if not (first.isdecimal() and int(first) > 0):
        raise BenchError(f"OMP_NUM_THREADS is {text!r}. Set it to a number of threads, such as 4, or unset it.")
    return int(first)
