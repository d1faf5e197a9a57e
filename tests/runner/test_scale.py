"""Wherever folds run, they give the same predictions."""

import contextlib
import functools
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import bench
from bench.runner.cluster import gpu_share
from bench.runner.request import Request
from helpers import BENCH, as_options, cli, code_blocks, file_server, free_port, outcome, wait_until

FIXED = {"image_size": 32, "epochs": 3, "trial_epochs": 1, "views": 2, "batch_size": 8}
OPTIONS = ["--method", "resnet18", "--budget", "quick", "--protocol", "cv2", "--trials", "3", *as_options(FIXED)]


@functools.cache
def serial_outcome(data):
    options = {"budget": "quick", "protocol": "cv2", "trials": 3, "workers": 1, "track": False}
    return outcome(bench.run("resnet18", data=data, set=FIXED, **options))


@pytest.fixture
def serial(small, start_afresh, monkeypatch):
    """The serial run's outcome. The test goes on in a new workspace, with an empty cache."""
    monkeypatch.setenv("BENCH_DATA", str(small))
    expected = serial_outcome(small)
    start_afresh("other")
    return expected


def test_two_workers(serial):
    assert "2 at a time" in cli("run", *OPTIONS, "--workers", 2, "--no-track").stderr
    assert outcome(*bench.status()) == serial


def test_the_documented_slurm_job_array(serial, tmp_path):
    script, commands = code_blocks("docs/clusters.md", "bash")[1:3]
    Path("folds.sbatch").write_text(script)
    # In place of the scheduler: the array's tasks in turn, with the model hub out of reach.
    task = 'HF_HUB_OFFLINE=1 HF_HOME="$PWD/empty" SLURM_ARRAY_TASK_ID=$task bash "$@"'
    sbatch = f"sbatch() {{ shift; for task in 0 1; do {task}; done; }}\n"
    commands = commands.replace("--method dre_net --aug ria --budget standard", " ".join(OPTIONS)).replace(
        "dre_net", "resnet18"
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", sbatch + commands], check=True, env=os.environ | {"PATH": path})
    assert outcome(*bench.status()) == serial
    assert not list(tmp_path.glob("shards/*/mlflow"))


@contextlib.contextmanager
def ray_cluster(cache, sink):
    """One node on loopback, whose workers have a cache of their own and cannot download weights."""
    port, folder = free_port(), tempfile.mkdtemp(prefix="ray")  # its sockets need a short path
    options = f"--head --block --node-ip-address 127.0.0.1 --port {port} --num-cpus 1 --include-dashboard false"
    command = [
        Path(sys.executable).with_name("ray"),
        "start",
        *options.split(),
        "--temp-dir",
        folder,
        "--object-store-memory",
        "300000000",
    ]
    # Without this file in its home, Ray asks the clouds' metadata services where it runs, even with statistics off.
    Path(folder, "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    environment = os.environ | {"BENCH_CACHE": str(cache), "HF_HUB_OFFLINE": "1", "HOME": folder, "HF_HOME": folder}
    environment["RAY_USAGE_STATS_REPORT_URL"] = sink  # it reports even that statistics are off
    head = psutil.Popen(
        command, env=environment, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    try:
        assert any("Ray runtime started" in line for line in head.stdout)
        yield f"127.0.0.1:{port}", head
    finally:
        for process in (*head.children(recursive=True), head):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        shutil.rmtree(folder, ignore_errors=True)


def test_a_ray_cluster_that_loses_a_worker(serial, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for staying on loopback
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with file_server(tmp_path) as sink, ray_cluster(tmp_path / "node", sink) as (address, head):
        driver = subprocess.Popen([*BENCH, "run", *OPTIONS, "--ray", address, "--no-track"])
        wait_until(lambda: list(tmp_path.glob("node/tensors/*/*")) or driver.poll() is not None)
        titles = {process: "".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])}
        (worker,) = [
            process
            for process in head.children(recursive=True)
            if titles.get(process, "").startswith("ray::_run") and not titles[process.parent()].startswith("ray::")
        ]
        worker.kill()
        assert driver.wait(timeout=240) == 0
    assert outcome(*bench.status()) == serial


@pytest.mark.parametrize(
    ("cards", "workers", "device", "share"),
    [(0, 4, None, 0), (2, None, None, 1), (2, 6, None, 0.333), (2, 4, "cpu", 0)],
)
def test_folds_share_gpus_when_there_are_more_workers_than_cards(cards, workers, device, share):
    assert gpu_share(cards, Request("majority", workers=workers, device=device)) == share
