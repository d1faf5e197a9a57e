import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from bench.engine.fastpaths import ALL
from bench.methods.hybrids import stumps
from bench.methods.lookup import create_method, find_method
from bench.runner.plan import usual_space

PAPER = {"n_estimators": 12, "learning_rate": 1.0, "max_depth": 1, "max_features": 1.0}


def adaboost(**changes):
    info = find_method("densenet201_ab")
    return create_method(info).configure(usual_space(info, "paper").defaults | PAPER | changes)


def rectified(seed, rows, classes, decimals):
    """Features as a ReLU leaves them, with a constant one, and rounded so that values tie."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    features = random.normal(random.normal(size=40), 1, (rows, 40)) + random.normal(0, 0.4, (classes, 40))[labels]
    features[:, 7] = 3
    return features.clip(0).round(decimals).astype(np.float32), labels


@given(st.integers(0, 999), st.sampled_from([12, 60, 300]), st.integers(2, 5), st.sampled_from([0, 2]), st.booleans())
def test_boosted_stumps_are_scikit_learns_own_even_where_features_tie(seed, rows, classes, decimals, twice):
    features, labels = rectified(seed, rows, classes, decimals)
    features = np.hstack([features, features[:, :20]]) if twice else features
    theirs = clone(ours := adaboost().build(seed)).fit(features, labels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stumps, "_CACHED_SUMS", 70)  # several blocks
        adaboost().fit(ours, features, labels, ALL)
    assert [tree.tree_.feature[0] for tree in ours] == [tree.tree_.feature[0] for tree in theirs]
    assert np.array_equal(ours.predict_proba(features), theirs.predict_proba(features))
    assert {type(tree) for tree in (ours.estimator, ours.estimator_, *ours)} == {type(theirs.estimator)}


def test_the_best_feature_is_named_unless_another_is_as_good():
    features, labels = rectified(0, 60, 2, 2)
    features[:, 11], weights = labels, np.ones(60)
    assert stumps.SortedFeatures(features, labels).best(weights) == 11
    features[:, 12] = 1 - labels
    assert stumps.SortedFeatures(features, labels).best(weights) is None


@pytest.mark.parametrize("change", [{"max_depth": 2}, {"max_features": 0.5}])
def test_other_trees_are_left_to_scikit_learn(change):
    features, labels = rectified(0, 60, 3, 2)
    ours = adaboost(**change).build(0)
    theirs = clone(ours).fit(features, labels)
    adaboost(**change).fit(ours, features, labels, ALL)
    assert np.array_equal(ours.predict_proba(features), theirs.predict_proba(features))
