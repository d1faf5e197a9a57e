"""Significance tests, all two-sided, on paired differences in score. Without variance, a t-test gives None."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

_ZERO = 1e-9
"""Scores are stored to ten decimals, so smaller differences are rounding."""


class Test(NamedTuple):
    """The outcome of a significance test: its statistic, if it has one, and its p-value."""

    statistic: float | None
    p: float


class Posterior(NamedTuple):
    """The probabilities that the first row is worse than, equivalent to, or better than the second."""

    worse: float
    within: float
    better: float


def t_to_p(t: float, freedom: int) -> float:
    """Returns the two-sided p-value of Student's t with these degrees of freedom."""
    return float(2 * stdtr(freedom, -abs(t)))


def sign_flip_test(differences: np.ndarray) -> Test:
    """Runs the exact permutation test of a sum of whole numbers, each of which might have had either sign.

    On each image's difference in correctness, this is McNemar's test. The statistic is the smaller side's sum.
    """
    if not differences.any():
        return Test(0, 1.0)
    differences = differences // np.gcd.reduce(differences)
    total = int(np.abs(differences).sum())
    fewer = (total - abs(int(differences.sum()))) // 2
    # The distribution of one side's sum, from its Fourier transform, which is a product over the differences.
    angles = -2j * np.pi * np.fft.rfftfreq(total + 1)
    transform = np.ones_like(angles)
    for size, count in zip(*np.unique(np.abs(differences), return_counts=True), strict=True):
        transform *= ((1 + np.exp(angles * size)) / 2) ** count
    tail = np.fft.irfft(transform, total + 1)[: fewer + 1].sum()
    return Test(fewer, float(np.clip(2 * tail, 0, 1).round(12)))


def corrected_t_test(differences: np.ndarray) -> Test | None:
    """Runs Nadeau and Bengio's (2003) t-test, for one k-fold cross-validation, whose training sets overlap."""
    return _t_test(differences.mean(), _corrected_error(differences), len(differences) - 1)


def five_by_two_test(differences: np.ndarray) -> Test | None:
    """Runs Dietterich's (1998) 5×2cv t-test, on ten differences in the order of the repeats."""
    repeats = differences.reshape(5, 2)
    return _t_test(repeats[0, 0], np.sqrt(repeats.var(axis=1, ddof=1).mean()), 5)


def correlated_posterior(differences: np.ndarray, rope: float = 0.01) -> Posterior:
    """Runs Corani and Benavoli's (2015) Bayesian correlated t-test, with a region of equivalence of ±`rope`."""
    mean, error = differences.mean(), _corrected_error(differences)
    if error < _ZERO:
        return Posterior(float(mean < -rope), float(abs(mean) <= rope), float(mean > rope))
    below, not_above = stdtr(len(differences) - 1, (np.array([-rope, rope]) - mean) / error).tolist()
    return Posterior(below, not_above - below, 1 - not_above)


def pooled_t_test(one: np.ndarray, other: np.ndarray) -> Test | None:
    """Runs Student's t-test on two equally long samples. Folds are not independent, so it overstates significance."""
    error = np.sqrt((one.var(ddof=1) + other.var(ddof=1)) / len(one))
    return _t_test(one.mean() - other.mean(), error, 2 * len(one) - 2)


def holm(p_values: Sequence[float]) -> list[float]:
    """Returns the p-values adjusted for multiple comparisons by Holm's (1979) method, in their given order."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def _corrected_error(differences: np.ndarray) -> float:
    k = len(differences)
    return float(np.sqrt(differences.var(ddof=1) * (1 / k + 1 / (k - 1))))


def _t_test(effect: float, error: float, freedom: int) -> Test | None:
    return None if error < _ZERO else Test(float(effect / error), t_to_p(effect / error, freedom))
