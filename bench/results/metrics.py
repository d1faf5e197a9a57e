"""Metrics from predictions. They follow scikit-learn's definitions, which the tests check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench.results.schema import Fold, Metrics

CALIBRATION_BINS = 10
PROBABILITY_DECIMALS = 6
TuningMetric = Literal["accuracy", "balanced_accuracy", "macro_f1"]
"""The metrics that trials may be scored by. They need no probabilities, and higher is better."""


@dataclass(frozen=True)
class Predictions:
    """The true and predicted classes of some test images, with the probabilities if the method gives them."""

    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    n_classes: int

    @classmethod
    def of(cls, folds: Sequence[Fold], n_classes: int) -> "Predictions":
        """Returns the folds' predictions, joined. There are probabilities only if every fold has them."""
        given = [fold.probabilities for fold in folds if fold.probabilities is not None]
        labels = np.concatenate([fold.labels for fold in folds])
        predicted = np.concatenate([fold.predicted for fold in folds])
        return cls(labels, predicted, np.concatenate(given) if len(given) == len(folds) else None, n_classes)

    @property
    def confusion(self) -> np.ndarray:
        """The confusion matrix, with true classes down and predicted classes across."""
        size = self.n_classes
        return np.bincount(self.labels * size + self.predicted, minlength=size**2).reshape(size, size)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divides element by element, giving 0 where the divisor is 0."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def per_class(predictions: Predictions) -> dict[str, np.ndarray]:
    """Returns each class's support, precision, recall, F1 and AUC, as arrays by name.

    `auc` is NaN without probabilities, and for a class that all images or none belong to. `label_auc` is computed from
    the predicted labels instead.
    """
    confusion, probabilities = predictions.confusion, predictions.probabilities
    right, support, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    recall = ratio(right, support)
    auc = np.full(predictions.n_classes, np.nan)
    if probabilities is not None:
        auc = np.array([_auc(predictions.labels == label, scores) for label, scores in enumerate(probabilities.T)])
    return {
        "support": support,
        "precision": ratio(right, called),
        "recall": recall,
        "f1": ratio(2 * right, support + called),
        "label_auc": (recall + 1 - ratio(called - right, support.sum() - support)) / 2,
        "auc": auc,
    }


def summarise(predictions: Predictions) -> Metrics:
    """Returns every metric by name, with None for one that is undefined.

    A new metric needs only an entry here, named in lower case. Stored results that lack it gain it when they are read.
    """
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
    """Returns the mean confidence, accuracy and count in each occupied bin of the predicted class's probability."""
    assert predictions.probabilities is not None
    confidence = predictions.probabilities.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    _, bins, count = np.unique(bins, return_inverse=True, return_counts=True)  # numbers only the occupied bins
    right = predictions.labels == predictions.predicted
    return np.bincount(bins, confidence) / count, np.bincount(bins, right) / count, count


def roc(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the false and true positive rates at each distinct score."""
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
