"""Near-copies, found on thumbnails."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.data.sets import Sets

THUMBNAIL = 64
# In grey levels, on thumbnails. docs/data.md gives the margins that these leave on real films.
_COARSE_RMS = 3.0
_LARGEST_DIFFERENCE = 24
_DETAIL_MISMATCH = 0.08
_DETAIL_NOISE = 0.1


def near_copies(pictures: Sequence[np.ndarray]) -> list[list[int]]:
    """Sets of thumbnails that are one image, re-encoded or resized."""
    if not pictures:
        return []
    thumbnails = np.stack(pictures)
    cells = THUMBNAIL // 4
    coarse = thumbnails.reshape(-1, cells, 4, cells, 4).mean(axis=(2, 4)).reshape(len(pictures), -1)
    norms = (coarse**2).sum(axis=1)
    sets = Sets(len(pictures))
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
