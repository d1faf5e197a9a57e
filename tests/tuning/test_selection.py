from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.methods.lookup import create_method, find_method
from bench.runner.plan import usual_space
from bench.tuning.selection import tune_and_fit
from helpers import BRIEF_RUN, code_blocks, load

PIXELS, BEST_THREE = code_blocks("docs/adding-a-method.md", "python")


@pytest.fixture
def tuning():
    """The documented ensemble, its space, and each list of trials that it is given."""
    Path("pixels.py").write_text(PIXELS + BEST_THREE)
    info = find_method("pixels.py:BestThree")
    method, given = create_method(info), []
    final_model = method.final_model
    method.final_model = lambda *arguments: given.append(arguments[2]) or final_model(*arguments)
    return method, replace(usual_space(info, "quick"), trials=5), given


def test_tuning_needs_only_a_method_a_space_data_and_a_seed(small, tuning):
    method, space, given = tuning
    data = load(small).labelled
    one, again, other = (tune_and_fit(method, space, data, bench.Context(seed=seed)) for seed in (1, 1, 2))
    assert np.array_equal(one.model.scores(data.images), again.model.scores(data.images))
    assert one.trials[1].params != other.trials[1].params
    assert len(one.model.members) == 3 * min(3, len(given[0]))


def test_a_trials_held_out_scores_are_those_it_was_judged_by_even_after_an_interruption(small, tuning, tmp_path):
    method, space, given = tuning
    data = load(small).labelled.take(range(30))
    for _ in range(2):  # the second time, every trial comes from the journal
        tune_and_fit(method, space, data, bench.Context(scratch=tmp_path))
    for fresh, resumed in zip(*given, strict=True):
        assert sorted(fresh.held_out) == list(range(30))
        assert np.mean(fresh.held_out_scores().argmax(1) == data.labels[fresh.held_out]) == pytest.approx(fresh.score)
        assert np.array_equal(fresh.held_out_scores(), resumed.held_out_scores())


def test_an_ensemble_of_trials_is_run_saved_and_used_like_any_model(small):
    Path("pixels.py").write_text(PIXELS + BEST_THREE)
    bench.fit("pixels.py:BestThree", data=small, **BRIEF_RUN | {"trials": 3})
    predictions = bench.predict("model", small, trust_code=True).predictions
    assert sum(one.predicted == one.label for one in predictions) > 0.9 * len(predictions)
