"""One training part's features, and what follows from them alone and so serves every trial."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic import Field
from torch import Tensor

from bench.data.images import Images, Labelled
from bench.engine.augment import count_views
from bench.engine.recipe import Inputs
from bench.engine.runtime import Runtime
from bench.methods.base import Context, State
from bench.methods.features import Extractor, Pooling, pair_table, pooled
from bench.methods.pairwise import Measure, pairwise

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
