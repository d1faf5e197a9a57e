import baycomp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.evaluate import paired_ttest_5x2cv
from scipy import stats
from sklearn.dummy import DummyClassifier
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from bench.results import significance as ours
from helpers import ROOT

seeds = st.integers(0, 10_000)


def scores(seed, size=10):
    return np.random.default_rng(seed).uniform(0.6, 0.9, (2, size))


@pytest.mark.parametrize(("t", "p"), [(3.530, 0.017), (2.896, 0.034), (-0.204, 0.846), (1.388, 0.224)])
def test_sivaris_table_7(t, p):
    assert round(ours.t_to_p(t, 5), 3) == p


@given(seeds)
def test_five_by_two_is_mlxtends(seed):
    one, other = scores(seed)
    dealt = iter(np.stack([one, other], axis=1).ravel())
    features, labels = np.zeros((8, 1)), np.arange(8) % 2
    theirs = paired_ttest_5x2cv(DummyClassifier(), DummyClassifier(), features, labels, scoring=lambda *_: next(dealt))
    assert ours.five_by_two_test(one - other) == pytest.approx(theirs)


@given(seeds, st.integers(2, 10))
def test_the_corrected_test_and_the_posterior_are_baycomps(seed, folds):
    one, other = scores(seed, folds)
    assert ours.correlated_posterior(one - other) == pytest.approx(baycomp.two_on_single(other, one, rope=0.01)[::1])
    # Without a region of equivalence, the posterior's smaller side is the corrected test's one-sided p.
    assert ours.corrected_t_test(one - other).p == pytest.approx(2 * min(baycomp.two_on_single(one, other)))


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_sign_test_is_statsmodels_exact_mcnemar(wins, losses):
    differences = np.repeat([1, -1, 0], [wins, losses, 9])
    assert ours.sign_flip_test(differences).p == pytest.approx(mcnemar([[9, wins], [losses, 0]], exact=True).pvalue)


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=10))
def test_with_patients_of_several_images_it_is_scipys_exact_permutation_test(differences):
    theirs = stats.permutation_test([differences], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert ours.sign_flip_test(np.array(differences)).p == pytest.approx(theirs.pvalue)


@settings(max_examples=10)  # the oracle collects garbage at each call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_is_statsmodels(p_values):
    assert ours.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@given(seeds)
def test_the_pooled_test_is_students(seed):
    assert ours.pooled_t_test(*scores(seed, 40)) == pytest.approx(tuple(stats.ttest_ind(*scores(seed, 40))))


@pytest.mark.filterwarnings("error")
def test_equal_rows_and_zero_variance():
    equal, constant = np.zeros(10), np.full(10, 0.9) - 0.85
    for test in (ours.corrected_t_test, ours.five_by_two_test, lambda values: ours.pooled_t_test(values, equal)):
        assert test(equal) is test(constant) is None
    assert ours.sign_flip_test(equal.astype(int)).p == 1
    assert ours.correlated_posterior(equal) == (0, 1, 0)
    assert ours.correlated_posterior(constant) == (0, 0, 1)


def false_positive_rates(experiments=2000, images=600, folds=10, features=20):
    """Two nearest-mean classifiers, each on its own equally informative features: neither is better."""
    random, alarms = np.random.default_rng(0), []
    labels, fold = np.arange(images) % 2, np.arange(images) // 2 % folds
    tested = fold == np.arange(folds)[:, None]
    members = [
        (~tested & (labels == label)) / (~tested & (labels == label)).sum(axis=1, keepdims=True) for label in (0, 1)
    ]
    for _ in range(experiments):
        points = random.normal(size=(2, images, features)) + 0.1 * labels[:, None]
        to_first, to_second = (((points - (part @ points)[:, fold]) ** 2).sum(axis=2) for part in members)
        one, other = ((to_second < to_first) == labels) @ tested.T.astype(float) / tested.sum(axis=1)
        alarms.append([ours.corrected_t_test(one - other).p < 0.05, stats.ttest_rel(one, other).pvalue < 0.05])
    return np.mean(alarms, axis=0)


def test_the_default_test_keeps_its_level_where_the_plain_one_does_not():
    corrected, plain = false_positive_rates()
    assert corrected <= 0.05 < plain
    documented = (ROOT / "docs/statistics.md").read_text()
    assert all(f"| {rate:.1%} |" in documented for rate in (corrected, plain)), (corrected, plain)
