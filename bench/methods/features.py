"""A frozen backbone's features, as rows for a head."""

import functools
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from bench.data.images import Images
from bench.engine.augment import fixed_views
from bench.engine.backbone import Backbone, load_backbone, positions
from bench.engine.runtime import Runtime
from bench.engine.views import FrozenViews, PixelViews, every_pair
from bench.methods.pairwise import Measure, PairTable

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
