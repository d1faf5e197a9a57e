import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import bench
from forks import run_forked
from helpers import BENCH, TINY, as_options, cli, fresh_cli, mlflow_runs, outcome, wait_until

# Checkpoints fall within these short fits, and the process is killed a moment after it starts its nth epoch.
DOOMED = """
import itertools, os, signal, threading
from bench.engine.training import loop

def draw_epoch(*arguments, **options):
    if next(started) == {epochs}:
        threading.Timer({seconds}, os.kill, [os.getpid(), signal.SIGKILL]).start()
    return draw(*arguments, **options)

started, draw = itertools.count(1), loop.draw_epoch
loop.CHECKPOINT_SECONDS, loop.draw_epoch = 0.1, draw_epoch
"""


def tuned_run(data, protocol):
    """Its trials and its final fits are long enough to be interrupted."""
    fixed = as_options(TINY | {"epochs": 16, "trial_epochs": 8, "views": 2, "batch_size": 4})
    return ["run", "--method", "test_resnet", "--data", str(data), "--protocol", protocol, "--trials", "4", *fixed]


def assert_whole_in_mlflow(result):
    client, runs = mlflow_runs()
    assert {key: run.info.status for key, run in runs.items()} == {
        (result.id, fold): "FINISHED" for fold in ("all", *map(str, range(len(result.folds))))
    }
    for run in runs.values():
        for name in run.data.metrics:
            steps = [metric.step for metric in client.get_metric_history(run.info.run_id, name)]
            assert len(steps) == len(set(steps)), name
    assert runs[result.id, "all"].data.metrics["accuracy"] == result.metrics["accuracy"]


@pytest.mark.long
def test_kills_at_random_moments_change_nothing(small, start_afresh):
    command, chance = [*tuned_run(small, "cv3"), "--workers", "1"], random.Random(0)
    start_afresh("calm")
    cli(*command)
    (expected,) = bench.status()
    folder, progress = start_afresh("stormy"), set()
    for _ in range(100):
        done = run_forked(command, DOOMED.format(epochs=chance.randint(1, 25), seconds=chance.uniform(0, 0.1)))
        if done.returncode != -signal.SIGKILL:
            break
        trials = folder.glob("home/scratch/*/trials.json")
        progress.add(tuple((path.parent.name, path.stat().st_size) for path in trials))
    assert done.returncode == 0, done.stderr
    assert len(progress) > 2
    (result,) = bench.status()
    assert outcome(result) == outcome(expected)
    assert_whole_in_mlflow(result)
    assert not list(folder.glob("home/scratch/*/*"))


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_stopping_a_pool_leaves_no_worker_and_the_run_can_be_finished(small, start_afresh, stop):
    folder, command = start_afresh("user"), tuned_run(small, "cv2")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, as would its children
    process = psutil.Popen(
        [*BENCH, *command, "--workers", "2"], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    wait_until(lambda: list(folder.glob("home/scratch/*/trials.json")))
    wait_until((folder / "home/mlflow/mlflow.db").exists)  # so that the stop meets a run that is being logged
    workers = process.children(recursive=True)
    if stop == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    errors = process.communicate(timeout=60)[1]
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers), 20)
    if stop == "ctrl-c":
        assert process.returncode == 130 and "Traceback" not in errors, errors
        assert "RUNNING" not in {run.info.status for run in mlflow_runs()[1].values()}
    cli(*command, "--workers", 1)
    assert_whole_in_mlflow(*bench.status())


STOPPED_IN_A_FINALISER = """
import signal, time, bench

class Litter:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

class Slow(bench.Method):
    def fit(self, train, params, context):
        Litter()
        for _ in range(300):
            time.sleep(0.1)
        raise bench.BenchError("It went on.")
"""


def test_a_stop_that_lands_in_a_finaliser_still_stops_the_run(small):
    Path("slow.py").write_text(STOPPED_IN_A_FINALISER)
    cli("run", "--method", "slow.py:Slow", "--data", small, "--protocol", "cv2", "--no-track", status=130)


def test_a_full_disk_is_one_message_and_the_same_command_carries_on(small, start_afresh):
    values = TINY | {"epochs": 1, "views": 1}
    command = ["run", "--method", "resnet18", "--data", small, "--protocol", "cv2", "--trials", 0, *as_options(values)]
    start_afresh("roomy")
    expected = bench.run("resnet18", data=small, protocol="cv2", trials=0, set=values, track=False)
    start_afresh("full")
    failed = fresh_cli(*command, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2))
    assert "disk is full" in failed.stderr
    cli(*command)
    assert outcome(*bench.status()) == outcome(expected)
    assert_whole_in_mlflow(expected)
    assert not list(Path("full").rglob("*.partial"))


def test_commands_share_a_new_workspace_without_repeating_work(small, start_afresh):
    start_afresh("new")
    command = [*BENCH, "run", "--method", "majority", "--data", small, "--budget", "quick", "--protocol"]
    processes = [
        subprocess.Popen([*command, protocol], stderr=subprocess.PIPE, text=True) for protocol in ("cv4", "cv4", "cv3")
    ]
    errors = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert errors.count(": accuracy") == 7 and "MLflow" not in errors
    assert [run.info.status for run in mlflow_runs()[1].values()] == ["FINISHED"] * 9
