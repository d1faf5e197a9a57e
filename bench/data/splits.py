"""Stratified splits that keep groups whole. Order comes from hashes, so no library's version matters."""

import math

import numpy as np

from bench.data.images import Labelled
from bench.hashing import digest

Split = tuple[np.ndarray, np.ndarray]
"""The indices to train on, and those to score."""


def k_fold(data: Labelled, k: int, seed: object) -> list[Split]:
    """Returns k stratified splits, which together test each image once."""
    # Dealing the sorted labels round the folds evens out both the classes and the folds' sizes.
    dealt = np.sort(data.labels)
    quotas = np.stack([np.bincount(dealt[fold::k], minlength=data.n_classes) for fold in range(k)])
    parts = _assign(data, quotas, seed)
    return [(np.flatnonzero(parts != fold), np.flatnonzero(parts == fold)) for fold in range(k)]


def hold_out(data: Labelled, share: float, seed: object) -> Split:
    """Returns a split that tests `share` of the images, with every class on both sides.

    The test images are apportioned among the classes by largest remainder.
    """
    counts = np.bincount(data.labels, minlength=data.n_classes)
    exact = np.round(counts * share, 9)
    held = np.floor(exact).astype(int)
    held[np.argsort(held - exact, kind="stable")[: math.ceil(round(exact.sum(), 6)) - held.sum()]] += 1
    held = np.minimum(np.maximum(held, 1), np.maximum(counts - 1, 0))
    parts = _assign(data, np.stack([counts - held, held]), seed)
    return np.flatnonzero(parts == 0), np.flatnonzero(parts == 1)


def subsample(data: Labelled, share: float, seed: object) -> np.ndarray:
    """Returns the indices of about `share` of each class, in whole groups. Smaller shares lie within larger ones."""
    wanted = np.maximum(np.bincount(data.labels, minlength=data.n_classes) * share, 2)
    taken, chosen = np.zeros(data.n_classes), []
    for members in _shuffled_groups(data, seed):
        counts = np.bincount(data.labels[members], minlength=data.n_classes)
        if (taken < wanted)[counts > 0].any():
            chosen += members
        taken += counts
    return np.sort(chosen)


def _shuffled_groups(data: Labelled, seed: object) -> list[list[int]]:
    members: dict[int, list[int]] = {}
    for index, group in enumerate(data.groups.tolist()):
        members.setdefault(group, []).append(index)
    return sorted(members.values(), key=lambda group: digest(seed, min(data.images.ids[i] for i in group)))


def _assign(data: Labelled, quotas: np.ndarray, seed: object) -> np.ndarray:
    """Returns each image's part. Groups go, largest first, to the part whose quotas of their classes are least met."""
    filled = np.zeros_like(quotas)
    parts = np.empty(len(data), dtype=int)
    # A random order within each size class, so that the largest patients do not always land alike.
    for members in sorted(_shuffled_groups(data, seed), key=lambda group: -len(group).bit_length()):
        counts = np.bincount(data.labels[members], minlength=data.n_classes)
        met = np.where(quotas > 0, filled / np.maximum(quotas, 1), 2.0)
        part = int(np.lexsort((filled.sum(axis=1), np.round((met * counts).sum(axis=1), 9)))[0])
        filled[part] += counts
        parts[members] = part
    return parts
