"""Whether a picture's size or borders alone give its label away."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.data.images import Labelled
from bench.data.scan import Picture
from bench.data.splits import k_fold

_SHUFFLES = 999
_BORDER = 3
"""Pixels of a 64-pixel thumbnail."""


@dataclass(frozen=True)
class Shortcut:
    """How well one clue that should be irrelevant, such as an image's size, predicts the label."""

    clue: str
    balanced_accuracy: float
    chance: float
    p: float
    predicts: bool


def find_shortcuts(pictures: Sequence[Picture], data: Labelled) -> list[Shortcut]:
    """Tests whether size or borders predict the label. `data` holds the same pictures, in the same order."""
    sizes = np.array([(*picture.size, picture.size[0] / picture.size[1]) for picture in pictures])
    thumbnails = np.stack([picture.thumbnail for picture in pictures])
    edges = [np.rot90(thumbnails, turns, axes=(1, 2))[:, :_BORDER] for turns in range(4)]
    borders = np.stack([summary(edge, axis=(1, 2)) for edge in edges for summary in (np.mean, np.std, np.max)], axis=1)
    return [_test("size", sizes, data), _test("borders", borders, data)]


def _test(clue: str, features: np.ndarray, data: Labelled) -> Shortcut:
    """Cross-validates a random forest on the features, and compares it with chance by a permutation test."""
    from sklearn.ensemble import RandomForestClassifier

    predicted = np.zeros_like(data.labels)
    for train, test in k_fold(data, 4, "shortcuts"):
        forest = RandomForestClassifier(40, min_samples_leaf=3, class_weight="balanced", random_state=0, n_jobs=-1)
        predicted[test] = forest.fit(features[train], data.labels[train]).predict(features[test])
    weights = 1 / np.bincount(data.labels)[data.labels] / data.n_classes
    score = float(weights @ (predicted == data.labels))
    shuffle = np.random.RandomState(0).permutation
    as_good = sum(weights @ (shuffle(predicted) == data.labels) >= score - 1e-12 for _ in range(_SHUFFLES))
    p = float(as_good + 1) / (_SHUFFLES + 1)
    return Shortcut(clue, score, 1 / data.n_classes, p, predicts=p < 0.01)
