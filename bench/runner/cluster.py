"""Folds on a Ray cluster. Workers need this package, but no disk in common with the driver."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.engine.backbones.weights import NONE
from bench.engine.devices import choose_devices
from bench.engine.tensorfile import load_tensors
from bench.errors import BenchError
from bench.files import write_atomically
from bench.memory import keep_freed_memory
from bench.methods.lookup import create_method
from bench.methods.own.code import imported
from bench.results.schema import Fold
from bench.runner.events import Emit, Finished
from bench.runner.job import Job, run_fold
from bench.runner.plan import Plan
from bench.runner.preflight import weights_needed
from bench.runner.request import Request
from bench.workspace import Workspace

_RETRIES = 3


def run_on_ray(job: Job, folds: list[int], plan: Plan, emit: Emit) -> None:
    """Runs these folds on the cluster that the plan names, and tells `emit` of each as it goes."""
    request, cache = plan.request, plan.workspace.cache
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
        from ray.util.queue import Queue
    except ImportError as error:
        raise BenchError("--ray needs Ray. In the checkout, run: pip install '.[ray]'") from error
    with imported(job.info.code):
        method = create_method(job.info)
        fits_on_cpu, needed = method.fits_on_cpu, weights_needed(method, plan.space, plan.weights)
    ours = not ray.is_initialized()
    try:
        ray.init(request.ray, ignore_reinit_error=True, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise BenchError(
            f"Cannot join a Ray cluster at {request.ray} ({type(error).__name__}). "
            "Start one with `ray start --head`, and give this machine its token."
        ) from error
    try:
        share = gpu_share(ray.cluster_resources().get("GPU", 0), request, fits_on_cpu=fits_on_cpu)
        device = request.device if share else "cpu"  # by default a node takes the GPU that it has: on a Mac, MPS
        task = ray.remote(num_cpus=job.threads, num_gpus=share, max_retries=_RETRIES)(_run)
        job = replace(job, card_share=0 if fits_on_cpu else share)
        if share:  # the charge is for this machine's processor; beside a card's fits, that work is slight
            job = replace(job, shared_seconds=0)
        entries = {weights.cache_entry for weights in needed if weights.identity != NONE}
        shared = ray.put(job), ray.put({entry: cache.path(entry).read_bytes() for entry in entries})
        events = Queue(actor_options={"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1})
        waiting = list(folds)
        running: dict[Any, int] = {}
        while waiting or running:
            while waiting and len(running) < (request.workers or len(folds)):
                fold = waiting.pop(0)
                running[task.remote(*shared, fold, device, events)] = fold
            done, _ = ray.wait(list(running), timeout=0.2)
            while not events.empty():
                emit(events.get())
            for reference in done:
                emit(Finished(running.pop(reference), ray.get(reference)))
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), BenchError):
            raise cause from None
        if cause:
            raise
        raise BenchError(f"Ray lost a fold ({type(error).__name__}). Run the same command to carry on.") from error
    finally:
        if ours:
            ray.shutdown()


def gpu_share(cards: float, request: Request, *, fits_on_cpu: bool = False) -> float:
    """Returns the share of a card that a fold asks Ray for.

    With more `--workers` than cards, folds share them. A fit on the CPU waits for a card only if told to.
    """
    by_name = request.device in ("cuda", "mps")
    if not (cards if by_name else request.device in (None, "auto", "cpu")):
        raise BenchError(f"The cluster has no device {request.device!r}. Give --device cpu, or cuda if it has GPUs.")
    if request.device == "cpu" or not cards or (fits_on_cpu and not by_name):
        return 0
    folds_a_card = -(-(request.workers or 1) // int(cards))
    return int(1000 / folds_a_card) / 1000


def _run(job: Job, weights: dict[str, bytes], fold: int, device: str | None, events: Any) -> Fold:
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        cache = replace(Workspace.from_environment().cache, spare=Path(scratch, "cache"))  # the node's own
        for entry, content in weights.items():
            if load_tensors(cache.path(entry)) is None:
                write_atomically(cache.path(entry, to_write=True), content)
        job = replace(job, context=replace(job.context, cache=cache))
        # Queue.put would wait for the queue, and Ray hands a waiting task's core to another fold.
        return run_fold(job, fold, choose_devices(device)[0], Path(scratch), events.actor.put.remote)
