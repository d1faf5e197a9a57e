from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import bench
from bench import BenchError
from bench.results.schema import Trial, best_of
from bench.tuning.scoring import InnerValidation
from bench.tuning.space import Choice, Range, Space
from bench.tuning.study import search
from helpers import blank_data

SPACE = Space(
    {"x": Range(default=0.1, low=0.0, high=1.0), "kind": Choice(default=None, choices=[None, "b"])}, trials=16
)
FRAGILE = """
import numpy as np, torch, bench
from bench.methods.majority import Majority

class Fragile(Majority):
    space = {"size": {"default": 9, "low": 1, "high": 9}, "limit": 6}

    def fit(self, train, params, context):
        if params["size"] > params["limit"]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().fit(train, params, context)
"""


def objective(number, params, check):
    value = 1 - abs(params["x"] - 0.7)
    state = "pruned" if check(value, 0) else "complete"
    return Trial(number=number, state=state, params=params, value=value, checks=[value], curves={}, seconds=0)


def test_a_study_starts_from_the_defaults_prunes_and_improves():
    trials = search(SPACE, objective, 0, Path("journal"), print)
    assert trials[0].params == {"x": 0.1, "kind": None}
    assert {trial.state for trial in trials} == {"complete", "pruned"}
    assert best_of(trials).value > 0.95


@pytest.mark.parametrize("stop", [1, 3, 9])
def test_a_resumed_study_equals_an_unbroken_one_and_repeats_no_trial(stop):
    ran = []

    def stopping(number, params, check):
        ran.append(number)
        if len(ran) == stop + 1:
            raise KeyboardInterrupt
        return objective(number, params, check)

    with pytest.raises(KeyboardInterrupt):
        search(SPACE, stopping, 0, Path("broken"), print)
    assert search(SPACE, stopping, 0, Path("broken"), print) == search(SPACE, objective, 0, Path("whole"), print)
    assert ran == [*range(stop + 1), *range(stop, 16)]


def test_running_out_of_gpu_memory_fails_the_trial_not_the_run(small):
    Path("fragile.py").write_text(FRAGILE)
    options = {"data": small, "protocol": "cv2", "trials": 8, "track": False}
    for fold in bench.run("fragile.py:Fragile", **options).folds:
        assert (fold.trials[0].state, fold.trials[0].error) == ("failed", "out of memory")
        assert fold.params["size"] <= 6
    with pytest.raises(BenchError, match=r"Every trial of fold 0 failed \(out of memory\)"):
        bench.run("fragile.py:Fragile", set={"limit": 0}, **options)


def test_starts_follow_the_defaults_as_far_as_the_space_offers_them():
    space = Space({"x": Range(default=1, low=0, high=9), "y": Choice(default="a", choices=["a", "b"]), "z": 1})
    starts = [{"x": 5, "z": 2}, {"x": 10}, {"y": "c"}, {"y": "b", "x": 10}]
    assert space.first_trials(starts) == [{"x": 1, "y": "a"}, {"x": 5, "y": "a"}, {"x": 1, "y": "b"}]


def test_probes_change_one_parameter_of_the_leading_trial_at_a_time():
    space = Space({"x": Range(default=0.1, low=0.0, high=1.0), "kind": Choice(default="a", choices=["a", "b"])}, 4)
    trials = search(space, objective, 0, None, print, leader=best_of)
    assert [tuple(trial.params.values()) for trial in trials] == [(0.1, "a"), (0.5, "a"), (0.833, "a"), (0.833, "b")]


@pytest.mark.parametrize(("margin", "states"), [(0.1, ["complete", "pruned"]), (0.3, ["complete", "complete"])])
def test_a_trial_is_pruned_only_if_it_lags_by_more_than_luck_explains(margin, states):
    def lagging(number, params, check):
        value = 0.8 - 0.2 * number
        state = "pruned" if check(value, margin) else "complete"
        return Trial(number=number, state=state, params=params, value=value, checks=[value], curves={}, seconds=0)

    assert [trial.state for trial in search(replace(SPACE, trials=2), lagging, 0, None, print)] == states


@pytest.mark.parametrize(("cautious", "more_right", "chosen"), [(False, 1, 1), (True, 2, 0), (True, 8, 1)])
def test_a_cautious_method_keeps_its_defaults_unless_a_trial_clearly_wins(cautious, more_right, chosen):
    data = blank_data([0, 1] * 50)

    def fit(train, params, context):
        predicted = np.where(np.arange(100) < params["right"], data.labels, 1 - data.labels)
        return SimpleNamespace(checked_scores=lambda *_: np.eye(2)[predicted])

    trials = [
        Trial(number=number, state="complete", params={"right": right}, value=right, checks=[], curves={}, seconds=0)
        for number, right in enumerate([80, 80 + more_right])
    ]
    method, splits = SimpleNamespace(cautious=cautious, fit=fit), [(np.arange(0), np.arange(100))]
    assert InnerValidation(method, Space({}), data, splits, bench.Context(), None).choose(trials).number == chosen
