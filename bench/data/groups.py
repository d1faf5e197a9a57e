"""Groups: the sets of images that links, such as a shared patient, join."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grouping:
    """What joined a dataset's images into the groups that no split divides."""

    groups: int
    patients: int | None
    """None if no image's patient is known. Otherwise, an image without one counts as a patient."""
    patients_from: str | None
    copy_sets: int | None
    """None if copies were not sought."""


def first_members(count: int, linked: Iterable[Sequence[int]]) -> np.ndarray:
    """Returns, for each of `count` items, the least index in its group. Each of `linked` joins its items."""
    pairs = [(first, other) for first, *others in linked for other in others]
    firsts = np.arange(count)
    if pairs:
        from scipy.cluster.hierarchy import DisjointSet  # slow to import

        groups = DisjointSet(index for pair in pairs for index in pair)
        for pair in pairs:
            groups.merge(*pair)
        for members in groups.subsets():
            firsts[list(members)] = min(members)
    return firsts


def sets_of(names: Iterable[Hashable]) -> list[list[int]]:
    """Returns the sets of two or more indices that share a name. None is no name."""
    members: dict[Hashable, list[int]] = {}
    for index, name in enumerate(names):
        members.setdefault(name, []).append(index)
    return [indices for name, indices in members.items() if name is not None and len(indices) > 1]
