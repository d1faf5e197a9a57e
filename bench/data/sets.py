"""Disjoint sets of indices."""

from collections.abc import Iterable

import numpy as np


class Sets:
    """Union-find, in which a set's root is its lowest member."""

    def __init__(self, size: int) -> None:
        self.roots = np.arange(size)

    def join(self, members: Iterable[int]) -> None:
        roots = np.unique(self.roots[list(members)])
        if len(roots) > 1:
            self.roots[np.isin(self.roots, roots)] = roots[0]
