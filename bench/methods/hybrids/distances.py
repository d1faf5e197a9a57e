"""Inner products and distances between rows of features. They learn nothing, so folds may share them."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bench.data.images import Images

Metric = Literal["manhattan", "euclidean", "cosine"]
Measure = Metric | Literal["product"]

_BLOCK = 1024
"""Features, and images, taken at a time, which bounds memory."""
_MOST_IMAGES = 10_000
"""A table that would grow past this starts again."""


def pairwise(left: Tensor, right: Tensor, measure: Measure) -> np.ndarray:
    """Returns the measure between each left row and each right row.

    It is summed in float64 and rounded to float32, so that a pair's value does not depend on the other rows.
    """
    total = torch.zeros(len(left), len(right), dtype=torch.float64)
    mine, theirs = total.new_zeros(len(left), 1), total.new_zeros(len(right))
    for one, other in zip(left.split(_BLOCK, 1), right.split(_BLOCK, 1), strict=True):
        if measure == "manhattan":
            total += torch.cdist(one.float().contiguous(), other.float().contiguous(), p=1)
            continue
        one, other = one.double(), other.double()
        total.addmm_(one, other.T)
        if measure != "product":
            mine += one.square().sum(1, keepdim=True)
            theirs += other.square().sum(1)
    if measure == "euclidean":
        total = (mine + theirs - 2 * total).clamp_min(0).sqrt()
    elif measure == "cosine":
        total = (1 - total / (mine * theirs).sqrt().clamp_min(1e-30)).clamp_min(0)
    return total.float().numpy()


class PairTable:
    """One measure between images, computed once for each pair. With `keeps_rows`, each row is read only once too."""

    def __init__(self, read_rows: Callable[[Images], Tensor], measure: Measure, *, keeps_rows: bool = False) -> None:
        self._read_rows, self._measure, self._keeps_rows = read_rows, measure, keeps_rows
        self._kept: dict[str, Tensor] = {}
        self._places: dict[str, int] = {}
        self._values = np.empty((0, 0), np.float32)

    def between(self, left: Images, right: Images) -> np.ndarray:
        """Returns the measure from each left image to each right image, computing only the pairs that are new."""
        keys = {*left.keys, *right.keys}
        if len(keys | self._places.keys()) > _MOST_IMAGES:
            self._kept, self._places, self._values = {}, {}, self._values[:0, :0]
        for key in keys:
            self._places.setdefault(key, len(self._places))
        if added := len(self._places) - len(self._values):
            self._values = np.pad(self._values, (0, added), constant_values=np.nan)
        down, across = (np.array([self._places[key] for key in images.keys]) for images in (left, right))
        # New images first: filling their rows fills their columns too, which would leave a gap in every row.
        for share_unknown in (0.5, 0):
            for rows in _blocks(np.isnan(self._values[np.ix_(down, across)]).mean(axis=1) > share_unknown):
                mine = self._rows(left.take(rows))
                for columns in _blocks(np.isnan(self._values[np.ix_(down[rows], across)]).any(axis=0)):
                    block = pairwise(mine, self._rows(right.take(columns)), self._measure)
                    self._values[np.ix_(down[rows], across[columns])] = block
                    self._values[np.ix_(across[columns], down[rows])] = block.T
        return self._values[np.ix_(down, across)]

    def _rows(self, images: Images) -> Tensor:
        if not self._keeps_rows:
            return self._read_rows(images)
        if unread := [at for at, key in enumerate(images.keys) if key not in self._kept]:
            new = images.take(unread)
            self._kept.update(zip(new.keys, self._read_rows(new), strict=True))
        return torch.stack([self._kept[key] for key in images.keys])


def _blocks(wanted: np.ndarray) -> list[np.ndarray]:
    indices = np.flatnonzero(wanted)
    return [indices[start : start + _BLOCK] for start in range(0, len(indices), _BLOCK)]


def vote(apart: np.ndarray, labels: np.ndarray, n_classes: int, k: int, *, by_distance: bool) -> np.ndarray:
    """Returns k-NN's class probabilities, from each query's distances to the training rows. Every k can share those."""
    nearest = np.argsort(apart, axis=1, kind="stable")[:, :k]
    weights = 1 / np.maximum(np.take_along_axis(apart, nearest, 1), 1e-12) if by_distance else np.ones(nearest.shape)
    votes = (np.eye(n_classes)[labels[nearest]] * weights[:, :, None]).sum(axis=1)
    return votes / votes.sum(axis=1, keepdims=True)
