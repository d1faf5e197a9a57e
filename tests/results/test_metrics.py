from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from bench.results.metrics import METRICS, Predictions, grades_of, summarise


def test_sivaris_first_row_follows_from_its_confusion_matrix():
    confusion = np.array([[7, 1, 0, 0], [0, 30, 0, 0], [0, 0, 6, 1], [0, 1, 0, 14]])
    labels, predicted = np.divmod(np.repeat(range(16), confusion.ravel()), 4)
    metrics = summarise(Predictions(labels, predicted, None, 4))
    found = [
        metrics[f"{kind}_{name}"]
        for kind in ("macro", "weighted")
        for name in ("precision", "recall", "f1", "label_auc")
    ]
    assert found == pytest.approx([0.9677, 0.9164, 0.9394, 0.9471, 0.9521, 0.9500, 0.9493, 0.9556], abs=1e-4)
    assert metrics["harmonic_f1"] == pytest.approx(2 * 0.9677 * 0.9164 / (0.9677 + 0.9164), abs=1e-4)


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 10_000), st.integers(3, 6), st.integers(0, 40), st.booleans())
def test_metrics_are_scikit_learns(seed, classes, extra, class_is_absent):
    random = np.random.default_rng(seed)
    labels = np.append(np.arange(classes - class_is_absent), random.integers(0, classes - class_is_absent, extra))
    scores = random.integers(1, 5, (len(labels), classes))  # with ties
    probabilities = scores / scores.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)
    expected = {
        "accuracy": oracle.accuracy_score(labels, predicted),
        "balanced_accuracy": oracle.balanced_accuracy_score(labels, predicted),
        "log_loss": oracle.log_loss(labels, probabilities, labels=range(classes)),
        "brier": oracle.brier_score_loss(labels, probabilities, labels=range(classes)),
        "quadratic_kappa": oracle.cohen_kappa_score(labels, predicted, labels=range(classes), weights="quadratic"),
    }
    for kind in ("macro", "weighted"):
        values = oracle.precision_recall_fscore_support(labels, predicted, average=kind, zero_division=0)
        expected |= {
            f"{kind}_{name}": value for name, value in zip(("precision", "recall", "f1"), values, strict=False)
        }
        if not class_is_absent:
            expected[f"{kind}_auc"] = oracle.roc_auc_score(labels, probabilities, multi_class="ovr", average=kind)
    ours = summarise(Predictions(labels, predicted, probabilities, classes, np.arange(classes)))
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_calibration_error_weighs_each_bins_gap():
    probabilities = np.array([[0.95, 0.05]] * 3 + [[0.35, 0.65]])
    metrics = summarise(Predictions(np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1]), probabilities, 2))
    assert metrics["calibration_error"] == pytest.approx((3 * (0.95 - 2 / 3) + 0.35) / 4)


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_a_weighting_is_the_same_as_repeating_the_images(seed, classes):
    random = np.random.default_rng(seed)
    labels, counts = np.arange(20) % classes, np.append(np.ones(4, int), random.integers(0, 3, 16))
    scores = random.integers(1, 4, (20, classes))
    given = Predictions(
        labels, scores.argmax(axis=1), scores / scores.sum(axis=1)[:, None], classes, np.arange(classes)
    )
    weighted, repeated = replace(given, weights=counts[None] * 1.0), given.take(np.repeat(range(20), counts))
    for metric in METRICS.values():
        assert not metric.title or metric.of(weighted)[0] == pytest.approx(metric.of(repeated)), metric.name


def test_brier_of_two_classes_is_the_usual_one():
    labels, chances = np.array([0, 1, 1]), np.array([0.1, 0.8, 0.4])
    given = Predictions(labels, np.array([0, 1, 0]), np.stack([1 - chances, chances], axis=1), 2)
    assert summarise(given)["brier"] == pytest.approx(oracle.brier_score_loss(labels, chances))


def test_grades_are_in_the_order_of_their_numbers_or_as_stated_and_never_of_the_alphabet():
    assert grades_of(["KL10", "KL2", "KL9"]).tolist() == [2, 0, 1]
    assert grades_of(["mild", "none", "severe"], ["none", "mild", "moderate", "severe"]).tolist() == [1, 0, 2]
    assert grades_of(["mild", "none", "severe"]) is None
