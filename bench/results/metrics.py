"""Metrics from predictions. They follow scikit-learn's definitions, which the tests check."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bench.errors import unknown
from bench.results.schema import Fold, Metrics

CALIBRATION_BINS = 10
PROBABILITY_DECIMALS = 6
_ALIASES = {"auc": "macro_auc", "f1": "macro_f1", "kappa": "quadratic_kappa", "brier_score": "brier"}


@dataclass(frozen=True)
class Predictions:
    """The true and predicted classes of some test images, with the probabilities if the method gives them.

    With `weights`, every figure below gains a first axis, with a value for each weighting of the images.
    """

    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    n_classes: int
    grades: np.ndarray | None = None
    """Each class's place in their order, if they have one."""
    weights: np.ndarray | None = None
    """Shaped (weightings, images), as for the resamples of a bootstrap."""

    @classmethod
    def of(cls, folds: Sequence[Fold], n_classes: int, grades: np.ndarray | None = None) -> "Predictions":
        """Returns the folds' predictions, joined. There are probabilities only if every fold has them."""
        given = [fold.probabilities for fold in folds if fold.probabilities is not None]
        labels = np.concatenate([fold.labels for fold in folds])
        predicted = np.concatenate([fold.predicted for fold in folds])
        return cls(labels, predicted, np.concatenate(given) if len(given) == len(folds) else None, n_classes, grades)

    def take(self, chosen: np.ndarray) -> "Predictions":
        """Returns the chosen images' predictions."""
        probabilities = None if self.probabilities is None else self.probabilities[chosen]
        return Predictions(self.labels[chosen], self.predicted[chosen], probabilities, self.n_classes, self.grades)

    @property
    def confusion(self) -> np.ndarray:
        """The unweighted confusion matrix, with true classes down and predicted classes across."""
        size = self.n_classes
        return np.bincount(self.labels * size + self.predicted, minlength=size**2).reshape(size, size)

    @cached_property
    def support(self) -> np.ndarray:
        """How many images are of each class."""
        return self._by_class(self.labels)

    @cached_property
    def called(self) -> np.ndarray:
        """How many images are predicted to be of each class."""
        return self._by_class(self.predicted)

    @cached_property
    def right(self) -> np.ndarray:
        """How many images of each class are predicted rightly."""
        return self._by_class(np.where(self.labels == self.predicted, self.labels, self.n_classes))

    @cached_property
    def precision(self) -> np.ndarray:
        """Each class's precision, which is 0 if it is never predicted."""
        return ratio(self.right, self.called)

    @cached_property
    def recall(self) -> np.ndarray:
        """Each class's recall."""
        return ratio(self.right, self.support)

    @cached_property
    def f1(self) -> np.ndarray:
        """Each class's F1."""
        return ratio(2 * self.right, self.support + self.called)

    @cached_property
    def label_auc(self) -> np.ndarray:
        """Each class's AUC against the rest, from the predicted labels alone."""
        others = self.support.sum(axis=-1, keepdims=True) - self.support
        return (self.recall + 1 - ratio(self.called - self.right, others)) / 2

    @cached_property
    def auc(self) -> np.ndarray:
        """Each class's AUC against the rest. It is NaN without probabilities, or if all images or none are of it."""
        if self.probabilities is None:
            return np.full(self.support.shape, np.nan)
        return np.stack([self._auc(self.labels == at, scores) for at, scores in enumerate(self.probabilities.T)], -1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Returns the mean of a value that each image has."""
        return values.mean() if self.weights is None else ratio(self.weights @ values, self.weights.sum(axis=1))

    def _by_class(self, classes: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return np.bincount(classes, minlength=self.n_classes + 1)[:-1]
        return self.weights @ (classes[:, None] == np.arange(self.n_classes))

    def _auc(self, positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The chance that a positive image scores above a negative one, with half for a tie."""
        weights = np.ones(len(scores)) if self.weights is None else self.weights
        negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
        lowest = np.zeros((*weights.shape[:-1], len(negatives) + 1))
        np.cumsum(weights[..., negatives], axis=-1, out=lowest[..., 1:])
        below, up_to = (scores[negatives].searchsorted(scores[positive], side) for side in ("left", "right"))
        wins = (weights[..., positive] * (lowest[..., below] + lowest[..., up_to])).sum(axis=-1) / 2
        return ratio(wins, weights[..., positive].sum(axis=-1) * lowest[..., -1], otherwise=np.nan)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    """Divides element by element, giving `otherwise` where the divisor is 0."""
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def grades_of(classes: Sequence[str], stated: Sequence[str] | None = None) -> np.ndarray | None:
    """Returns each class's place in the stated order, or else in that of any numbers in their names."""
    if stated:
        return np.argsort(np.argsort([stated.index(name) for name in classes]))
    numbers = [float(found[0]) for name in classes if (found := re.search(r"\d+(\.\d+)?", name))]
    if len(set(numbers)) == len(classes):
        return np.argsort(np.argsort(numbers))
    return np.arange(2) if len(classes) == 2 else None


def _average(name: str, predictions: Predictions, *, weighted: bool = False) -> np.ndarray:
    """Averages a figure over the classes that occur: among the labels or, but for AUC, among the predictions."""
    weights = predictions.support
    if not weighted:
        weights = weights > 0 if name.endswith("auc") else weights + predictions.called > 0
    return _mean_over_classes(getattr(predictions, name), weights)


def _mean_over_classes(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(np.where(weights > 0, values * weights, 0).sum(axis=-1), weights.sum(axis=-1), otherwise=np.nan)


def _harmonic_f1(predictions: Predictions) -> np.ndarray:
    precision, recall = _average("precision", predictions), _average("recall", predictions)
    return ratio(2 * precision * recall, precision + recall)


def _log_loss(predictions: Predictions) -> np.ndarray:
    assert predictions.probabilities is not None
    given_to_truth = predictions.probabilities[np.arange(len(predictions.labels)), predictions.labels]
    return predictions.mean(-np.log(given_to_truth.clip(10.0**-PROBABILITY_DECIMALS)))


def _brier(predictions: Predictions) -> np.ndarray:
    assert predictions.probabilities is not None
    errors = predictions.probabilities - (predictions.labels[:, None] == np.arange(predictions.n_classes))
    return predictions.mean((errors**2).sum(axis=1)) / (2 if predictions.n_classes == 2 else 1)


def _quadratic_kappa(predictions: Predictions) -> np.ndarray:
    if (grades := predictions.grades) is None:
        return np.array(np.nan)
    truth, called = grades[predictions.labels].astype(float), grades[predictions.predicted].astype(float)
    by_chance = predictions.mean(truth**2 + called**2) - 2 * predictions.mean(truth) * predictions.mean(called)
    return 1 - ratio(predictions.mean((truth - called) ** 2), by_chance, otherwise=np.nan)


def _calibration_error(predictions: Predictions) -> np.ndarray:
    confidence, accuracy, count = reliability(predictions)
    return np.abs(confidence - accuracy) @ count / count.sum()


@dataclass(frozen=True)
class Metric:
    """One figure that sums up a set of predictions."""

    name: str
    function: Callable[[Predictions], np.ndarray]
    title: str = ""
    """A metric with a title may be given to `--metric`, and its function must heed the predictions' weights."""
    needs_probabilities: bool = False
    is_loss: bool = False
    """Whether lower is better."""
    is_share: bool = True
    """Whether it is shown in percent."""

    def of(self, predictions: Predictions) -> np.ndarray:
        """Returns its value, which is NaN where it is undefined."""
        if self.needs_probabilities and predictions.probabilities is None:
            return np.array(np.nan)
        return self.function(predictions)

    @property
    def sign(self) -> int:
        """The factor that makes higher better."""
        return -1 if self.is_loss else 1


_loss = partial(Metric, needs_probabilities=True, is_loss=True, is_share=False)
_TITLES = {"macro_f1": "macro F1", "macro_auc": "AUC"}
_AVERAGES = [
    Metric(
        f"{kind}_{name}",
        partial(_average, name, weighted=kind == "weighted"),
        _TITLES.get(f"{kind}_{name}", ""),
        needs_probabilities=name == "auc",
        is_share=name != "auc",
    )
    for name in ("precision", "recall", "f1", "auc", "label_auc")
    for kind in ("macro", "weighted")
]
# A new metric needs only an entry here, named in lower case. Stored results that lack it gain it when they are read.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", lambda given: given.mean(given.labels == given.predicted), "accuracy"),
        Metric(
            "balanced_accuracy", lambda given: _mean_over_classes(given.recall, given.support > 0), "balanced accuracy"
        ),
        *_AVERAGES,
        Metric("harmonic_f1", _harmonic_f1),  # Sultan's F1
        _loss("log_loss", _log_loss, "log loss"),
        Metric("calibration_error", _calibration_error, needs_probabilities=True, is_loss=True),
        _loss("brier", _brier, "Brier score"),
        Metric("quadratic_kappa", _quadratic_kappa, "quadratic kappa", is_share=False),
    )
}


def metric_named(name: str) -> Metric:
    """Returns the metric that this value of `--metric` means."""
    spelt = re.sub(r"[ -]", "_", name.casefold())
    metric = METRICS.get(_ALIASES.get(spelt, spelt))
    if not (metric and metric.title):
        raise unknown("metric", name, [metric.name for metric in METRICS.values() if metric.title])
    return metric


def usual_metric(labels: np.ndarray) -> Metric:
    """Returns accuracy, or balanced accuracy if one class holds more than two thirds of the images."""
    return METRICS["balanced_accuracy" if 3 * np.bincount(labels).max() > 2 * len(labels) else "accuracy"]


def summarise(predictions: Predictions) -> Metrics:
    """Returns every metric by name, with None for one that is undefined."""
    values = {name: float(metric.of(predictions)) for name, metric in METRICS.items()}
    return {name: None if value != value else round(value, 10) for name, value in values.items()}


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
