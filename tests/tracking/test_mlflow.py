import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests

import bench
from bench.results.document import serialise
from bench.runner import local
from bench.tracking import contents, tracker
from bench.tracking.bulk import BulkWriter
from bench.tracking.database import artifact_folder, database, sqlite_uri, transaction
from bench.tracking.mirror import Mirror
from helpers import BENCH, ROOT, TINY_NETWORK, cli, free_port, here, made_up_result, mlflow_runs


def test_a_run_is_mirrored_with_live_curves_trials_and_its_document(small, monkeypatch, capsys):
    live, run_fold = [], local.run_fold

    def peeking(job, fold, *rest):
        result = run_fold(job, fold, *rest)
        run = mlflow_runs()[1][job.spec.id, str(fold)]
        live.append((run.info.status, "fit/resnet18/loss" in run.data.metrics))
        assert mlflow_runs()[1][job.spec.id, "all"].data.params["method"] == "resnet18"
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
    best = max(trial.value for trial in result.folds[1].trials if trial.state == "complete")
    assert child.data.metrics[f"tuning/best_inner_{result.spec.inner_metric}"] == abs(best)
    assert not [name for name in child.data.metrics if name.endswith(("/lr", "/validation"))]
    table = json.loads(Path(client.download_artifacts(child.info.run_id, "trials.json")).read_text())
    chosen = dict(zip(table["columns"], table["data"][0], strict=True))
    assert (len(table["data"]), chosen["outcome"], chosen["lr"]) == (2, "chosen", result.folds[1].params["lr"])
    assert Path(client.download_artifacts(parent.info.run_id, "result.json")).read_text() == serialise(result)
    assert {"figures.svg", "trials.svg"} <= {item.path for item in client.list_artifacts(parent.info.run_id)}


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
    assert len(client.list_artifacts(runs[result.id, "all"].info.run_id)) == 4
    imported(method="b")
    assert not workspace.exists()
    uri = sqlite_uri(database(here()))
    start_afresh("empty")
    assert result in bench.import_results(uri, track=False).results


def everything_logged():
    """Every row and file of the workspace's runs, with a run's fold in place of its random id."""
    root = artifact_folder(here())
    with transaction(here()) as connection:
        folds = dict(connection.execute("SELECT run_uuid, value FROM tags WHERE key = 'bench.fold'"))
        tables = ("runs", "tags", "params", "metrics", "latest_metrics")
        lines = [f"{table} {row}" for table in tables for row in connection.execute(f"SELECT * FROM {table}")]
        inputs = connection.execute("SELECT * FROM inputs JOIN datasets ON source_id = dataset_uuid").fetchall()
        random_ids = connection.execute("SELECT input_uuid, source_id FROM inputs").fetchone()
        lines += [str([cell for cell in row if cell not in random_ids]) for row in inputs]
    lines += [f"{path} {path.read_text()}" for path in root.rglob("*.*")]
    lines = [line.replace(root.as_uri(), "").replace(str(root), "") for line in lines]
    return sorted(re.sub("|".join(folds), lambda found: folds[found[0]], line) for line in lines)


def test_a_result_written_in_bulk_is_what_mlflows_client_would_write(monkeypatch):
    result = made_up_result(folds=2, space={"C": {"default": 1.0, "low": 1.0, "high": 9.0}, "note": "long " * 2000})
    unusual = [("undefined", 0, math.nan), ("loss", 10, math.inf), ("loss", 2, -math.inf)]
    monkeypatch.setattr(contents, "interval_values", lambda row: unusual)

    def draw(result):
        return {"figures.svg": "肩"}

    assert BulkWriter(here()).write_if_new(result, draw)
    assert not BulkWriter(here()).write_if_new(result, draw)
    in_bulk = everything_logged()
    monkeypatch.setenv("BENCH_HOME", "other")
    Mirror(here(), result.spec).log_result(result, draw)
    assert in_bulk == everything_logged()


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


def test_ui_serves_the_workspaces_runs_on_loopback_and_draws_each_run_of_a_large_import_its_own_figure(small):
    many = [made_up_result(folds=2, dataset=f"zebra{n}", classes=(f"class-{n}.", "other")) for n in range(11)]
    bench.import_results(*many)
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
        for number in (0, 10):
            run = {"run_uuid": mlflow_runs()[1][many[number].id, "all"].info.run_id}
            listed = requests.get(f"{address}/ajax-api/2.0/mlflow/artifacts/list", run, timeout=60).json()
            assert {"figures.svg", "trials.svg"} <= {file["path"] for file in listed["files"]}
            figure = requests.get(f"{address}/get-artifact", run | {"path": "figures.svg"}, timeout=60)
            assert f"class-{number}." in figure.text
        assert "machine_learning" in requests.get(address, timeout=60).text
        assert requests.get(address, headers={"Host": "elsewhere.example"}, timeout=60).status_code == 403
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


def test_runs_have_names_ranks_intervals_and_their_true_times():
    results = [made_up_result("a", 0.9, folds=3), made_up_result("a", 0.5, folds=3, trials=0, own_trials=0)]
    results += [made_up_result("a", 0.9, folds=3, split_seed=7), made_up_result("b", 0.89, folds=3)]
    bench.import_results(*results)
    client, runs = mlflow_runs()
    parents = [runs[result.id, "all"] for result in results]
    assert len({run.info.run_name for run in parents}) == 4
    assert {run.info.run_id for run in client.search_runs([parents[0].info.experiment_id])} == {
        run.info.run_id for run in parents
    }
    for entry in bench.leaderboard().tables[0].ranking:
        (result,), run = entry.row.runs, runs[entry.row.runs[0].id, "all"]
        assert (run.data.tags["rank"], run.data.metrics["accuracy_low"]) == (entry.place, entry.interval.low)
        assert (run.info.end_time - run.info.start_time) / 1000 == pytest.approx(entry.row.cost[0], abs=0.01)
        assert "Classes: w, x, y, z" in run.data.tags["mlflow.note.content"]
        assert run.inputs.dataset_inputs[0].dataset.digest == result.spec.data.digest
    view = json.loads(client.get_experiment(parents[0].info.experiment_id).tags["mlflow.sharedViewState.ranking"])
    shown = client.search_runs(
        [parents[0].info.experiment_id], view["searchFilter"], order_by=["metrics.accuracy DESC"]
    )
    assert [run.data.tags["rank"][-1] for run in shown] == ["1", "2", "3"]
    assert view["orderByKey"] == "metrics.`accuracy`"


KILLED_IN = """
import os, bench
from bench.methods.majority import Majority

class Dying(Majority):
    fits = 0

    def fit(self, train, params, context):
        Dying.fits += 1
        if Dying.fits == int(os.environ["FATAL_FIT"]):
            os.kill(os.getpid(), 9)
        return super().fit(train, params, context)
"""


@pytest.mark.parametrize(("fatal", "states"), [(1, ["KILLED", "KILLED"]), (2, ["FINISHED", "KILLED", "KILLED"])])
def test_a_killed_run_shows_as_killed_until_it_is_finished(small, monkeypatch, fatal, states):
    Path("dying.py").write_text(KILLED_IN)
    monkeypatch.setenv("FATAL_FIT", str(fatal))
    cli("run", "--method", "dying.py:Dying", "--data", small, "--protocol", "cv3", "--budget", "quick", status=-9)
    tracker.log_results(here(), [])  # as `bench ui` does every few seconds
    assert [run.info.status for _, run in sorted(mlflow_runs()[1].items())] == states
    monkeypatch.setenv("FATAL_FIT", "0")
    options = {"data": small, "protocol": "cv3", "budget": "quick"}
    part = bench.run("dying.py:Dying", folds=[0, 1], **options)
    assert mlflow_runs()[1][part.id, "all"].info.status == "SCHEDULED"
    bench.run("dying.py:Dying", **options)
    assert {run.info.status for run in mlflow_runs()[1].values()} == {"FINISHED"}
