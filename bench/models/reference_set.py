"""The descriptors that a model keeps of its images, to notice an unfamiliar image."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from bench.data.images import Images
from bench.engine.tensorfile import Tensors
from bench.engine.views import resized
from bench.models.description import Descriptor

Descriptors = dict[Descriptor, np.ndarray]
"""Vectors that describe images, each shaped (images, features)."""

_SIDE = 128
_OCTAVES = 6
_QUANTILES = torch.tensor([0.05, 0.25, 0.5, 0.75, 0.95])
_LEAST_DEVIATION = 0.02
"""The floor under the standard deviation of a feature of appearance, which in a uniform dataset may not vary at all."""


def describe_images(images: Images, embeddings: np.ndarray | None) -> Descriptors:
    """Returns the images' descriptors: their appearance, and their embeddings if those are given."""
    descriptors: Descriptors = {"appearance": np.stack(list(map(_appearance, images.pictures)))}
    return descriptors if embeddings is None else descriptors | {"embedding": np.asarray(embeddings, np.float32)}


def _appearance(picture: np.ndarray) -> np.ndarray:
    """Returns brightness, and contrast at each scale. A network learns to ignore these, and so misses noise."""
    level = resized(torch.from_numpy(picture.mean(axis=0, dtype=np.float32) / 255)[None, None], _SIDE)
    values = [level.quantile(_QUANTILES)]
    for _ in range(_OCTAVES):
        coarser = F.avg_pool2d(level, 2)
        detail = level - F.interpolate(coarser, scale_factor=2, mode="bilinear")
        values.append((detail.abs().mean() + 1e-3).log()[None])
        level = coarser
    return torch.cat(values).numpy()


@dataclass(frozen=True)
class ReferenceSet:
    """The labels and descriptors of the images that a model was trained on, or has enrolled."""

    keys: tuple[str, ...]
    """Digests of the images' pixels."""
    labels: np.ndarray
    descriptors: Descriptors

    def distances(self, descriptors: Descriptors) -> dict[Descriptor, np.ndarray]:
        """Returns each image's distance to the nearest reference image, for each kind of descriptor."""
        nearest = {}
        for kind, vectors in descriptors.items():
            known, parts = self._scaled(kind, self.descriptors[kind]), self._scaled(kind, vectors).split(1024)
            nearest[kind] = torch.cat([torch.cdist(part, known).amin(1) for part in parts]).numpy()
        return nearest

    def nearness(self, embeddings: np.ndarray, n_classes: int) -> np.ndarray:
        """Returns minus the squared distance to each class's mean (Sultan, §3.4), by which older models enrolled."""
        known = self.descriptors["embedding"].astype(float)
        means = np.stack([known[self.labels == label].mean(axis=0) for label in np.unique(self.labels)])
        apart = torch.cdist(torch.from_numpy(embeddings).double(), torch.from_numpy(means)).numpy() ** 2
        logits = np.tile(-2 * apart.max(axis=1, keepdims=True), n_classes)  # for a class without images
        logits[:, np.unique(self.labels)] = -apart
        return logits

    def joined(self, other: "ReferenceSet") -> "ReferenceSet":
        """Returns a reference set of this one's images, followed by the other's."""
        descriptors = {kind: np.concatenate([own, other.descriptors[kind]]) for kind, own in self.descriptors.items()}
        return ReferenceSet(self.keys + other.keys, np.concatenate([self.labels, other.labels]), descriptors)

    def as_tensors(self) -> Tensors:
        """Returns the set as named tensors, for saving."""
        keys = np.stack([np.frombuffer(bytes.fromhex(key), np.uint8) for key in self.keys])
        arrays = (("keys", keys), ("labels", self.labels), *self.descriptors.items())
        return {name: torch.tensor(array) for name, array in arrays}

    @classmethod
    def from_tensors(cls, tensors: Tensors, kinds: list[Descriptor]) -> "ReferenceSet":
        """Returns the set that `as_tensors` saved, with these kinds of descriptor."""
        keys = tuple(key.tobytes().hex() for key in tensors["keys"].numpy())
        return cls(keys, tensors["labels"].numpy(), {kind: tensors[kind].numpy() for kind in kinds})

    def _scaled(self, kind: Descriptor, vectors: np.ndarray) -> torch.Tensor:
        if kind == "embedding":  # by angle, which holds from one fit of a network to the next better than length
            return F.normalize(torch.from_numpy(vectors).double())
        return torch.from_numpy(vectors / self.descriptors[kind].std(axis=0).clip(_LEAST_DEVIATION)).double()
