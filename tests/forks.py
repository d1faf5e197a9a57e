"""Runs the real command in a fork of a process that has the libraries imported, which saves seconds each time.

A test of the command's start, or of a setting that a library reads on import, needs a new interpreter instead.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
# `bench.tracking` holds the settings that MLflow reads on import.
FORKS.set_forkserver_preload(
    [
        "bench.tracking",
        "mlflow.store.tracking.sqlalchemy_store",
        "matplotlib.figure",
        "optuna",
        "sklearn.metrics",
        "timm",
    ]
)


def run_forked(arguments, prelude=""):
    """Returns the finished `bench` command. The code in `prelude` is run first, in the command's process."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = FORKS.Process(target=_be_the_command, args=(arguments, dict(os.environ), streams, prelude))
        process.start()
        process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in streams))


def _be_the_command(arguments, environment, streams, prelude):
    gc.freeze()  # a search of the libraries for garbage would copy all their memory
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["bench", *arguments]
    exec(prelude, {})
    runpy.run_module("bench", run_name="__main__")
