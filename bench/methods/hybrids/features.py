"""A frozen backbone's features, as a table of rows for a head."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.images import Images, Labelled
from bench.engine.augmentation import count_views, fixed_views
from bench.engine.backbones.backbone import Backbone, LoadedBackbone, positions
from bench.engine.runtime import Runtime
from bench.engine.views import FrozenViews, PixelViews, every_pair
from bench.methods.base import Context, State
from bench.methods.hybrids.distances import Measure, PairTable, pairwise
from bench.methods.pretrained import Config

Pooling = Literal["flat", "avg", "max"]


def pooled(maps: Tensor, pooling: Pooling | None) -> Tensor:
    """Returns a row for each feature map. Without a pooling, the maps stay shaped (images, positions, channels)."""
    if pooling is None:
        return maps
    if pooling == "flat":
        return maps.flatten(1)
    return maps.float().mean(1) if pooling == "avg" else maps.float().amax(1)


class _LastMap(nn.Module):
    def __init__(self, backbone: LoadedBackbone) -> None:
        super().__init__()
        self.layers, self.channels_last = nn.Sequential(backbone.early, backbone.late), backbone.channels_last

    def forward(self, pixels: Tensor) -> Tensor:
        return positions(self.layers(pixels), self.channels_last)


@dataclass(frozen=True)
class Extractor:
    """A frozen backbone on a runtime."""

    backbone: Backbone
    runtime: Runtime

    def views(self, images: Images, aug: str, views: int) -> FrozenViews:
        """Returns the last feature map of each view, having computed those that the cache lacks."""
        backbone = self.backbone
        pixels = PixelViews(images, aug, fixed_views(aug, images.ids, views), backbone.image_size, self.runtime)
        key = "map", backbone.name, backbone.weights.identity, backbone.normalise
        return FrozenViews(pixels, key, lambda: _LastMap(backbone.load(self.runtime)))

    def rows(self, images: Images, pooling: Pooling | None, aug: str = "none", views: int = 1) -> Tensor:
        """Returns a row for each view of each image, image by image. Flat rows keep the backbone's precision."""
        table = self.views(images, aug, views)
        image_at, view_at = every_pair(table)
        rows = torch.empty(0)
        for start in range(0, len(image_at), 32):
            batch = slice(start, start + 32)
            part = pooled(table.load_on_cpu(image_at[batch], view_at[batch]), pooling)
            if start == 0:
                rows = part.new_empty(len(image_at), *part.shape[1:])
            rows[batch] = part
        return rows


@functools.lru_cache(maxsize=9)
def pair_table(extractor: Extractor, pooling: Pooling, measure: Measure) -> PairTable:
    """Returns the one table of this measure that all the folds in this process share."""
    return PairTable(functools.partial(extractor.rows, pooling=pooling), measure, keeps_rows=pooling != "flat")


class HybridConfig(Config, frozen=True):
    """The parameters of a hybrid's features. Each head adds its own."""

    normalise: bool
    pooling: Pooling
    standardise: bool

    def extractor(self, context: Context) -> Extractor:
        """Returns what computes its features."""
        return Extractor(Backbone(self.weights[0], self.image_size, self.normalise), self.runtime(context))


class FeatureTable(ABC):
    """The features of a hybrid's training images, and the way to those of any other image."""

    def __init__(self, config: HybridConfig, context: Context, labels: np.ndarray) -> None:
        self.extractor = config.extractor(context)
        self.config, self.labels = config, labels

    @abstractmethod
    def extracted(self, images: Images, pooling: Pooling) -> Tensor:
        """Returns the unscaled features of these images."""

    @abstractmethod
    def training(self) -> Tensor:
        """Returns the training rows, scaled if the configuration asks for that."""

    @abstractmethod
    def moments(self) -> tuple[Tensor, Tensor]:
        """Returns each feature's mean and deviation over the training rows."""

    def memoised[T](self, key: object, compute: Callable[[], T]) -> T:
        """Returns what `compute` gives, which a table may keep under this key."""
        return compute()

    def queries(self, images: Images) -> Tensor:
        """Returns the rows of images to predict, scaled as the training rows are."""
        return self._scaled(self.extracted(images, self.config.pooling))

    def to_training(self, images: Images | None, measure: Measure) -> np.ndarray:
        """Returns the measure from each of these images, or else from each training row, to each training row."""
        return pairwise(self.queries(images) if images else self.training(), self.training(), measure)

    def state(self, *, with_training: bool) -> State:
        """Returns what a saved model needs of the table."""
        state: State = {"labels": torch.from_numpy(self.labels)}
        if with_training:
            state["training"] = self.training()
        if self.config.standardise:
            state["mean"], state["deviation"] = self.moments()
        return state

    def _scaled(self, rows: Tensor) -> Tensor:
        if not self.config.standardise:
            return rows
        mean, deviation = self.moments()
        return (rows - mean) / deviation.where(deviation > 0, 1)


class SavedTable(FeatureTable):
    """The table of a restored model, which has only what was saved."""

    def __init__(self, state: State, config: HybridConfig, context: Context) -> None:
        super().__init__(config, context, np.asarray(state["labels"]))
        self._state = state
        self._latest: tuple[tuple[str, ...], Tensor] = (), Tensor()

    def extracted(self, images: Images, pooling: Pooling) -> Tensor:
        """Returns the unscaled features of these images."""
        keys, maps = self._latest  # scores and embeddings come from the same maps
        if keys != images.keys:
            self._latest = _, maps = images.keys, self.extractor.rows(images, None)
        return pooled(maps, pooling)

    def training(self) -> Tensor:
        """Returns the training rows, scaled if the configuration asks for that."""
        return self._state["training"]

    def moments(self) -> tuple[Tensor, Tensor]:
        """Returns each feature's mean and deviation over the training rows."""
        return self._state["mean"], self._state["deviation"]


class TrainingTable(FeatureTable):
    """The table of a fit. What follows from its rows alone is computed once for all of a fold's trials."""

    def __init__(self, train: Labelled, config: HybridConfig, context: Context) -> None:
        self.images, self.aug, self.views = train.images, context.aug, count_views(context.aug, config.views)
        super().__init__(config, context, np.repeat(train.labels, self.views))
        key = (self.extractor, config.pooling, config.standardise, self.views, context.aug, train.images.ids)
        self._memo: dict[Any, Any] = context.memo.setdefault(key, {})

    def memoised[T](self, key: object, compute: Callable[[], T]) -> T:
        """Returns what `compute` gave the first time that this fold asked for this key."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of training rows, and of features."""
        width = self.memoised("width", lambda: self.extractor.rows(self.images.take([0]), self.config.pooling).shape[1])
        return len(self.labels), width

    def extracted(self, images: Images, pooling: Pooling, aug: str = "none") -> Tensor:
        """Returns the unscaled features of these images."""
        extract = functools.partial(self.extractor.rows, images, pooling, aug, self.views)
        # Flat rows are too large to keep beyond one fit.
        return extract() if pooling == "flat" else self.memoised((images.keys, pooling, aug), extract)

    def training(self) -> Tensor:
        """Returns the training rows, scaled if the configuration asks for that."""
        return self._scaled(self._unscaled)

    def moments(self) -> tuple[Tensor, Tensor]:
        """Returns each feature's mean and deviation over the training rows."""

        def compute() -> tuple[Tensor, Tensor]:
            known = self._unscaled.float()
            return known.mean(0), known.std(0, correction=0)

        return self.memoised("moments", compute)

    def to_training(self, images: Images | None, measure: Measure) -> np.ndarray:
        """Returns the same from the table that folds share, if the rows are the images' plain features."""
        if self.views == 1 and not self.config.standardise:
            return pair_table(self.extractor, self.config.pooling, measure).between(images or self.images, self.images)
        return super().to_training(images, measure)

    @functools.cached_property
    def _unscaled(self) -> Tensor:
        return self.extracted(self.images, self.config.pooling, self.aug)
