import baycomp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.evaluate import paired_ttest_5x2cv
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score
from statsmodels.stats import proportion
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.nonparametric import rank_compare_2indep

from bench.results import significance as ours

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
    assert ours.correlated_posterior(one - other) == pytest.approx(baycomp.two_on_single(other, one, rope=0.01))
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


def test_delongs_test_is_that_of_his_papers_formula_written_out():
    random = np.random.default_rng(0)
    positive = np.arange(50) < 20
    one, other = (np.round(random.normal(size=50) + shift * positive, 1) for shift in (1.5, 0.5))
    wins = [np.sign(scores[positive, None] - scores[~positive]) / 2 + 0.5 for scores in (one, other)]
    covariance = np.cov([w.mean(axis=1) for w in wins]) / 20 + np.cov([w.mean(axis=0) for w in wins]) / 30
    estimate = ours.delong_estimate(positive, one, other)
    assert estimate.difference == pytest.approx(roc_auc_score(positive, one) - roc_auc_score(positive, other))
    assert estimate.error**2 == pytest.approx([1, -1] @ covariance @ [1, -1])


@given(seeds)
def test_delongs_error_of_one_auc_is_statsmodels_brunner_munzel(seed):
    scores = np.round(np.random.default_rng(seed).normal(size=40), 1)
    theirs = rank_compare_2indep(scores[:15], scores[15:], use_t=False)
    estimate = ours.delong_estimate(np.arange(40) < 15, scores, np.zeros(40))
    assert (estimate.difference + 0.5, estimate.test.p) == pytest.approx((theirs.prob1, theirs.pvalue))


@given(st.integers(0, 60), st.integers(0, 60))
def test_a_claim_is_met_by_statsmodels_agresti_caffo(one, other):
    estimate = ours.unpaired_estimate(one / 60, other / 60, 60)
    theirs = proportion.confint_proportions_2indep(one, 60, other, 60, method="agresti-caffo")
    assert estimate.interval == pytest.approx(theirs)


@given(st.floats(-1, 1), st.floats(0.01, 1), st.integers(1, 99), st.floats(0, 0.1))
def test_an_interval_excludes_zero_exactly_when_its_test_rejects(difference, error, freedom, correction):
    estimate = ours.Estimate(difference, error, freedom, correction)
    assert (estimate.test.p < 0.05) == (estimate.interval.low > 0 or estimate.interval.high < 0)


@given(seeds, st.integers(3, 10))
def test_without_its_floor_the_deciding_test_is_nadeau_and_bengios(seed, folds):
    differences = np.subtract(*scores(seed, folds))
    estimate = ours.corrected_estimate(differences.mean(), differences.var(ddof=1), 0, folds, folds, groups=99)
    assert estimate.test == pytest.approx(ours.corrected_t_test(differences))


def test_a_method_that_is_the_papers_own_is_seldom_called_lower_or_higher():
    measured, published = np.random.default_rng(0).binomial(597, 0.85, (2, 2000)) / 597
    p_values = [ours.unpaired_estimate(*pair, 597).test.p for pair in zip(measured, published, strict=True)]
    assert np.mean(np.array(p_values) < 0.05) < 0.06
