"""A frozen backbone's features, as rows for a head."""

import functools
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from bench.data.images import Images
from bench.engine.augment import fixed_views
from bench.engine.backbone import load_backbone
from bench.engine.runtime import Runtime
from bench.engine.views import FrozenViews, PixelViews, every_pair
from bench.methods.pairwise import Measure, PairTable

Pooling = Literal["flat", "avg", "max"]


class _Positions(nn.Module):
    """Any backbone's last map as (images, positions, channels)."""

    def __init__(self, channels_last: bool) -> None:
        super().__init__()
        self.channels_last = channels_last

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.movedim(1, -1) if maps.ndim == 4 and not self.channels_last else maps
        return maps.reshape(len(maps), -1, maps.shape[-1])


@dataclass(frozen=True)
class Extractor:
    backbone: str
    weights: str
    image_size: int
    normalise: bool
    runtime: Runtime

    def rows(self, images: Images, pooling: Pooling, aug: str = "none", views: int = 1) -> Tensor:
        """A row for each view of each image, image by image. Flat rows keep the backbone's precision."""
        pixels = PixelViews(images, aug, fixed_views(aug, images.ids, views), self.image_size, self.runtime)
        table = FrozenViews(pixels, ("map", self.backbone, self.weights, self.normalise), self._network)
        image_at, view_at = every_pair(table)
        rows = torch.empty(0)
        for start in range(0, len(image_at), 32):
            batch = slice(start, start + 32)
            maps = table.load(image_at[batch], view_at[batch]).cpu()
            if pooling == "flat":
                pooled = maps.flatten(1)
            else:
                pooled = maps.float().mean(1) if pooling == "avg" else maps.float().amax(1)
            if start == 0:
                rows = pooled.new_empty(len(image_at), pooled.shape[1])
            rows[batch] = pooled
        return rows

    def _network(self) -> nn.Module:
        backbone = load_backbone(self.backbone, self.weights, self.image_size, self.normalise)
        return nn.Sequential(backbone.early, backbone.late, _Positions(backbone.channels_last))


@functools.lru_cache(maxsize=9)
def pair_table(extractor: Extractor, pooling: Pooling, measure: Measure) -> PairTable:
    """For all the folds that this process runs."""
    return PairTable(functools.partial(extractor.rows, pooling=pooling), measure)
