import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import requests

import bench
from helpers import BENCH, ROOT, free_port, mlflow_runs, wait_until

GATED = """
import pathlib, time
from bench.methods.majority import Majority

class Gated(Majority):
    fits = []

    def fit(self, train, params, context):
        self.fits.append(None)
        pathlib.Path(f"waiting-{len(self.fits)}").touch()
        while not pathlib.Path(f"go-{len(self.fits)}").exists():
            time.sleep(0.02)
        context.report("stage", 1, {"loss": 0.5}, None)
        return super().fit(train, params, context)
"""


@contextlib.contextmanager
def team_server(folder, port, database_port):
    def healthy():
        assert process.poll() is None
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok

    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PORT": str(port), "DATABASE_PORT": str(database_port), "WORKERS": "1", "PATH": path}
    process = subprocess.Popen([ROOT / "mlflow/team-server.sh", folder], env=environment, start_new_session=True)
    try:
        wait_until(healthy)
        yield
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


@pytest.mark.skipif(not shutil.which("pg_config"), reason="needs PostgreSQL")
def test_a_run_ends_complete_on_a_server_that_is_stopped_and_restarted_midway(small, monkeypatch, start_afresh):
    Path("gated.py").write_text(GATED)
    ports = free_port(), free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{ports[0]}")
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)  # PostgreSQL may run as another user
        with team_server(f"{parent}/server", *ports):
            command = [*BENCH, "run", "--method", "gated.py:Gated", "--data", small, "--protocol", "cv3"]
            run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            Path("go-1").touch()
            wait_until(Path("waiting-2").exists)
            assert sorted(run.info.status for run in mlflow_runs(uri)[1].values()) == ["FINISHED", "RUNNING", "RUNNING"]
        Path("go-2").touch()
        wait_until(Path("waiting-3").exists)
        with team_server(f"{parent}/server", *ports):
            Path("go-3").touch()
            assert "MLflow is not answering" in run.communicate()[1] and run.returncode == 0
            runs = mlflow_runs(uri)[1]
            assert [run.info.status for run in runs.values()] == ["FINISHED"] * 4
            assert sum("fit/stage/loss" in run.data.metrics for run in runs.values()) == 3
            results = bench.status()
            parent = runs[results[0].id, "all"]
            assert parent.data.tags["rank"] == "1" and "95% interval" in parent.data.tags["mlflow.note.content"]
            assert parent.inputs.dataset_inputs[0].dataset.name == results[0].spec.data.name
            start_afresh("colleague")
            assert bench.import_results(uri, track=False).results == results
