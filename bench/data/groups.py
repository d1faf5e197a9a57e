"""Which pictures must stay on one side of every split: a patient's, and near-copies."""

from collections.abc import Iterable, Sequence

import numpy as np

from bench.data.scan import Picture
from bench.data.sets import Sets


def number_groups(pictures: Sequence[Picture], copies: Iterable[list[int]]) -> np.ndarray:
    """A number for each picture's group, in the order of the pictures, so that names leave no trace."""
    sharing: dict[tuple[str, str], list[int]] = {}
    for index, picture in enumerate(pictures):
        for link in (("file", picture.file_id), *(("patient", name) for name in picture.patients)):
            sharing.setdefault(link, []).append(index)
    sets = Sets(len(pictures))
    for members in (*sharing.values(), *copies):
        sets.join(members)
    return np.unique(sets.roots, return_inverse=True)[1]
