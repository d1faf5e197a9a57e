"""Which pictures must stay on one side of every split: a patient's, and near-copies."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.data.scan import THUMBNAIL, Picture

# In grey levels, on thumbnails. docs/data.md gives the margins that these leave on real films.
_COARSE_RMS = 3.0
_LARGEST_DIFFERENCE = 24
_DETAIL_MISMATCH = 0.08
_DETAIL_NOISE = 0.1


class _Sets:
    """Union-find, in which a set's root is its lowest member."""

    def __init__(self, size: int) -> None:
        self.roots = np.arange(size)

    def join(self, members: Iterable[int]) -> None:
        roots = np.unique(self.roots[list(members)])
        if len(roots) > 1:
            self.roots[np.isin(self.roots, roots)] = roots[0]


def near_copies(pictures: Sequence[Picture]) -> list[list[int]]:
    """Sets of pictures that are one image, re-encoded or resized."""
    if not pictures:
        return []
    thumbnails = np.stack([picture.thumbnail for picture in pictures])
    cells = THUMBNAIL // 4
    coarse = thumbnails.reshape(-1, cells, 4, cells, 4).mean(axis=(2, 4)).reshape(len(pictures), -1)
    norms = (coarse**2).sum(axis=1)
    sets = _Sets(len(pictures))
    for start in range(0, len(pictures), 256):
        block = slice(start, start + 256)
        distances = norms[block, None] + norms[start:] - 2 * coarse[block] @ coarse[start:].T
        for one, row in enumerate(distances <= _COARSE_RMS**2 * cells**2, start):
            others = start + np.flatnonzero(row)
            others = others[(others > one) & (sets.roots[others] != sets.roots[one])]
            if len(others):
                sets.join([one, *others[_same_picture(thumbnails[one], thumbnails[others])]])
    roots, sizes = np.unique(sets.roots, return_counts=True)
    return [np.flatnonzero(sets.roots == root).tolist() for root in roots[sizes > 1]]


def number_groups(pictures: Sequence[Picture], copies: Iterable[list[int]]) -> np.ndarray:
    """A number for each picture's group, in the order of the pictures, so that names leave no trace."""
    sharing: dict[tuple[str, str], list[int]] = {}
    for index, picture in enumerate(pictures):
        for link in (("file", picture.file_id), *(("patient", name) for name in picture.patients)):
            sharing.setdefault(link, []).append(index)
    sets = _Sets(len(pictures))
    for members in (*sharing.values(), *copies):
        sets.join(members)
    return np.unique(sets.roots, return_inverse=True)[1]


def _same_picture(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Films of two patients can agree in outline, but not at every spot and in their fine detail."""
    same = np.abs(others.astype(np.int16) - one).max(axis=(1, 2)) <= _LARGEST_DIFFERENCE
    mine, theirs = _detail(one[None]), _detail(others[same])
    energy = ((mine**2).mean(axis=(1, 2)) + (theirs**2).mean(axis=(1, 2))) / 2
    same[same] = ((mine - theirs) ** 2).mean(axis=(1, 2)) <= _DETAIL_MISMATCH * energy + _DETAIL_NOISE
    return same


def _detail(thumbnails: np.ndarray) -> np.ndarray:
    blurred = thumbnails.astype(np.float32)
    for axis in (1, 2):
        blurred = sliding_window_view(blurred, 5, axis=axis).mean(axis=-1)
    return thumbnails[:, 2:-2, 2:-2] - blurred
