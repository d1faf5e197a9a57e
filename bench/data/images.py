"""The images and labels that a method receives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Indices = np.ndarray | Sequence[int]


@dataclass(frozen=True)
class Images:
    """Square pictures, without labels or names."""

    ids: tuple[str, ...]
    """The first 16 hex digits of each file's SHA-256."""
    keys: tuple[str, ...]
    """A digest of each picture's pixels, for caches."""
    pictures: tuple[np.ndarray, ...]
    """uint8, each shaped (1 or 3, side, side). Subsets share them, so a split copies no pixels."""
    channels: int
    """One if the whole dataset is grey."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def pixels(self) -> np.ndarray:
        """All the pictures as one uint8 array, shaped (images, channels, side, side)."""
        return np.stack([np.broadcast_to(one, (self.channels, *one.shape[1:])) for one in self.pictures])

    def take(self, indices: Indices) -> "Images":
        """Returns the images at these indices."""
        ids, keys = tuple(self.ids[i] for i in indices), tuple(self.keys[i] for i in indices)
        return Images(ids, keys, tuple(self.pictures[i] for i in indices), self.channels)

    def batches(self, size: int) -> Iterator["Images"]:
        """Yields the images in order, at most `size` at a time."""
        return (self.take(range(len(self))[start : start + size]) for start in range(0, len(self), size))


@dataclass(frozen=True)
class Labelled:
    """Images, with labels from 0 to `n_classes - 1` and the groups that no split may divide."""

    images: Images
    labels: np.ndarray
    groups: np.ndarray
    n_classes: int
    grades: np.ndarray | None = None
    """Each class's place in their order, if they have one."""

    def __len__(self) -> int:
        return len(self.images)

    def take(self, indices: Indices) -> "Labelled":
        """Returns the images at these indices, with their labels and groups."""
        at = np.asarray(indices, dtype=int)
        return Labelled(self.images.take(at), self.labels[at], self.groups[at], self.n_classes, self.grades)
