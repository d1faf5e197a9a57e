"""A fitted linear head. It is only its weights, so a saved model predicts without importing scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bench.results.temperature import softened


@dataclass(frozen=True)
class Linear:
    """A linear classifier that gives no probabilities."""

    weights: np.ndarray
    """A row for each class, or one row for the second of two classes. The last column holds the intercepts."""

    @classmethod
    def of(cls, classifier: Any) -> Self:
        """Returns the classifier with the weights of this fitted one of scikit-learn's."""
        return cls(np.ascontiguousarray(np.column_stack([classifier.coef_, classifier.intercept_])))

    def decision_function(self, features: np.ndarray) -> np.ndarray:
        """Returns each class's score, or with two classes the second one's alone."""
        scores = features @ self.weights[:, :-1].T + self.weights[:, -1]
        return scores[:, 0] if len(self.weights) == 1 else scores


class Softmax(Linear):
    """A linear classifier whose scores are logits."""

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        """Returns each class's probability."""
        logits = self.decision_function(features)
        if logits.ndim == 1:
            logits = np.stack([np.zeros_like(logits), logits], axis=1)
        return softened(logits, 1.0)
