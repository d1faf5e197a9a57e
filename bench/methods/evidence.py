"""Whether held-out scores show one model to be better than another, or only luckier."""

import numpy as np

from bench.data.images import Labelled
from bench.results.intervals import Sample
from bench.results.metrics import Metric, Predictions


def score_of(metric: Metric, data: Labelled, scores: np.ndarray) -> float:
    """Returns the metric of a model's scores for these images, negated if it is a loss, so that higher is better."""
    return round(metric.sign * float(np.nan_to_num(metric.of(_predictions(data, scores)))), 10)


def standard_error(metric: Metric, data: Labelled, scores: np.ndarray) -> float:
    """Returns how much the metric varies between resamples of the images' groups."""
    return float(_resampled(metric, data, scores).std())


def leads(metric: Metric, data: Labelled, scores: np.ndarray, others: np.ndarray, errors: float = 1) -> bool:
    """Tells whether `scores` beat `others` on the same images by more than this many standard errors of the lead."""
    lead = score_of(metric, data, scores) - score_of(metric, data, others)
    return lead > errors * float((_resampled(metric, data, scores) - _resampled(metric, data, others)).std())


def _predictions(data: Labelled, scores: np.ndarray) -> Predictions:
    return Predictions(data.labels, scores.argmax(axis=1), scores, data.n_classes, data.grades)


def _resampled(metric: Metric, data: Labelled, scores: np.ndarray) -> np.ndarray:
    sample = Sample([_predictions(data, scores)], np.array(data.images.ids), data.groups, np.zeros(len(data), int))
    return np.nan_to_num(sample.resampled(metric))
