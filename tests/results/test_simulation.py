"""The simulation by which the deciding test was chosen. docs/statistics.md shows its table."""

import numpy as np

from bench.results.significance import Estimate, corrected_estimate, corrected_t_test
from helpers import ROOT

IMAGES, FEATURES, EXPERIMENTS = 240, 20, 1000
EQUAL = {
    "equal": {},
    "equal, unstable": {"instability": 0.15},
    "equal, strong and very unstable": {"signals": (0.8, 0.8), "instability": 0.6},
    "equal, ten images a patient": {"per_patient": 10},
}
UNEQUAL = {"13 points apart": {"signals": (0.345, 0.19)}, "23 points apart": {"signals": (0.52, 0.2)}}


def simulate(folds, signals=(0.25, 0.25), instability=0, per_patient=1):
    """Two nearest-mean classifiers, each on its own features. Returns their gap, and how often each test rejects."""
    random, patients = np.random.RandomState(0), np.arange(IMAGES) // per_patient
    labels, fold = patients % 2, patients // 2 % folds
    tested = fold == np.arange(folds)[:, None]
    members = [~tested & (labels == label) for label in (0, 1)]
    outcomes = []
    for _ in range(EXPERIMENTS):
        points = 0.5 * random.normal(size=(2, IMAGES, FEATURES)) + np.multiply.outer(signals, labels)[..., None]
        points += 0.75**0.5 * random.normal(size=(2, IMAGES // per_patient, FEATURES))[:, patients]
        luck = instability * random.exponential(size=(2, folds, 1)) * random.normal(size=(2, folds, FEATURES))
        means = [
            part @ points / part.sum(axis=1)[:, None] + sign * luck for part, sign in zip(members, (1, -1), strict=True)
        ]
        to_first, to_second = (((points - mean[:, fold]) ** 2).sum(axis=2) for mean in means)
        differences = np.subtract(*((to_second < to_first) == labels).astype(float))
        gap, by_fold = differences.mean(), tested @ differences / tested.sum(axis=1)
        between_groups = (np.bincount(patients, differences - gap) ** 2).sum() / IMAGES**2
        tests = (
            corrected_estimate(gap, by_fold.var(ddof=1), between_groups, folds, folds, patients.max() + 1).test,
            corrected_t_test(by_fold),
            Estimate(gap, differences.std(ddof=1) / IMAGES**0.5).test,
        )
        outcomes.append([gap, *(bool(test) and test.p < 0.05 for test in tests)])
    return np.mean(outcomes, axis=0)


def test_the_deciding_test_keeps_its_level_and_has_power():
    lines = []
    for name, options in (EQUAL | UNEQUAL).items():
        found = {folds: simulate(folds, **options) for folds in (2, 3, 10)}
        gap, deciding, published, on_images = found[3]
        if name in EQUAL:
            assert all(rates[1] <= 0.05 for rates in found.values()), (name, found)
        else:
            assert round(100 * gap) == int(name.split()[0]) and deciding > published
        rates = (found[2][1], deciding, found[10][1], published, on_images)
        lines.append(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |")
    assert deciding >= 0.9
    assert "\n".join(lines) in (ROOT / "docs/statistics.md").read_text(), "\n" + "\n".join(lines)
