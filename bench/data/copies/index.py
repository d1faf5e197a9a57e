"""An inverted-file index, which finds a vector's near neighbours without comparing it with all the others."""

import numpy as np

from bench.data.copies.thumbnails import normalised

_DIMENSIONS = 96
_CELL_SIZE = 128
_CELLS_PROBED = 8
_MOST_AT_ONCE = 1 << 22


class Index:
    """Vectors, whitened so that what all of them share counts for little, and sorted into cells by k-means."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._mean = vectors.mean(axis=0) * len(vectors) / (len(vectors) + 10)
        centred = vectors - self._mean
        variances, axes = (part[..., -_DIMENSIONS:] for part in np.linalg.eigh(centred.T @ centred))
        self._axes = axes / (variances + 0.1 * variances.mean() + 1e-9) ** 0.5
        self._vectors = self._whitened(vectors)
        self._centres = self._vectors[::_CELL_SIZE].copy()
        for _ in range(3):
            np.add.at(self._centres, self._nearest_cells(self._vectors, 1)[:, 0], self._vectors)
            self._centres = normalised(self._centres)
        self._members = _by_cell(self._nearest_cells(self._vectors, 1)[:, 0], len(self._centres))

    def search(self, queries: np.ndarray, own_sets: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each query's most similar vector in each of its nearest cells, and their similarities.

        `sets` numbers the indexed vectors. One whose number is the query's own is passed over, with a similarity of -1.
        """
        queries = self._whitened(queries)
        cells = self._nearest_cells(queries, _CELLS_PROBED)
        found, similarity = np.zeros(cells.size, dtype=int), np.full(cells.size, -1, np.float32)
        for members, probes in zip(self._members, _by_cell(cells.ravel(), len(self._centres)), strict=True):
            if not len(members):
                continue
            for part in np.array_split(probes, 1 + len(probes) * len(members) // _MOST_AT_ONCE):
                asking = part // cells.shape[1]
                scores = queries[asking] @ self._vectors[members].T
                scores[own_sets[asking, None] == sets[members]] = -1
                best = scores.argmax(axis=1)
                found[part], similarity[part] = members[best], scores[np.arange(len(part)), best]
        return found.reshape(cells.shape), similarity.reshape(cells.shape)

    def _whitened(self, vectors: np.ndarray) -> np.ndarray:
        return normalised(vectors @ self._axes - self._mean @ self._axes)

    def _nearest_cells(self, vectors: np.ndarray, count: int) -> np.ndarray:
        scores, nearest = vectors @ self._centres.T, []
        for _ in range(min(count, len(self._centres))):  # several times quicker than a partition
            nearest.append(scores.argmax(axis=1))
            scores[np.arange(len(scores)), nearest[-1]] = -2
        return np.stack(nearest, axis=1)


def _by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """Returns, for each cell, the places in `cells` that hold its number."""
    return np.split(
        np.argsort(cells.astype(np.int16), kind="stable"), np.bincount(cells, minlength=count).cumsum()[:-1]
    )
