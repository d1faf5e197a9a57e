"""k-NN from a distance matrix, which every k can then share."""

import numpy as np


def vote(apart: np.ndarray, labels: np.ndarray, n_classes: int, k: int, *, by_distance: bool) -> np.ndarray:
    nearest = np.argsort(apart, axis=1, kind="stable")[:, :k]
    weights = 1 / np.maximum(np.take_along_axis(apart, nearest, 1), 1e-12) if by_distance else np.ones(nearest.shape)
    votes = (np.eye(n_classes)[labels[nearest]] * weights[:, :, None]).sum(axis=1)
    return votes / votes.sum(axis=1, keepdims=True)
