"""What a model remembers of its images: enough to tell an unfamiliar one, and to decide by class means."""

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
"""Of a feature of appearance, which in a uniform dataset may not vary at all."""


def describe_images(images: Images, embeddings: np.ndarray | None) -> Descriptors:
    looks: Descriptors = {"appearance": np.stack(list(map(_appearance, images.pictures)))}
    return looks if embeddings is None else looks | {"embedding": np.asarray(embeddings, np.float32)}


def _appearance(picture: np.ndarray) -> np.ndarray:
    """Brightness, and contrast at each scale. A trained network learns to ignore these, and so misses noise."""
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
    keys: tuple[str, ...]
    """Digests of the images' pixels."""
    labels: np.ndarray
    looks: Descriptors

    def distances(self, looks: Descriptors) -> dict[Descriptor, np.ndarray]:
        """From each image to the nearest known one."""
        nearest = {}
        for look, vectors in looks.items():
            known, parts = self._scaled(look, self.looks[look]), self._scaled(look, vectors).split(1024)
            nearest[look] = torch.cat([torch.cdist(part, known).amin(1) for part in parts]).numpy()
        return nearest

    def class_means(self) -> np.ndarray:
        embeddings = self.looks["embedding"].astype(float)
        return np.stack([embeddings[self.labels == label].mean(axis=0) for label in np.unique(self.labels)])

    def nearness(self, embeddings: np.ndarray, n_classes: int) -> np.ndarray:
        """Logits by Sultan's rule (§3.4): minus the squared distance to each class's mean."""
        apart = torch.cdist(torch.from_numpy(embeddings).double(), torch.from_numpy(self.class_means())).numpy() ** 2
        logits = np.tile(-2 * apart.max(axis=1, keepdims=True), n_classes)  # for a class without images
        logits[:, np.unique(self.labels)] = -apart
        return logits

    def joined(self, other: "ReferenceSet") -> "ReferenceSet":
        looks = {look: np.concatenate([vectors, other.looks[look]]) for look, vectors in self.looks.items()}
        return ReferenceSet(self.keys + other.keys, np.concatenate([self.labels, other.labels]), looks)

    def as_tensors(self) -> Tensors:
        keys = np.stack([np.frombuffer(bytes.fromhex(key), np.uint8) for key in self.keys])
        return {
            name: torch.tensor(array) for name, array in (("keys", keys), ("labels", self.labels), *self.looks.items())
        }

    @classmethod
    def from_tensors(cls, tensors: Tensors, looks: list[Descriptor]) -> "ReferenceSet":
        keys = tuple(key.tobytes().hex() for key in tensors["keys"].numpy())
        return cls(keys, tensors["labels"].numpy(), {look: tensors[look].numpy() for look in looks})

    def _scaled(self, look: Descriptor, vectors: np.ndarray) -> torch.Tensor:
        if look == "embedding":  # by angle, which holds from one fit of a network to the next better than length
            return F.normalize(torch.from_numpy(vectors).double())
        return torch.from_numpy(vectors / self.looks[look].std(axis=0).clip(_LEAST_DEVIATION)).double()
