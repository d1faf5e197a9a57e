"""Significance tests, all two-sided, on paired differences in score. Without variance, a t-test gives None."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from bench.results.intervals import Interval

_ZERO = 1e-9
"""Scores are stored to ten decimals, so smaller differences are rounding."""


class Test(NamedTuple):
    """The outcome of a significance test: its statistic, if it has one, and its p-value."""

    statistic: float | None
    p: float


class Estimate(NamedTuple):
    """A difference with its standard error, from which both its test and its interval follow, so that they agree."""

    difference: float
    error: float
    freedom: float = np.inf
    correction: float = 0.0
    """For continuity: how much of the difference is put down to its moving in steps."""

    @property
    def test(self) -> Test:
        """The test of whether the difference is zero."""
        beyond = max(abs(self.difference) - self.correction, 0)
        if self.error < _ZERO:
            return Test(None, float(beyond < _ZERO))
        t = float(np.copysign(beyond / self.error, self.difference))
        return Test(t, t_to_p(t, self.freedom))

    @property
    def interval(self) -> Interval:
        """The differences that the test would not reject at the 5% level."""
        reach = float(stdtrit(self.freedom, 0.975)) * self.error + self.correction
        return Interval(self.difference - reach, self.difference + reach)


class Posterior(NamedTuple):
    """The probabilities that the first row is worse than, equivalent to, or better than the second."""

    worse: float
    within: float
    better: float


def t_to_p(t: float, freedom: float) -> float:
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


def corrected_estimate(
    difference: float, between_folds: float, between_groups: float, folds: int, parts: int, groups: int
) -> Estimate:
    """Returns a cross-validated difference with Nadeau and Bengio's correction, and a floor under its variance.

    `between_folds` is the variance of one fold's difference, and `between_groups` that of the whole difference over
    resampled groups. Each of the `folds` tests one of `parts` equal parts. docs/statistics.md has the simulation from
    which the degrees of freedom were chosen.
    """
    floor = parts * between_groups
    variance = max(between_folds, floor)
    # The floor is well known. Only what exceeds it is estimated from the few folds, and costs degrees of freedom.
    excess = 1 - floor / variance if variance else 0.0
    freedom = min((folds - 1) / max(excess, 0.01) ** 4, max(groups - 1, 1))
    if folds == 2:  # two folds may agree by luck, however unstable the training
        freedom = min(freedom, 4)
    return Estimate(difference, float(np.sqrt(variance * (1 / folds + 1 / (parts - 1)))), freedom)


def delong_estimate(positive: np.ndarray, one: np.ndarray, other: np.ndarray) -> Estimate:
    """Returns the difference between two AUCs on the same independent images, by DeLong et al. (1988)."""

    def placements(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
        ordered = np.sort(among)
        return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(among))

    sides = [
        placements(one[side], one[~side]) - placements(other[side], other[~side]) for side in (positive, ~positive)
    ]
    return Estimate(float(sides[0].mean()), float(np.sqrt(sum(side.var(ddof=1) / len(side) for side in sides))))


def unpaired_estimate(one: float, other: float, images: int) -> Estimate:
    """Returns the difference between two accuracies on separate samples of this size, by Agresti and Caffo (2000)."""
    shares = (np.array([one, other]) * images + 1) / (images + 2)
    return Estimate(float(shares[0] - shares[1]), float(np.sqrt((shares * (1 - shares)).sum() / (images + 2))))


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
