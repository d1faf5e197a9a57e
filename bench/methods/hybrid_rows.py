"""One training part's features, and what follows from them alone and so serves every trial."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pydantic import Field
from torch import Tensor

from bench.data.images import Images, Labelled
from bench.engine.augment import count_views
from bench.engine.recipe import Inputs
from bench.engine.runtime import Runtime
from bench.methods.base import Context
from bench.methods.features import Extractor, Pooling, pair_table
from bench.methods.pairwise import Measure, pairwise

T = TypeVar("T")


class Settings(Inputs):
    normalise: bool
    pooling: Pooling
    standardise: bool
    components: int = Field(default=0, ge=0)
    """Principal components to keep; 0 keeps the features as they are."""


class Rows:
    def __init__(self, backbone: str, train: Labelled, settings: Settings, context: Context) -> None:
        runtime = Runtime.of(context.device, settings.precision)
        self.extractor = Extractor(backbone, settings.weights, settings.image_size, settings.normalise, runtime)
        self.images, self.settings, self.aug = train.images, settings, context.aug
        self.views = count_views(context.aug, settings.views)
        self.labels = np.repeat(train.labels, self.views)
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

    def training(self) -> Tensor:
        return self._scaled(self._unscaled)

    def queries(self, images: Images) -> Tensor:
        return self._scaled(self._extracted(images, "none"))

    def to_training(self, images: Images | None, measure: Measure) -> np.ndarray:
        """From each of these images, or from each training row, to each training row."""
        if self.views == 1 and not self.settings.standardise:
            return pair_table(self.extractor, self.settings.pooling, measure).between(
                images or self.images, self.images
            )
        return pairwise(self.queries(images) if images else self.training(), self.training(), measure)

    @functools.cached_property
    def _unscaled(self) -> Tensor:
        return self._extracted(self.images, self.aug)

    def _extracted(self, images: Images, aug: str) -> Tensor:
        extract = functools.partial(self.extractor.rows, images, self.settings.pooling, aug, self.views)
        # Flat rows are too large to keep beyond one fit.
        return extract() if self.settings.pooling == "flat" else self.remember((images.keys, aug), extract)

    def _scaled(self, rows: Tensor) -> Tensor:
        if not self.settings.standardise:
            return rows
        known = self._unscaled.float()
        mean, deviation = self.remember("moments", lambda: (known.mean(0), known.std(0, correction=0)))
        return (rows - mean) / deviation.where(deviation > 0, 1)
