"""Two rows, compared. One test decides, wherever the pair is shown; others stand beside it, for citing."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bench.data.protocols import CORRECTED_T, MCNEMAR
from bench.errors import BenchError
from bench.results import significance
from bench.results.intervals import Interval, Sample
from bench.results.metrics import METRICS, Metric, Predictions
from bench.results.number_phrases import p_text, score_text
from bench.results.rows import Row
from bench.results.significance import Estimate, Test
from bench.results.temperature import fit_temperature, logits_of, softened

if TYPE_CHECKING:
    import pandas as pd

ALPHA = 0.05
FLOORED_T = "corrected t-test with a variance floor"
PAIRED = "paired bootstrap t-test"
DELONG = "DeLong's test"
_ACCURACY, _BRIER = METRICS["accuracy"], METRICS["brier"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """The difference between two rows in one metric, the evidence for it, and the verdict in words."""

    names: tuple[str, str]
    protocol: str
    metric: str
    scores: tuple[float, float]
    accuracies: tuple[float, float]
    difference: float
    interval: Interval
    """That of the deciding test: it excludes zero exactly when the rows are distinguished."""
    tests: dict[str, Test]
    """By name. The first decides the verdict. None is adjusted for other comparisons."""
    posterior: significance.Posterior | None
    verdict: str

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each test, the deciding one first."""
        import pandas as pd

        return pd.DataFrame([{"test": name, **test._asdict()} for name, test in self.tests.items()])


def deciding_test(row: Row, metric: Metric) -> str:
    """Returns the name of the test that decides between rows on this row's folds."""
    if len(row.runs[0].folds) > 1:
        return FLOORED_T
    return DELONG if metric.name == "macro_auc" and _suits_delong(row.sample) else PAIRED


def estimate_difference(one: Row, other: Row, metric: Metric) -> Estimate:
    """Returns `one`'s metric minus `other`'s, as the deciding test sees it. The rows must share their folds."""
    return _estimate(one.sample, other.sample, metric, one.protocol.parts)


def _estimate(one: Sample, other: Sample, metric: Metric, parts: int) -> Estimate:
    difference = float(one.value(metric.of) - other.value(metric.of))
    between_groups = float(np.nanvar(one.resampled(metric) - other.resampled(metric), ddof=1))
    folds, groups = int(one.folds.max()) + 1, int(one.members.max()) + 1
    between_groups = max(between_groups, difference**2 / groups)  # a few groups that all agree prove little
    if folds > 1:
        # By the jackknife, as a fold may be too small to have an AUC of its own. For a mean, it is the folds' variance.
        left = one.without_each_fold(metric) - other.without_each_fold(metric)
        between_folds = float(np.nan_to_num((folds - 1) ** 2 * left.var(ddof=1)))
        return significance.corrected_estimate(difference, between_folds, between_groups, folds, max(parts, 2), groups)
    estimate = Estimate(difference, np.sqrt(between_groups), max(groups - 1, 1))
    if metric.name == "macro_auc" and _suits_delong(one):
        estimate = _delong(one, other)
    elif not metric.needs_probabilities:
        estimate = estimate._replace(correction=1 / len(one.groups))
    between_seeds = sum(_variance_over_seeds(sample, metric) for sample in (one, other))
    return estimate._replace(difference=difference, error=float(np.sqrt(estimate.error**2 + between_seeds)))


def _variance_over_seeds(sample: Sample, metric: Metric) -> float:
    """Returns the variance that the luck of training adds to a mean over seeds. One seed cannot show any."""
    values = [metric.of(seed) for seed in sample.seeds]
    return float(np.var(values, ddof=1)) / len(values) if len(values) > 1 else 0.0


def _suits_delong(sample: Sample) -> bool:
    """Tells whether there are two classes, each of several images, and no group has two images."""
    first = sample.seeds[0]
    return first.n_classes == 2 and first.support.min() > 1 and len(set(sample.groups)) == len(sample.groups)


def _delong(one: Sample, other: Sample) -> Estimate:
    scores = [each.value(lambda seed: np.asarray(seed.probabilities)[:, 1]) for each in (one, other)]
    return significance.delong_estimate(one.seeds[0].labels == 1, *scores)


def published_test(name: str, one: Row, other: Row, metric: Metric = _ACCURACY) -> Test | None:
    """Runs one of a protocol's published tests. Returns None if it does not apply, or has no variance to go by."""
    if name == MCNEMAR:  # by group, since a patient's images are not independent
        if metric is not _ACCURACY:
            return None
        right = [row.sample.value(lambda seed: seed.labels == seed.predicted) for row in (one, other)]
        differences = np.bincount(one.sample.members, right[0] - right[1]) * len(one.runs) * len(other.runs)
        return significance.sign_flip_test(np.rint(differences).astype(int))
    differences = _fold_differences(one, other, metric)
    test = significance.corrected_t_test if name == CORRECTED_T else significance.five_by_two_test
    return None if np.isnan(differences).any() else test(differences)


def _fold_differences(one: Row, other: Row, metric: Metric) -> np.ndarray:
    """Returns each fold's difference, weighted by its images where patients make the folds unequal."""
    differences = one.fold_scores(metric.name) - other.fold_scores(metric.name)
    sizes = np.bincount(one.sample.folds)
    if np.ptp(sizes) <= 1:
        return differences
    overall = np.average(differences, weights=sizes)
    return overall + (differences - overall) * sizes / sizes.mean()


def _calibrated(sample: Sample) -> Sample:
    """Returns the sample with each seed at its best temperature, so that underconfidence is not held against it."""

    def scaled(seed: Predictions) -> Predictions:
        assert seed.probabilities is not None
        logits = logits_of(seed.probabilities, probabilities=True)
        return replace(seed, probabilities=softened(logits, fit_temperature(logits, seed.labels)))

    return replace(sample, seeds=list(map(scaled, sample.seeds)))


def compare_rows(one: Row, other: Row, metric: Metric) -> Comparison:
    """Compares two rows by this metric. Raises BenchError if their folds differ, or if either lacks it."""
    if one.split != other.split:
        raise BenchError(
            f"{_with_its_folds(one)} and {_with_its_folds(other)} have different folds, so no paired test applies. "
            "Run both with the same --data, --patient, --protocol and --split-seed."
        )
    estimate, deciding = _checked_estimate(one, other, metric), deciding_test(one, metric)
    tests = {deciding: estimate.test}
    tests |= {name: test for name in one.protocol.tests if (test := published_test(name, one, other, metric))}
    if one.metric("brier") is not None and other.metric("brier") is not None:
        if deciding == PAIRED and _suits_delong(one.sample):
            tests[f"{DELONG} of the AUCs"] = _delong(one.sample, other.sample).test
        if metric is not _BRIER:
            calibrated = _calibrated(one.sample), _calibrated(other.sample)
            by_brier = _estimate(*calibrated, _BRIER, one.protocol.parts)
            tests["the first test, on calibrated Brier scores"] = by_brier.test
    has_posterior = CORRECTED_T in one.protocol.tests and metric is _ACCURACY
    return Comparison(
        names=(one.name, other.name),
        protocol=one.spec.protocol,
        metric=metric.name,
        scores=(one.metric(metric.name) or 0.0, other.metric(metric.name) or 0.0),
        accuracies=(one.accuracy, other.accuracy),
        difference=estimate.difference,
        interval=estimate.interval,
        tests=tests,
        posterior=significance.correlated_posterior(_fold_differences(one, other, metric)) if has_posterior else None,
        verdict=_verdict(one, other, metric, estimate, deciding),
    )


def _checked_estimate(one: Row, other: Row, metric: Metric) -> Estimate:
    for row in (one, other):
        if row.metric(metric.name) is None:
            raise BenchError(f"{row.name} has no {metric.title}: {why_undefined(metric)}. Give another --metric.")
    return estimate_difference(one, other, metric)


def why_undefined(metric: Metric) -> str:
    """Returns what a metric needs that a row may lack."""
    if metric.needs_probabilities:
        return "it needs probabilities, and test images of two classes"
    return "it needs classes in order, by numbers in their names or by `grades` in a dataset card"


def _with_its_folds(row: Row) -> str:
    spec = row.spec
    return f"{row.name} ({spec.data.name} in {row.groups:,} groups, {spec.protocol}, split seed {spec.split_seed})"


def _verdict(one: Row, other: Row, metric: Metric, estimate: Estimate, test: str) -> str:
    p = estimate.test.p
    evidence = f"{test}, p {p_text(p)}" if p < 0.001 else f"{test}, p = {p_text(p)}"
    if p >= ALPHA:
        return f"{one.name} and {other.name} are not distinguished in {metric.title} ({evidence})."
    better, worse = (one, other) if metric.sign * estimate.difference > 0 else (other, one)
    how = "is more accurate than" if metric is _ACCURACY else f"has a better {metric.title} than"
    gap = score_text(abs(estimate.difference), metric) + (" points" if metric.is_share else "")
    return f"{better.name} {how} {worse.name}, by {gap} ({evidence})."
