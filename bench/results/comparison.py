"""Two rows, compared by the tests that suit their protocol."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.data.protocols import CORRECTED_T, MCNEMAR
from bench.errors import BenchError
from bench.results import significance
from bench.results.bootstrap import Interval, difference_interval, group_scores
from bench.results.rows import Row

ALPHA = 0.05


@dataclass(frozen=True)
class Comparison:
    """The difference in accuracy between two rows, the evidence for it, and the verdict in words."""

    names: tuple[str, str]
    protocol: str
    accuracies: tuple[float, float]
    difference: float
    interval: Interval
    tests: dict[str, significance.Test]
    """The protocol's tests, by name. The first decides the verdict."""
    posterior: significance.Posterior | None
    verdict: str


def run_test(name: str, one: Row, other: Row) -> significance.Test:
    """Runs the named significance test on two rows that share their folds."""
    if name == MCNEMAR:  # by group, since a patient's images are not independent
        differences = (group_scores(one)[0] - group_scores(other)[0]) * len(one.runs) * len(other.runs)
        return significance.sign_flip_test(np.rint(differences).astype(int))
    test = significance.corrected_t_test if name == CORRECTED_T else significance.five_by_two_test
    # Folds that all differ by the same amount have no t, so the images decide.
    return test(_fold_differences(one, other)) or significance.Test(None, run_test(MCNEMAR, one, other).p)


def adjusted_p(pairs: Sequence[tuple[Row, Row]]) -> list[float]:
    """Returns the deciding test's p-value for each pair, Holm-adjusted over all the pairs."""
    p_values = []
    for one, other in pairs:
        name = one.protocol.tests[0]
        test = run_test(name, one, other)
        p_values.append(1.0 if _leans_the_other_way(name, test, one, other) else test.p)
    return significance.holm(p_values)


def _fold_differences(one: Row, other: Row) -> np.ndarray:
    """Returns each fold's difference in accuracy, weighted by its images where patients make the folds unequal.

    Their mean is then the difference over all images, which is the figure that the rows are ranked by.
    """
    differences = one.fold_scores() - other.fold_scores()
    sizes = np.array([len(fold.labels) for fold in one.runs[0].folds])
    if np.ptp(sizes) <= 1:
        return differences
    overall = np.average(differences, weights=sizes)
    return overall + (differences - overall) * sizes / sizes.mean()


def _leans_the_other_way(name: str, test: significance.Test, one: Row, other: Row) -> bool:
    """Tells whether a significant t favours the less accurate row. 5×2cv's can: its numerator is one fold alone."""
    if name == MCNEMAR or test.statistic is None:
        return False
    return test.p < ALPHA and test.statistic * (one.accuracy - other.accuracy) <= 0


def compare_rows(one: Row, other: Row) -> Comparison:
    """Compares two rows by their protocol's tests. Raises BenchError if their folds differ."""
    if one.split != other.split:
        first, second = (
            f"{r.name} ({r.spec.data.name} in {r.groups:,} groups, {r.spec.protocol}, split seed {r.spec.split_seed})"
            for r in (one, other)
        )
        raise BenchError(
            f"{first} and {second} have different folds, so no paired test applies. "
            "Run both with the same --data, --patient, --protocol and --split-seed."
        )
    interval = difference_interval(one, other)
    tests = {name: run_test(name, one, other) for name in one.protocol.tests}
    posterior = None
    if CORRECTED_T in tests:
        posterior = significance.correlated_posterior(_fold_differences(one, other))
    names, accuracies = (one.name, other.name), (one.accuracy, other.accuracy)
    difference, verdict = one.accuracy - other.accuracy, _verdict(one, other, interval, tests)
    return Comparison(names, one.spec.protocol, accuracies, difference, interval, tests, posterior, verdict)


def p_text(p: float) -> str:
    """Returns a p-value to three decimals, or "< 0.001" if it is smaller."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _verdict(one: Row, other: Row, interval: Interval, tests: dict[str, significance.Test]) -> str:
    if tests:
        name, test = next(iter(tests.items()))
        if _leans_the_other_way(name, test, one, other):
            return f"{one.name} and {other.name} are not distinguished (the {name} and the accuracies disagree)."
        name = f"{MCNEMAR}, as the folds do not vary" if test.statistic is None else name
        apart = test.p < ALPHA
        evidence = f"{name}, p {p_text(test.p)}" if test.p < 0.001 else f"{name}, p = {p_text(test.p)}"
    else:
        apart = interval.low > 0 or interval.high < 0
        evidence = f"the 95% interval {'excludes' if apart else 'includes'} zero; this protocol has no test"
    if not apart:
        return f"{one.name} and {other.name} are not distinguished ({evidence})."
    worse, better = sorted((one, other), key=lambda row: row.accuracy)
    points = 100 * (better.accuracy - worse.accuracy)
    return f"{better.name} is more accurate than {worse.name}, by {points:.1f} points ({evidence})."
