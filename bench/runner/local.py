"""Folds on this machine: in this process, or in a pool of others."""

import os
import sys
import threading
import time
from concurrent.futures import wait
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.backend import get_context

from bench.errors import BenchError
from bench.runner.events import Emit, Event, Finished
from bench.runner.job import Job, run_fold
from bench.runner.preflight import Schedule

_worker: dict[str, Any] = {}


def run_locally(job: Job, scratches: dict[int, Path], schedule: Schedule, emit: Emit) -> None:
    """`scratches` has a folder for each fold to run."""
    workers = min(schedule.workers, len(scratches))
    if workers == 1:
        for fold, scratch in scratches.items():
            emit(Finished(fold, run_fold(job, fold, schedule.devices[0], scratch, emit)))
        return
    context = get_context()
    events, devices = context.Queue(), context.SimpleQueue()
    for worker in range(workers):
        devices.put(schedule.devices[worker % len(schedule.devices)])
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(job.threads))
    pool = ProcessPoolExecutor(workers, initializer=_start, initargs=(events, devices, os.getpid()), env=limits)
    try:
        running = {pool.submit(_run, job, fold, scratch): fold for fold, scratch in scratches.items()}
        while running:
            done, _ = wait(running, timeout=0.2, return_when="FIRST_COMPLETED")
            while not events.empty():
                emit(events.get())
            for future in sorted(done, key=lambda future: future.exception() is not None):  # keep what finished
                emit(Finished(running.pop(future), future.result()))
    except BrokenProcessPool as error:
        raise BenchError(
            "A worker was killed, perhaps for lack of memory. Run the same command to carry on, with fewer --workers."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _start(events: SimpleQueue[Event], devices: SimpleQueue[str], parent: int) -> None:
    sys.stdout = sys.stderr  # what a method prints is progress too
    _worker.update(emit=events.put, device=devices.get())
    threading.Thread(target=_die_with, args=(psutil.Process(parent),), daemon=True).start()


def _die_with(parent: psutil.Process) -> None:
    """An orphan would go on writing to a fold that another command has taken over."""
    while parent.is_running() and psutil.Process().ppid() == parent.pid:
        time.sleep(0.2)
    os._exit(1)


def _run(job: Job, fold: int, scratch: Path) -> Any:
    return run_fold(job, fold, _worker["device"], scratch, _worker["emit"])
