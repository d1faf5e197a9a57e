"""A frozen backbone's features, as rows for a head."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from bench.data.images import Images, Labelled
from bench.engine.augmentation import count_views, fixed_views
from bench.engine.backbones.backbone import Backbone, load_backbone, positions
from bench.engine.runtime import Runtime
from bench.engine.training.recipe import Inputs
from bench.engine.views import FrozenViews, PixelViews, every_pair
from bench.methods.base import Context, State
from bench.methods.hybrids.distances import Measure, PairTable, pairwise

Pooling = Literal["flat", "avg", "max"]


def pooled(maps: Tensor, pooling: Pooling | None) -> Tensor:
    """From (images, positions, channels), which None keeps."""
    if pooling in (None, "flat"):
        return maps.flatten(1) if pooling else maps
    return maps.float().mean(1) if pooling == "avg" else maps.float().amax(1)


class _LastMap(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.layers, self.channels_last = nn.Sequential(backbone.early, backbone.late), backbone.channels_last

    def forward(self, pixels: Tensor) -> Tensor:
        return positions(self.layers(pixels), self.channels_last)


@dataclass(frozen=True)
class Extractor:
    backbone: str
    weights: str
    image_size: int
    normalise: bool
    runtime: Runtime

    def table(self, images: Images, aug: str, views: int) -> FrozenViews:
        """The last feature map of each view. Making the table computes those that the cache lacks."""
        pixels = PixelViews(images, aug, fixed_views(aug, images.ids, views), self.image_size, self.runtime)
        return FrozenViews(pixels, ("map", self.backbone, self.weights, self.normalise), self._network)

    def rows(self, images: Images, pooling: Pooling | None, aug: str = "none", views: int = 1) -> Tensor:
        """A row for each view of each image, image by image. Flat rows keep the backbone's precision."""
        table = self.table(images, aug, views)
        image_at, view_at = every_pair(table)
        rows = torch.empty(0)
        for start in range(0, len(image_at), 32):
            batch = slice(start, start + 32)
            part = pooled(table.load_on_cpu(image_at[batch], view_at[batch]), pooling)
            if start == 0:
                rows = part.new_empty(len(image_at), *part.shape[1:])
            rows[batch] = part
        return rows

    def loaded(self) -> Backbone:
        return load_backbone(self.backbone, self.weights, self.image_size, self.normalise)

    def _network(self) -> nn.Module:
        return _LastMap(self.loaded())


@functools.lru_cache(maxsize=9)
def pair_table(extractor: Extractor, pooling: Pooling, measure: Measure) -> PairTable:
    """For all the folds that this process runs."""
    return PairTable(functools.partial(extractor.rows, pooling=pooling), measure)


T = TypeVar("T")


class Settings(Inputs):
    normalise: bool
    pooling: Pooling
    standardise: bool
    components: int = Field(default=0, ge=0)
    """Principal components to keep; 0 keeps the features as they are."""

    def extractor(self, backbone: str, runtime: Runtime) -> Extractor:
        return Extractor(backbone, self.weights, self.image_size, self.normalise, runtime)


class Rows(ABC):
    def __init__(self, backbone: str, settings: Settings, runtime: Runtime, labels: np.ndarray) -> None:
        self.extractor = settings.extractor(backbone, runtime)
        self.settings, self.labels = settings, labels

    @abstractmethod
    def extracted(self, images: Images, pooling: Pooling) -> Tensor: ...

    @abstractmethod
    def training(self) -> Tensor: ...

    @abstractmethod
    def moments(self) -> tuple[Tensor, Tensor]:
        """Each feature's mean and deviation in training."""

    def remember(self, key: object, compute: Callable[[], T]) -> T:
        return compute()

    def queries(self, images: Images) -> Tensor:
        return self._scaled(self.extracted(images, self.settings.pooling))

    def to_training(self, images: Images | None, measure: Measure) -> np.ndarray:
        """From each of these images, or from each training row, to each training row."""
        return pairwise(self.queries(images) if images else self.training(), self.training(), measure)

    def state(self, *, with_training: bool) -> State:
        state: State = {"labels": self.labels} | ({"training": self.training()} if with_training else {})
        return state | (
            dict(zip(("mean", "deviation"), self.moments(), strict=True)) if self.settings.standardise else {}
        )

    def _scaled(self, rows: Tensor) -> Tensor:
        if not self.settings.standardise:
            return rows
        mean, deviation = self.moments()
        return (rows - mean) / deviation.where(deviation > 0, 1)


class SavedRows(Rows):
    def __init__(self, backbone: str, state: State, settings: Settings, context: Context) -> None:
        runtime = Runtime.of(context.device, settings.precision, cached=False)
        super().__init__(backbone, settings, runtime, state["labels"])
        self._state = state
        self._latest: tuple[tuple[str, ...], Tensor] = (), Tensor()

    def extracted(self, images: Images, pooling: Pooling) -> Tensor:
        keys, maps = self._latest  # scores and embeddings come from the same maps
        if keys != images.keys:
            self._latest = _, maps = images.keys, self.extractor.rows(images, None)
        return pooled(maps, pooling)

    def training(self) -> Tensor:
        return self._state["training"]

    def moments(self) -> tuple[Tensor, Tensor]:
        return self._state["mean"], self._state["deviation"]


class TrainingRows(Rows):
    def __init__(self, backbone: str, train: Labelled, settings: Settings, context: Context) -> None:
        self.images, self.aug, self.views = train.images, context.aug, count_views(context.aug, settings.views)
        runtime = Runtime.of(context.device, settings.precision)
        super().__init__(backbone, settings, runtime, np.repeat(train.labels, self.views))
        key = (self.extractor, settings.pooling, settings.standardise, self.views, context.aug, train.images.ids)
        self._memo: dict[Any, Any] = context.memo.setdefault(key, {})

    def remember(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    @property
    def shape(self) -> tuple[int, int]:
        width = self.remember(
            "width", lambda: self.extractor.rows(self.images.take([0]), self.settings.pooling).shape[1]
        )
        return len(self.labels), width

    def extracted(self, images: Images, pooling: Pooling, aug: str = "none") -> Tensor:
        extract = functools.partial(self.extractor.rows, images, pooling, aug, self.views)
        # Flat rows are too large to keep beyond one fit.
        return extract() if pooling == "flat" else self.remember((images.keys, pooling, aug), extract)

    def training(self) -> Tensor:
        return self._scaled(self._unscaled)

    def moments(self) -> tuple[Tensor, Tensor]:
        def compute() -> tuple[Tensor, Tensor]:
            known = self._unscaled.float()
            return known.mean(0), known.std(0, correction=0)

        return self.remember("moments", compute)

    def to_training(self, images: Images | None, measure: Measure) -> np.ndarray:
        if self.views == 1 and not self.settings.standardise:
            return pair_table(self.extractor, self.settings.pooling, measure).between(
                images or self.images, self.images
            )
        return super().to_training(images, measure)

    @functools.cached_property
    def _unscaled(self) -> Tensor:
        return self.extracted(self.images, self.settings.pooling, self.aug)
