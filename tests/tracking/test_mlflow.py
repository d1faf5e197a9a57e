import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import requests

import bench
from bench.results.document import serialise
from bench.runner import local
from bench.tracking import tracker
from bench.tracking.database import database, sqlite_uri
from helpers import BENCH, ROOT, TINY_NETWORK, free_port, here, made_up_result, mlflow_runs


def test_a_run_is_mirrored_with_live_curves_trials_and_its_document(small, monkeypatch, capsys):
    live, run_fold = [], local.run_fold

    def peeking(job, fold, *rest):
        result = run_fold(job, fold, *rest)
        run = mlflow_runs()[1][job.spec.id, str(fold)]
        live.append((run.info.status, "fit/resnet18/loss" in run.data.metrics))
        return result

    monkeypatch.setattr(local, "run_fold", peeking)
    monkeypatch.setattr(tracker, "_FLUSH_SECONDS", 0)
    result = bench.run("resnet18", data=small, protocol="cv2", trials=2, set=TINY_NETWORK, workers=1)
    assert live == [("RUNNING", True)] * 2
    assert "MLflow" not in capsys.readouterr().err
    client, runs = mlflow_runs()
    parent, child = runs[result.id, "all"], runs[result.id, "1"]
    assert len(runs) == 3 and child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert (parent.data.params["method"], parent.data.metrics["accuracy"]) == ("resnet18", result.metrics["accuracy"])
    assert float(child.data.params["lr"]) == result.folds[1].params["lr"]
    history = client.get_metric_history(child.info.run_id, "fit/resnet18/loss")
    assert {metric.step: metric.value for metric in history} == result.folds[1].curves["resnet18/loss"]
    assert len(history) == len(client.get_metric_history(child.info.run_id, "trials/lr")) == 2
    assert len(json.loads(Path(client.download_artifacts(child.info.run_id, "trials.json")).read_text())) == 2
    assert Path(client.download_artifacts(parent.info.run_id, "result.json")).read_text() == serialise(result)
    assert "figures.svg" in {item.path for item in client.list_artifacts(parent.info.run_id)}


def imported(**options):
    Path("result.json").write_text(serialise(result := made_up_result(folds=2, **options)))
    bench.import_results("result.json")
    return result


def test_a_moved_workspace_opens_whole_and_can_rebuild_its_results(workspace, monkeypatch, start_afresh):
    result = imported(classes=("a@b,(%[", "肩", "<b>"))
    imported(classes=("a@b,(%[", "肩", "<b>"))
    monkeypatch.setenv("BENCH_HOME", str(workspace.rename(workspace.with_name("moved 100% ?é"))))
    client, runs = mlflow_runs()
    assert len(runs) == 3
    assert len(client.list_artifacts(runs[result.id, "all"].info.run_id)) == 2
    imported(method="b")
    assert not workspace.exists()
    uri = sqlite_uri(database(here()))
    start_afresh("empty")
    assert result in bench.import_results(uri, track=False).results


def test_what_was_deleted_in_mlflow_is_logged_again():
    result = imported()
    client, runs = mlflow_runs()
    client.delete_run(runs[result.id, "0"].info.run_id)
    imported()
    assert len(mlflow_runs()[1]) == 3
    client.delete_experiment(runs[result.id, "0"].info.experiment_id)
    imported()
    assert len(mlflow_runs()[1]) == 3


def test_an_unreachable_server_costs_no_result_and_is_owed_only_its_own(small, monkeypatch, capsys):
    bench.run("majority", data=small, protocol="cv3", track=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    result = bench.run("majority", data=small, protocol="cv2")
    assert not result.missing
    assert "Not logged to MLflow yet" in capsys.readouterr().err
    assert tracker.Ledger(here()).owed() == [result.id]


def test_ui_serves_the_workspaces_runs_on_loopback(small):
    result = bench.run("majority", data=small, protocol="cv2", track=False)
    port = free_port()
    process = subprocess.Popen([*BENCH, "ui", "--no-browser", "--port", str(port)], stderr=subprocess.PIPE, text=True)
    try:
        address, experiment = re.search(
            r"(http://127.0.0.1:\d+)/#/experiments/(\d+)/runs", process.stderr.readline()
        ).groups()
        found = requests.post(
            f"{address}/api/2.0/mlflow/runs/search", json={"experiment_ids": [experiment]}, timeout=60
        )
        (parent,) = [
            run["info"]["run_id"] for run in found.json()["runs"] if run["info"]["run_name"].startswith("majority")
        ]
        artifact = requests.get(f"{address}/get-artifact", {"run_uuid": parent, "path": "result.json"}, timeout=60)
        assert artifact.json()["id"] == result.id
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)


def test_the_mlproject_runs(small, tmp_path):
    shutil.copytree(ROOT / "mlflow", "project")
    uri = sqlite_uri(tmp_path / "team.db")
    parameters = [f"-P{pair}" for pair in ("method=majority", f"data={small}", "protocol=cv2")]
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": uri,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    subprocess.run(["mlflow", "run", "project", "--env-manager", "local", *parameters], env=environment, check=True)
    assert [result.spec.name for result in bench.status()] == ["majority+none"]


def test_a_large_import_gives_each_run_its_own_figure():
    results = [made_up_result(folds=1, classes=(f"class-{number}.", "other")) for number in range(16)]
    Path("many").mkdir()
    for result in results:
        Path(f"many/{result.id}.json").write_text(serialise(result))
    bench.import_results("many")
    client, runs = mlflow_runs()
    for result in results:
        figure = client.download_artifacts(runs[result.id, "all"].info.run_id, "figures.svg")
        assert result.classes[0] in Path(figure).read_text()
