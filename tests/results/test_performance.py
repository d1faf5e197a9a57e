"""Figures for two classes, for each class and for each subgroup, and the metric that a run is asked for."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve
from statsmodels.stats.proportion import proportion_confint

import bench
from bench import BenchError
from bench.results.performance import positive_class, youden_threshold
from helpers import BRIEF_RUN, cli, made_up_result, write_table

TABLE = "leaderboard/tables/cv3.md"
TWO = ("benign", "malignant")
BRIGHTNESS = """
import numpy as np, bench

class Scorer(bench.Model):
    def __init__(self, scale):
        self.scale = scale

    def scores(self, images):
        second = self.scale * images.pixels.mean(axis=(1, 2, 3)) / 255
        return np.stack([1 - second, second], axis=1)

class Brightness(bench.Method):
    space = {"scale": {"default": 0.1, "choices": [0.1, 0.5]}}
    starts = ({"scale": 0.5},)

    def fit(self, train, params, context):
        return Scorer(params["scale"])
"""


def figures(performance, **wanted):
    return {one.name: one for one in performance.figures if all(getattr(one, k) == v for k, v in wanted.items())}


def test_sensitivity_and_its_kin_have_statsmodels_wilson_intervals():
    result = made_up_result(classes=TWO)
    frame, found = result.to_frame(), figures(bench.performance(result), of="likelier class")
    for name, column, value in [
        ("sensitivity", "label", "malignant"),
        ("specificity", "label", "benign"),
        ("PPV", "predicted", "malignant"),
        ("NPV", "predicted", "benign"),
    ]:
        right = (frame.label == frame.predicted)[frame[column] == value]
        expected = right.mean(), *proportion_confint(right.sum(), len(right), method="wilson")
        assert (found[name].value, found[name].low, found[name].high) == pytest.approx(expected)
    turned = figures(bench.performance(result, positive="Benign"), of="likelier class")
    assert turned["sensitivity"].value == found["specificity"].value


def test_the_interval_of_the_auc_is_scipys():
    result = made_up_result(classes=TWO)
    frame, ours = result.to_frame(), figures(bench.performance(result))["AUC"]
    given = (frame.label == "malignant").to_numpy(), frame["p(malignant)"].to_numpy()
    theirs = stats.bootstrap(given, roc_auc_score, paired=True, method="percentile", n_resamples=999, rng=0)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval), abs=0.008)


def test_an_image_counts_once_however_many_seeds_and_a_patient_counts_for_less():
    result = made_up_result()
    again = result.model_copy(update={"spec": result.spec.model_copy(update={"seed": 1})})
    assert bench.performance([result, again]).figures == bench.performance(result).figures
    alone, grouped = (figures(bench.performance(made_up_result(per_group=size)), of="w")["recall"] for size in (1, 5))
    assert alone.images == grouped.images == 75 and grouped.high - grouped.low > 1.5 * (alone.high - alone.low)


@given(st.integers(0, 10_000))
def test_the_threshold_reaches_the_best_point_of_scikit_learns_roc(seed):
    labels = np.arange(30) % 3 // 2
    scores = np.round((np.random.default_rng(seed).random(30) + 0.5 * labels) / 1.5, 1)
    called, (alarms, hits, _) = scores > youden_threshold(labels, scores), roc_curve(labels, scores)
    assert called[labels == 1].mean() - called[labels == 0].mean() == pytest.approx((hits - alarms).max())


def test_the_positive_class_is_the_abnormal_or_else_the_rarer():
    labels = np.array([0, 1, 1])
    assert [positive_class(names, labels, None) for names in (TWO, ("0", "1"), ("glioma", "meningioma"))] == [1, 1, 0]
    with pytest.raises(BenchError, match="Did you mean malignant"):
        positive_class(TWO, labels, "malign")


@pytest.fixture
def imbalanced():
    """A quarter are sick, and brighter. The method gives all of them a probability under one half."""
    rows = [{"label": "sick" if at % 4 == 0 else "healthy", "sex": "FM"[at // 4 % 2]} for at in range(48)]
    table = write_table(rows)
    for at in range(48):
        picture = Image.open(f"images/{at}.png")
        picture.point(lambda level, at=at: level // 2 + 100 * (at % 4 == 0)).save(f"images/{at}.png")
    Path("scorer.py").write_text(BRIGHTNESS)
    return table


def test_an_imbalanced_set_is_judged_by_balanced_accuracy_and_gets_a_threshold(imbalanced):
    options = ["--data", imbalanced, "--protocol", "cv3", "--trials", 0, "--no-track", "--seed", "0,1"]
    said = cli("run", "--method", "scorer.py:Brightness", *options).stdout
    assert "balanced accuracy 50.0%" in said and "since 75% of the images are of one class" in said
    assert "mean of 2 seeds" in said and "The positive class is sick" in said
    report = json.loads(cli("report", "scorer.py:Brightness", "--by", "sex", "--data", imbalanced, "--json").stdout)
    found = {(one["subgroup"], one["of"], one["name"]): one for one in report["figures"]}
    assert [found["all", rule, "sensitivity"]["value"] for rule in ("likelier class", "chosen threshold")] == [0, 1]
    assert found["sex F", "sick", "recall"]["images"] == 6 and found["all", "likelier class", "PPV"]["value"] is None
    board = bench.leaderboard()
    assert board.tables[0].metric.name == "balanced_accuracy" and "over seeds" in Path(TABLE).read_text()
    bench.run("scorer.py:Brightness", data=imbalanced, positive="healthy", **BRIEF_RUN | {"protocol": "cv3"})
    bench.leaderboard()
    assert "The positive class is healthy" in Path(TABLE).read_text()


def test_a_loss_is_tuned_and_ranked_downwards(imbalanced):
    options = BRIEF_RUN | {"data": imbalanced, "metric": "log_loss"}
    tuned = bench.run("scorer.py:Brightness", **options | {"trials": 2})
    assert [fold.params["scale"] for fold in tuned.folds] == [0.5, 0.5]
    bench.run("scorer.py:Brightness", **options)
    scores = [entry.score for entry in bench.leaderboard().tables[0].ranking]
    assert scores[0] == tuned.metrics["log_loss"] < scores[1]


def test_kappa_needs_grades_in_order():
    table = write_table([{"label": ("none", "mild", "severe")[at % 3]} for at in range(12)])
    with pytest.raises(BenchError, match="`grades` in a dataset card"):
        bench.run("majority", data=table, metric="kappa", **BRIEF_RUN)
    Path("card.yaml").write_text(f"table: {table}\ngrades: [none, mild, severe]\nmetric: kappa")
    assert bench.run("majority", data="card.yaml", **BRIEF_RUN).metrics["quadratic_kappa"] == 0
    assert bench.leaderboard().tables[0].metric.name == "quadratic_kappa"


def test_the_open_world_has_its_majority_baseline(xrays):
    result = bench.run("majority", data=xrays, **BRIEF_RUN | {"protocol": "open-world"})
    assert round(100 * result.metrics["accuracy"], 1) == 68.7


def test_a_method_that_cannot_fit_an_inner_split_runs_without_a_threshold(imbalanced):
    needing = "        if len(train) < 24:\n            raise ValueError('too few')\n        return Scorer("
    Path("scorer.py").write_text(BRIGHTNESS.replace("        return Scorer(", needing))
    result = bench.run("scorer.py:Brightness", data=imbalanced, **BRIEF_RUN)
    assert [fold.threshold for fold in result.folds] == [None, None]
