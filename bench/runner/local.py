"""Folds on this machine: in this process, or in several others."""

import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import Future, wait
from multiprocessing.queues import Queue
from pathlib import Path

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.backend import get_context

from bench.errors import BenchError
from bench.memory import keep_freed_memory
from bench.results.schema import Fold
from bench.runner.events import Emit, Event, Finished
from bench.runner.job import Job, run_fold
from bench.runner.preflight import Schedule

_events: "Queue[Event]"
"""In a worker, the way to the parent."""


def run_locally(job: Job, scratches: dict[int, Path], schedule: Schedule, emit: Emit) -> None:
    """Runs the folds for which `scratches` has a folder, and tells `emit` of each as it goes."""
    count = min(schedule.workers, len(scratches))
    if count == 1:
        for fold, scratch in scratches.items():
            emit(Finished(fold, run_fold(job, fold, schedule.devices[0], scratch, emit)))
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker was restarted")  # loky renews one that has grown, between folds
        _run_in_workers(job, scratches, schedule.devices, count, emit)


def _run_in_workers(job: Job, scratches: dict[int, Path], devices: list[str], count: int, emit: Emit) -> None:
    events = get_context().Queue()
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(job.threads))
    # An executor for each worker, so that a process only ever touches one device.
    workers = [
        ProcessPoolExecutor(1, initializer=_start, initargs=(events, os.getpid()), env=limits) for _ in range(count)
    ]
    waiting, idle = list(scratches), list(range(count))
    running: dict[Future[Fold], int] = {}
    try:
        while waiting or running:
            while waiting and idle:
                fold, worker = waiting.pop(0), idle.pop(0)
                device = devices[worker % len(devices)]
                running[workers[worker].submit(_run, job, fold, device, scratches[fold])] = worker
            done, _ = wait(running, timeout=0.2, return_when="FIRST_COMPLETED")
            while not events.empty():
                emit(events.get())
            for future in sorted(done, key=lambda future: future.exception() is not None):  # keep what finished
                idle.append(running.pop(future))
                emit(Finished(future.result().fold, future.result()))
    except BrokenProcessPool as error:
        raise BenchError(
            "A worker was killed, perhaps for lack of memory. Run the same command to carry on, with fewer --workers."
        ) from error
    finally:
        for executor in workers:
            executor.shutdown(kill_workers=True)


def _start(events: "Queue[Event]", parent: int) -> None:
    global _events
    _events = events
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    sys.stdout = sys.stderr  # what a method prints is progress too
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    """An orphan would go on writing to a fold that another command has taken over."""
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(0.2)
    os._exit(1)


def _run(job: Job, fold: int, device: str, scratch: Path) -> Fold:
    return run_fold(job, fold, device, scratch, _events.put)
