"""Finding near-copies of an image by comparing thumbnails."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

THUMBNAIL = 64
# In grey levels, on thumbnails. docs/data.md gives the margins that these leave on real films.
_COARSE_RMS = 3.0
_LARGEST_DIFFERENCE = 24
_DETAIL_MISMATCH = 0.08
_DETAIL_NOISE = 0.1


def near_copies(pictures: Sequence[np.ndarray]) -> list[list[int]]:
    """Returns the sets of thumbnails, as indices, that show one image re-encoded or resized."""
    if not pictures:
        return []
    thumbnails = np.stack(pictures)
    cells = THUMBNAIL // 4
    coarse = thumbnails.reshape(-1, cells, 4, cells, 4).mean(axis=(2, 4)).reshape(len(pictures), -1)
    norms = (coarse**2).sum(axis=1)
    # Thumbnails that share a number here are known copies. Not comparing them again keeps thousands of copies quick.
    first_copy, matches = np.arange(len(pictures)), []
    for start in range(0, len(pictures), 256):
        block = slice(start, start + 256)
        distances = norms[block, None] + norms[start:] - 2 * coarse[block] @ coarse[start:].T
        for one, row in enumerate(distances <= _COARSE_RMS**2 * cells**2, start):
            others = start + np.flatnonzero(row)
            others = others[(others > one) & (first_copy[others] != first_copy[one])]
            if len(others):
                copies = [one, *others[_same_picture(thumbnails[one], thumbnails[others])].tolist()]
                first_copy[copies] = first_copy[copies].min()
                matches.append(copies)
    return merge_overlapping(matches)


def merge_overlapping(sets: Iterable[list[int]]) -> list[list[int]]:
    """Merges sets of indices that share a member, and returns those with two or more members, sorted."""
    pairs = [(first, other) for first, *others in sets for other in others]
    if not pairs:
        return []
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    merged = DisjointSet(index for pair in pairs for index in pair)
    for pair in pairs:
        merged.merge(*pair)
    return sorted(map(sorted, merged.subsets()))


def _same_picture(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Tells which of `others` match `one` at every pixel and in fine detail, and not merely in outline."""
    same = np.abs(others.astype(np.int16) - one).max(axis=(1, 2)) <= _LARGEST_DIFFERENCE
    mine, theirs = _detail(one[None]), _detail(others[same])
    energy = ((mine**2).mean(axis=(1, 2)) + (theirs**2).mean(axis=(1, 2))) / 2
    same[same] = ((mine - theirs) ** 2).mean(axis=(1, 2)) <= _DETAIL_MISMATCH * energy + _DETAIL_NOISE
    return same


def _detail(thumbnails: np.ndarray) -> np.ndarray:
    """Returns each thumbnail's fine detail: what is left after subtracting a 5×5 blur."""
    blurred = thumbnails.astype(np.float32)
    for axis in (1, 2):
        blurred = sliding_window_view(blurred, 5, axis=axis).mean(axis=-1)
    return thumbnails[:, 2:-2, 2:-2] - blurred
