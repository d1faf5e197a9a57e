"""Estimates are tested for what they count. tests/perf/estimates.py holds them against the clock."""

import re
from pathlib import Path

import pytest

import bench
from bench.engine.backbones import weight_files
from bench.methods.networks import cost
from bench.runner.preflight import preflight
from bench.runner.time_limit import seconds_in
from helpers import BRIEF_RUN, TINY_NETWORK, cli, here, plan_of


@pytest.fixture
def speed(monkeypatch):
    """Sets a network's seconds for one image, in place of a measurement."""

    def set_speed(caching=0.0, predicting=0.0, training=0.0):
        monkeypatch.setattr(cost, "_speed", lambda *_: cost._Speed(caching, predicting, training, 0))

    return set_speed


def schedule_of(method, data, **options):
    plan = plan_of(method, data=data, protocol="cv4", budget="quick", workers=1, **options)
    return preflight(plan, 4, download=False)


def test_an_estimate_counts_every_step_and_prediction_and_each_frozen_view_once(small, speed):
    speed(caching=1, predicting=10, training=100)
    schedule = schedule_of("resnet18", small, trials=0, set=TINY_NETWORK)
    assert list(schedule.shared.values()) == [32 * 2]
    assert schedule.own_seconds == 4 * (24 * 2 * 100 + 8 * 2 * 10)
    assert schedule_of("resnet18", small, trials=3, set=TINY_NETWORK).own_seconds > 2.5 * schedule.own_seconds


def test_a_machine_is_measured_once(small, start_afresh, monkeypatch):
    start_afresh("new")
    first = schedule_of("test_resnet", small, set=TINY_NETWORK)
    monkeypatch.setattr(cost, "_measure", pytest.fail)
    assert schedule_of("test_resnet", small, set=TINY_NETWORK) == first and first.seconds > 0


def test_a_folds_cost_includes_frozen_outputs_whichever_run_cached_them(small, start_afresh, speed):
    start_afresh("new")
    speed(caching=100)
    for seed in (0, 1):
        result = bench.run("test_resnet", data=small, set=TINY_NETWORK, seed=seed, **BRIEF_RUN)
        assert sum(fold.seconds for fold in result.folds) == pytest.approx(32 * 2 * 100, rel=0.05)


def test_a_dry_run_downloads_nothing(small, start_afresh, monkeypatch):
    start_afresh("new")
    monkeypatch.setattr(weight_files, "_download", pytest.fail)
    for method in ("resnet18", "resnet18_lr"):
        bench.dry_run(method, data=small, protocol="cv2", set={"image_size": 32})
    assert not here().cache.path("weights").exists()
    with pytest.raises(bench.BenchError, match=r"A dry run downloads nothing.*bench fetch"):
        bench.dry_run("majority")


def test_a_suites_dry_run_totals_its_runs_and_counts_shared_work_once(small, speed, capsys):
    speed(caching=0.5, training=0.125)
    Path("suite.yaml").write_text("- {method: test_resnet, seed: [0, 1]}")
    bench.suite("suite.yaml", dry_run=True, data=small, set=TINY_NETWORK, **BRIEF_RUN)
    assert re.findall(r"roughly (\d+) s", capsys.readouterr().err) == [
        "55",
        "55",
        "63",
    ]  # 15 to start, 32 shared, 8 each


def test_fetch_brings_the_weights_of_autos_whole_portfolio(small, monkeypatch):
    fetched = []
    monkeypatch.setattr(weight_files, "fetch", lambda weights, cache: fetched.append(weights.identity))
    bench.fetch("auto", data=small)
    assert {name.partition(".")[0] for name in fetched} >= {"convnext_tiny", "convnext_base"}


def test_fetch_takes_a_suite_that_sets_a_parameter_which_the_paper_budget_lacks(small, monkeypatch):
    fetched = []
    monkeypatch.setattr(weight_files, "fetch", lambda weights, cache: fetched.append(weights.identity))
    Path("suite.yaml").write_text("- {method: resnet18, set: {clip: 1}}")
    bench.fetch("suite.yaml", data=small)
    assert fetched == ["resnet18.tv_in1k"]


def test_a_longer_time_limit_picks_a_larger_plan_that_fits_it(small, speed):
    speed(training=1)
    options = {"data": small, "protocol": "cv4", "workers": 1, "budget": "quick", "set": {"image_size": 32}}
    short, long = (bench.dry_run("auto", time_limit=limit, **options) for limit in ("7m", "10h"))
    assert 4 * 24 * short.space["epochs"] <= 7 * 60 and short.space["portfolio"] == "tiny" and not short.trials
    assert long.id == bench.dry_run("auto", **options).id
    with pytest.raises(bench.BenchError, match="The smallest plan takes roughly 7 min"):
        bench.dry_run("auto", time_limit=60, **options)


def test_a_time_limit_is_read_as_people_type_it(small):
    assert list(map(seconds_in, ["90", "90s", "15m", " 15 Min", "1.5h"])) == [90, 90, 900, 900, 5400]
    assert "such as 90s" in cli("run", "--method", "auto", "--data", small, "--time-limit", "soon", status=2).stderr
