"""Metrics from predictions. They follow scikit-learn's definitions, which the tests check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench.results.schema import Fold, Metrics

CALIBRATION_BINS = 10
PROBABILITY_DECIMALS = 6
TuningMetric = Literal["accuracy", "balanced_accuracy", "macro_f1"]
"""Those that trials may be scored by. They need no probabilities, and higher is better."""


@dataclass(frozen=True)
class Predictions:
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    n_classes: int

    @classmethod
    def of(cls, folds: Sequence[Fold], n_classes: int) -> "Predictions":
        given = [fold.probabilities for fold in folds if fold.probabilities is not None]
        return cls(
            np.concatenate([fold.labels for fold in folds]),
            np.concatenate([fold.predicted for fold in folds]),
            np.concatenate(given) if len(given) == len(folds) else None,
            n_classes,
        )

    @property
    def confusion(self) -> np.ndarray:
        """True classes down, predicted classes across."""
        size = self.n_classes
        return np.bincount(self.labels * size + self.predicted, minlength=size**2).reshape(size, size)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def per_class(predictions: Predictions) -> dict[str, np.ndarray]:
    """AUC is NaN without probabilities, and for a class that all images or none belong to."""
    confusion, probabilities = predictions.confusion, predictions.probabilities
    right, support, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    recall = ratio(right, support)
    return {
        "support": support,
        "precision": ratio(right, called),
        "recall": recall,
        "f1": ratio(2 * right, support + called),
        "label_auc": (recall + 1 - ratio(called - right, support.sum() - support)) / 2,
        "auc": np.array(
            [
                np.nan if probabilities is None else _auc(predictions.labels == label, probabilities[:, label])
                for label in range(predictions.n_classes)
            ]
        ),
    }


def summarise(predictions: Predictions) -> Metrics:
    classes, probabilities = per_class(predictions), predictions.probabilities
    support = classes["support"]
    present, occurring = support > 0, support + predictions.confusion.sum(axis=0) > 0
    values = {
        "accuracy": np.mean(predictions.labels == predictions.predicted),
        "balanced_accuracy": classes["recall"][present].mean(),
    }
    for name in ("precision", "recall", "f1", "auc", "label_auc"):
        values[f"macro_{name}"] = classes[name][present if name.endswith("auc") else occurring].mean()
        values[f"weighted_{name}"] = np.average(classes[name][present], weights=support[present])
    precision, recall = values["macro_precision"], values["macro_recall"]
    values["harmonic_f1"] = ratio(2 * precision * recall, precision + recall)  # Sultan's F1
    values["log_loss"] = values["calibration_error"] = np.nan
    if probabilities is not None:
        given_to_truth = probabilities[np.arange(len(probabilities)), predictions.labels]
        values["log_loss"] = -np.log(given_to_truth.clip(10.0**-PROBABILITY_DECIMALS)).mean()
        confidence, accuracy, count = reliability(predictions)
        values["calibration_error"] = np.average(np.abs(confidence - accuracy), weights=count)
    return {name: None if np.isnan(value) else round(float(value), 10) for name, value in values.items()}


def reliability(predictions: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean confidence, accuracy and count, in each occupied bin of the predicted class's probability."""
    assert predictions.probabilities is not None
    confidence = predictions.probabilities.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    count = np.bincount(bins)
    right = predictions.labels == predictions.predicted
    used = count > 0
    return (
        np.bincount(bins, confidence)[used] / count[used],
        np.bincount(bins, right)[used] / count[used],
        count[used],
    )


def roc(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, at each distinct score."""
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    hits = np.cumsum(positive[order])[ends]
    alarms = ends + 1 - hits
    return np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1])


def _auc(positive: np.ndarray, scores: np.ndarray) -> float:
    if positive.all() or not positive.any():
        return np.nan
    alarms, hits = roc(positive, scores)
    return float(np.trapezoid(hits, alarms))
