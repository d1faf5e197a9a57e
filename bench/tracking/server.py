"""MLflow's own interface on the workspace, on loopback only."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator

import psutil

from bench.errors import BenchError
from bench.results.store import Store
from bench.tracking.client import connect
from bench.tracking.database import artifact_root, database, sqlite_uri
from bench.tracking.experiments import runs_page
from bench.tracking.rankings import log_rankings
from bench.workspace import Workspace

_HOST = "127.0.0.1"
_START_SECONDS = 120


def first_page(workspace: Workspace) -> str:
    """Returns the path of the main ranking, or else of the newest experiment. MLflow's own front page shows no run."""
    if page := log_rankings(workspace, Store(workspace).all()):
        return page
    newest = connect(workspace).search_experiments(
        filter_string="name LIKE '% (folds)'", order_by=["creation_time DESC"]
    )
    return runs_page(newest[0].experiment_id) if newest else "/#/experiments?workflowType=machine_learning"


@contextlib.contextmanager
def serving(workspace: Workspace, port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Runs MLflow's server for the length of a block. Yields its address and process once it answers."""
    if _listening(port):
        raise BenchError(f"Port {port} is in use. Give another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts", "--app-name=implant-bench"]
    command += [f"--backend-store-uri={sqlite_uri(database(workspace))}"]
    command += [f"--default-artifact-root={artifact_root(workspace)}"]
    command += [f"--host={_HOST}", f"--port={port}", "--workers=1"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "BENCH_HOME": str(workspace.folder)}
    log = database(workspace).with_name("server.log")
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=log.parent, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"MLflow did not start. Its log is {log}.")
            time.sleep(0.2)
        yield f"http://{_HOST}:{port}", process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.terminate()
        process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
