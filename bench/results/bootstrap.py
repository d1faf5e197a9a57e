"""95% percentile intervals, from resampling whole groups: patients where known, otherwise images."""

import functools
from typing import NamedTuple

import numpy as np

from bench.results.metrics import ratio
from bench.results.rows import Row

RESAMPLES = 2000


class Interval(NamedTuple):
    """The two ends of a 95% interval."""

    low: float
    high: float


def group_scores(row: Row) -> tuple[np.ndarray, np.ndarray]:
    """Returns each group's numbers of right answers and of predictions, averaged over the seeds."""
    groups, right = _groups(row), row.predictions.labels == row.predictions.predicted
    return np.bincount(groups, right) / len(row.runs), np.bincount(groups) / len(row.runs)


def accuracy_interval(row: Row) -> Interval:
    """Returns the interval of the accuracy over all of a row's test predictions."""
    return _interval_of_ratio(*group_scores(row))


def difference_interval(one: Row, other: Row) -> Interval:
    """Returns the interval of `one`'s accuracy minus `other`'s. Both are scored on the same resamples."""
    (mine, counts), (theirs, _) = group_scores(one), group_scores(other)
    return _interval_of_ratio(mine - theirs, counts)


def fold_mean_interval(row: Row) -> Interval:
    """Returns the interval of the mean of the folds' accuracies, which is the figure that papers report."""
    groups, right = _groups(row), row.predictions.labels == row.predictions.predicted
    folds = np.concatenate([[fold.fold] * len(fold.labels) for fold in row.folds])
    counts = np.zeros((2, groups.max() + 1, folds.max() + 1), dtype=np.float32)
    np.add.at(counts[0], (groups, folds), right)
    np.add.at(counts[1], (groups, folds), 1)
    hits, drawn = _draw_counts(counts.shape[1]) @ counts
    return _percentile_interval(ratio(hits, drawn).sum(axis=1) / (drawn > 0).sum(axis=1))


def class_mean_intervals(row: Row) -> dict[str, Interval]:
    """Returns the intervals of balanced accuracy and macro F1, by the metric's name."""
    groups, predictions = _groups(row), row.predictions
    labels, predicted, seeds = predictions.labels, predictions.predicted, len(row.runs)
    seed = np.arange(len(labels)) * seeds // len(labels)
    counts = np.zeros((3, seeds, groups.max() + 1, predictions.n_classes), dtype=np.float32)
    for table, classes, weights in zip(counts, (labels, labels, predicted), (labels == predicted, 1, 1), strict=True):
        np.add.at(table, (seed, groups, classes), weights)
    right, support, called = _draw_counts(counts.shape[2]) @ counts
    recall = ratio(right, support).sum(axis=-1) / (support > 0).sum(axis=-1)
    f1 = ratio(2 * right, support + called).sum(axis=-1) / (support + called > 0).sum(axis=-1)
    return {
        "balanced_accuracy": _percentile_interval(recall.mean(axis=0)),
        "macro_f1": _percentile_interval(f1.mean(axis=0)),
    }


def _groups(row: Row) -> np.ndarray:
    """Returns each prediction's group, numbered from zero."""
    return np.unique(np.concatenate([fold.groups for fold in row.folds]), return_inverse=True)[1]


def _interval_of_ratio(top: np.ndarray, bottom: np.ndarray) -> Interval:
    sums = _draw_counts(len(top)) @ np.stack([top, bottom], axis=1)
    return _percentile_interval(sums[:, 0] / sums[:, 1])


def _percentile_interval(values: np.ndarray) -> Interval:
    return Interval(*np.quantile(values, [0.025, 0.975]).round(10).tolist())


@functools.lru_cache(maxsize=2)
def _draw_counts(groups: int) -> np.ndarray:
    """Returns how often each group is drawn in each resample. NumPy has frozen this generator's stream."""
    random = np.random.RandomState(0)
    draws = (np.bincount(random.randint(groups, size=groups), minlength=groups) for _ in range(RESAMPLES))
    return np.stack([counts.astype(np.float32) for counts in draws])
