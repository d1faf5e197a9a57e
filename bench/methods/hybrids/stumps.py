"""AdaBoost over stumps that sorts each feature once, where scikit-learn sorts them all again in every round.

The sorted features only name a round's best one. scikit-learn still fits the stump and does the boosting, so the
classifier is the one that it would have made alone.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone

_CACHED_SUMS = 80_000
_SAME_VALUE = np.float32(1e-7)
"""scikit-learn cuts nowhere between values this close."""
_SAME_GAIN = 1e-9
"""Far above the rounding of a gain."""


class SortedBlock:
    """Some features' rows from the largest value down, as far as any of them can be cut."""

    def __init__(self, features: np.ndarray, depth: int) -> None:
        order = np.argsort(-features, axis=0)[: depth + 1]
        values = np.take_along_axis(features, order, axis=0)
        self.rows = np.ascontiguousarray(order[:-1], np.min_scalar_type(len(features)))
        self.can_cut = np.ascontiguousarray(values[:-1] > values[1:] + _SAME_VALUE)

    def gains(self, terms: np.ndarray) -> np.ndarray:
        """Returns each feature's largest fall in Gini impurity."""
        width = self.rows.shape[1]
        sums, best = np.zeros((len(terms), width)), np.zeros(width)
        surplus, weight = sums[:-1], sums[-1]
        for rows, can_cut in zip(self.rows, self.can_cut, strict=True):
            sums += terms.take(rows, axis=1, mode="clip")  # the mode that checks no bounds
            gain = np.einsum("cf,cf->f", surplus, surplus) * can_cut / (weight * (1 - weight) + 1e-12)
            np.maximum(best, gain, out=best)
        return best


class SortedFeatures:
    """All the features, sorted once, in blocks that fit the processor's cache."""

    def __init__(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.membership = labels == np.unique(labels)[:, None]
        depths = (features > features.min(axis=0)).sum(axis=0)
        self.columns = np.argsort(depths)  # after a ReLU half the values are zero, and a block stops above them
        blocks = np.array_split(self.columns, 1 + len(depths) * (len(self.membership) + 1) // _CACHED_SUMS)
        self.blocks = [SortedBlock(features[:, block], depths[block].max()) for block in blocks]

    def best(self, weights: np.ndarray) -> int | None:
        """Returns the feature with the best cut under these row weights, or None if several tie."""
        weights = weights / weights.sum()
        # Summed over one side of a cut: each class's weight beyond its overall share, and that side's weight.
        terms = np.vstack([weights * (self.membership - (self.membership @ weights)[:, None]), weights])
        gains = np.concatenate([block.gains(terms) for block in self.blocks])
        best = self.columns[gains >= gains.max() - _SAME_GAIN]
        return int(best[0]) if len(best) == 1 else None


class _GuidedStump(ClassifierMixin, BaseEstimator):
    def __init__(self, tree: Any, guide: SortedFeatures, random_state: int | None = None) -> None:
        self.tree, self.guide, self.random_state = tree, guide, random_state

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.tree), self.guide)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Hides the tree's own seed, since AdaBoost draws one for each that it finds."""
        return super().get_params(deep=False)

    def fit(self, features: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray) -> Self:
        shown = features  # a tie is left to scikit-learn's seed, which needs every feature
        if (column := self.guide.best(sample_weight)) is not None:
            rows = np.arange(len(features), dtype=np.int32)
            shown = sparse.csc_array((features[:, column], (rows, np.full_like(rows, column))), features.shape)
        self.classes_ = self.tree.set_params(random_state=self.random_state).fit(shown, labels, sample_weight).classes_
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.tree.predict(features, check_input=False)


def boost(classifier: Any, features: np.ndarray, labels: np.ndarray) -> None:
    """Fits an AdaBoostClassifier whose trees are stumps that may cut any feature."""
    tree, features = classifier.estimator, np.asarray(features, np.float32)
    classifier.estimator = _GuidedStump(tree, SortedFeatures(features, labels))
    classifier.fit(features, labels)
    classifier.estimator = classifier.estimator_ = tree
    classifier.estimators_ = [stump.tree for stump in classifier.estimators_]
