"""The search for copies: an index proposes neighbours, rings find each one's pose, and alignment decides."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from bench.data.copies import rings
from bench.data.copies.alignment import are_copies, roughly_aligned
from bench.data.copies.index import Index
from bench.data.copies.thumbnails import texture
from bench.data.groups import first_members, sets_of

_BATCH = 96
_NEIGHBOURS = 32
_POSES = 3
"""How many of a thumbnail's neighbours, plain or mirrored, are aligned with it."""
_LEAST_CORRELATION = 0.7


def find_copies(pictures: Sequence[np.ndarray]) -> list[list[int]]:
    """Returns the sets of pictures, as indices, that show one image. Each picture is given as its thumbnails."""
    if len(pictures) < 2:
        return []
    pairs: list[tuple[int, int]] = []
    sets, searching = np.arange(len(pictures)), np.ones(len(pictures), dtype=bool)
    with threadpool_limits(1), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        search = _Search(pictures, pool)
        # A picture's own copies crowd out its other neighbours, so a set that has grown searches again without them.
        while searching.any():
            batches = _batches(np.flatnonzero(searching[search.owners]))
            found = [pair for part in pool.map(partial(search.copies_of, sets=sets), batches) for pair in part]
            pairs += found
            sets = first_members(len(pictures), pairs)
            searching = np.isin(sets, sets[[one for one, _ in found]])
    return sets_of(sets)


class _Search:
    """The thumbnails of all the pictures, indexed."""

    def __init__(self, pictures: Sequence[np.ndarray], pool: ThreadPoolExecutor) -> None:
        self.owners = np.repeat(np.arange(len(pictures)), list(map(len, pictures)))
        self._thumbnails = np.concatenate(pictures)
        self._textures = np.concatenate(list(pool.map(texture, _batches(self._thumbnails))))
        self._spectra = rings.spectra(self._textures, windows=1)
        self._index = Index(rings.invariants(self._spectra)[:, 0])

    def copies_of(self, batch: np.ndarray, sets: np.ndarray) -> list[tuple[int, int]]:
        """Returns pairs of pictures: the owner of one of these thumbnails, and a copy of it in another set."""
        spectra, sets = rings.spectra(self._textures[batch]), sets[self.owners]
        neighbours = self._neighbours(spectra, sets[batch], sets)
        correlations, maps = rings.best_poses(spectra, self._spectra[neighbours, 0])
        correlations[sets[neighbours] == sets[batch, None]] = 0
        correlations, maps = correlations.reshape(len(batch), -1), maps.reshape(len(batch), -1, 2, 3)
        lines = np.arange(len(batch))
        found: list[tuple[int, int]] = []
        for poses in np.argsort(-correlations, axis=1, kind="stable")[:, :_POSES].T:
            tried = lines[correlations[lines, poses[lines]] > _LEAST_CORRELATION]
            ones, others = batch[tried], neighbours[tried, poses[tried] // 2]
            same = self._same_image(ones, others, maps[tried, poses[tried]])
            found += zip(self.owners[ones[same]].tolist(), self.owners[others[same]].tolist(), strict=True)
            lines = np.setdiff1d(lines, tried[same])  # these will search again anyway
        return found

    def _neighbours(self, spectra: np.ndarray, own_sets: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Returns the thumbnails that come nearest to any window of each of these."""
        queries = rings.invariants(spectra)
        hits = self._index.search(queries.reshape(-1, queries.shape[-1]), own_sets.repeat(queries.shape[1]), sets)
        found, similarity = (part.reshape(len(spectra), -1) for part in hits)
        best_first = np.take_along_axis(found, np.argsort(-similarity, axis=1), axis=1)
        return np.array([np.resize(list(dict.fromkeys(line)), _NEIGHBOURS) for line in best_first.tolist()])

    def _same_image(self, ones: np.ndarray, others: np.ndarray, maps: np.ndarray) -> np.ndarray:
        if not len(ones):
            return np.zeros(0, dtype=bool)
        maps, same = roughly_aligned(self._textures[ones], self._textures[others], maps)
        if same.any():
            same[same] = are_copies(self._thumbnails[ones[same]], self._thumbnails[others[same]], maps[same])
        return same


def _batches(items: np.ndarray) -> list[np.ndarray]:
    return [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
