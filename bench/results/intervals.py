"""Test predictions as a sample of groups, and the 95% intervals that follow. A group is a patient, or else an image."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bench.results.metrics import Metric, Predictions

RESAMPLES = 2000
Z_95 = 1.959963984540054
_MOST_WEIGHTS_AT_ONCE = 1 << 22
Statistic = Callable[[Predictions], np.ndarray]


class Interval(NamedTuple):
    """The two ends of a 95% interval."""

    low: float
    high: float


@dataclass(frozen=True)
class Sample:
    """The test predictions of one or more seeds, on the same images in the same order."""

    seeds: list[Predictions]
    images: np.ndarray
    """Each prediction's image, by its id. A protocol may test an image several times."""
    groups: np.ndarray
    folds: np.ndarray
    _resampled: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def take(self, chosen: np.ndarray) -> "Sample":
        """Returns the chosen predictions of every seed."""
        seeds = [seed.take(chosen) for seed in self.seeds]
        return Sample(seeds, self.images[chosen], self.groups[chosen], self.folds[chosen])

    @cached_property
    def members(self) -> np.ndarray:
        """Each prediction's group, numbered from zero."""
        return np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def shares(self) -> np.ndarray:
        """The part of its image that each prediction stands for, so that an image counts once."""
        _, image, times = np.unique(self.images, return_inverse=True, return_counts=True)
        return 1 / times[image]

    def value(self, statistic: Statistic) -> np.ndarray:
        """Returns a statistic's mean over the seeds."""
        return np.mean([statistic(seed) for seed in self.seeds], axis=0)

    def bootstrap(self, statistic: Statistic) -> np.ndarray:
        """Returns the statistic in each resample of the groups. Samples of the same groups meet the same resamples."""
        return self._weighted(statistic, _draw_counts(int(self.members.max()) + 1), self.members)

    def resampled(self, metric: Metric) -> np.ndarray:
        """Returns a metric's `bootstrap`, which is kept."""
        if metric.name not in self._resampled:
            self._resampled[metric.name] = self.bootstrap(metric.of)
        return self._resampled[metric.name]

    def without_each_fold(self, metric: Metric) -> np.ndarray:
        """Returns the metric with each fold left out in turn."""
        return self._weighted(metric.of, ~np.eye(int(self.folds.max()) + 1, dtype=bool), self.folds)

    def interval(self, metric: Metric) -> Interval:
        """Returns a metric's percentile bootstrap interval."""
        return percentile_interval(self.resampled(metric))

    def _weighted(self, statistic: Statistic, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Returns the statistic under each line of weights. `columns` gives each prediction's place in a line."""
        values = []
        for lines in np.array_split(weights, 1 + len(weights) * len(columns) // _MOST_WEIGHTS_AT_ONCE):
            spread = lines[:, columns].astype(float)
            mean = np.mean([statistic(replace(seed, weights=spread)) for seed in self.seeds], axis=0)
            values.append(mean if mean.ndim else np.full(len(lines), mean))  # it may be undefined for all
        return np.concatenate(values)


def percentile_interval(values: np.ndarray) -> Interval:
    """Returns the middle 95% of the resamples in which a figure is defined."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # it may be defined in none
        return Interval(*np.nanquantile(values, [0.025, 0.975]).round(10).tolist())


def share_with_interval(hits: np.ndarray, counts: np.ndarray) -> tuple[float, Interval]:
    """Returns the share of hits, and its Wilson interval. Each group has an entry in both arrays.

    The interval is that of the number of independent images that would vary as much as these groups do (Kish's
    effective sample size). For images that are each their own group, that is their number.
    """
    total = float(counts.sum())
    if not total:
        return np.nan, Interval(np.nan, np.nan)
    share = float(hits.sum()) / total
    variance = float(((hits - share * counts) ** 2).sum()) / total**2
    size = min(total, share * (1 - share) / variance if variance > 1e-15 else np.count_nonzero(counts))
    centre = (share * size + Z_95**2 / 2) / (size + Z_95**2)
    reach = Z_95 * np.sqrt(max(share * (1 - share), 0) * size + Z_95**2 / 4) / (size + Z_95**2)
    return share, Interval(*np.clip([centre - reach, centre + reach], 0, 1).round(10).tolist())


@functools.lru_cache(maxsize=8)
def _draw_counts(groups: int) -> np.ndarray:
    """Returns how often each group is drawn in each resample. NumPy has frozen this generator's stream."""
    random = np.random.RandomState(0)
    draws = (np.bincount(random.randint(groups, size=groups), minlength=groups) for _ in range(RESAMPLES))
    return np.stack([counts.astype(np.uint8) for counts in draws])
