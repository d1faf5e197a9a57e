import json
import shutil
from pathlib import Path

import pytest

import bench
from bench import BenchError
from bench.results.document import parse_result, read_result, serialise
from bench.results.metrics import METRICS, Metric
from helpers import ROOT, cli, made_up_result


def texts(folder):
    paths = (path for path in Path(folder).rglob("*") if path.suffix in (".md", ".csv", ".tex", ".json"))
    return {
        path.relative_to(folder): read_result(path) if path.suffix == ".json" else path.read_bytes() for path in paths
    }


def test_the_committed_leaderboard_is_rebuilt_from_its_results_alone():
    source = ROOT / "leaderboard"
    assert " 0 fold(s)" not in cli("import", source, "--no-track").stdout
    assert " 0 fold(s) were new" in cli("import", source, "--no-track").stdout
    Path("leaderboard/results").mkdir(parents=True)
    # The dataset that a folder already holds keeps its front page.
    shutil.copy(min(source.glob("results/*.json")), "leaderboard/results")
    cli("leaderboard")
    assert texts("leaderboard") == texts(source)


DAMAGE = {
    "metrics disagree": lambda d: d["metrics"].update(accuracy=0.99),
    "fold 1 has metrics": lambda d: d["folds"][1]["metrics"].update(macro_f1=0.99),
    "predictions that disagree": lambda d: d["folds"][0].update(predicted=d["folds"][0]["labels"]),
    "other images or labels": lambda d: d["folds"][0].update(labels=d["folds"][0]["predicted"]),
    "differ in length": lambda d: d["folds"][0]["predicted"].pop(),
    "misnumbered": lambda d: d["folds"].append(d["folds"][0]),
    "its id": lambda d: d["spec"].update(method="dre_net"),
    "spec and classes": lambda d: d["classes"].reverse(),
    "pattern": lambda d: d.update(id="../../elsewhere"),
    "newer implant-bench": lambda d: d.update(format=99),
    "required": lambda d: d.pop("spec"),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_an_unsound_result_is_refused_by_name(reason):
    document = json.loads(serialise(made_up_result()))
    DAMAGE[reason](document)
    Path("bad.json").write_text(json.dumps(document))
    Path("good.json").write_text(serialise(made_up_result("b")))
    with pytest.raises(BenchError, match=rf"bad\.json.*{reason}"):
        bench.import_results(".", track=False)
    assert bench.status() == []


def test_a_cut_file_is_refused_by_name():
    Path("cut.json").write_text(serialise(made_up_result())[:999])
    assert "cut.json is not a sound result" in cli("import", "cut.json", status=2).stderr


def test_a_metric_that_a_stored_result_lacks_is_derived_on_reading():
    result = made_up_result()
    document = json.loads(serialise(result))
    for part in (document, *document["folds"]):
        del part["metrics"]["macro_f1"]
    assert serialise(parse_result(json.dumps(document).encode(), "older.json")) == serialise(result)


def test_a_new_metric_reaches_every_committed_result(monkeypatch):
    error_rate = Metric("error_rate", lambda given: given.mean(given.labels != given.predicted))
    monkeypatch.setitem(METRICS, "error_rate", error_rate)
    results = [read_result(path) for path in (ROOT / "leaderboard" / "results").glob("*.json")]
    assert results
    for result in results:
        for part in (result, *result.folds):
            assert part.metrics["error_rate"] == pytest.approx(1 - part.metrics["accuracy"])
