"""Features from every block of a backbone's later half.

A network's embedding keeps little but what tells its trained classes apart. Its earlier layers keep more, and so
can tell a class that it never met.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.images import Images
from bench.engine.augmentation import fixed_views
from bench.engine.backbones.backbone import positions
from bench.engine.backbones.weights import Weights
from bench.engine.views import FrozenViews, PixelViews, every_pair, infer
from bench.methods.base import Context, Model
from bench.methods.hybrids.features import Extractor
from bench.methods.hybrids.models import Classified, NearestNeighbours
from bench.methods.networks.network import Branch, Network
from bench.methods.pretrained import BackboneModel


class _PooledBlocks(nn.Module):
    """Runs blocks in turn, and returns each channel's mean and maximum before the first and after each."""

    def __init__(self, blocks: nn.Module, channels_last: bool) -> None:
        super().__init__()
        self.blocks, self.channels_last = blocks, channels_last

    def forward(self, maps: Tensor) -> Tensor:
        pooled = self._pooled(maps)
        for block in self.blocks.children():
            maps = block(maps)
            if list(block.parameters()):  # an activation function adds nothing new
                pooled += self._pooled(maps)
        return torch.cat(pooled, 1)

    def _pooled(self, maps: Tensor) -> list[Tensor]:
        values = positions(maps, self.channels_last)
        return [values.mean(1), values.amax(1)]


@dataclass(frozen=True)
class FineTunedLayers:
    """The blocks that a network's branch fine-tuned."""

    branch: Branch

    def features(self, images: Images) -> np.ndarray:
        """Returns a row for each image, which is the mean over its views."""
        branch = self.branch
        *early, late, _pooling = branch.layers.children()
        network = nn.Sequential(branch.frozen, *early, _PooledBlocks(late, branch.loaded.channels_last))
        views = branch.to_predict(images, branch.config.test_views)
        return infer(network, views, branch.runtime).mean(1).cpu().numpy()

    def with_weights(self, weights: Weights, context: Context) -> "FineTunedLayers":
        """Returns the same blocks of another fit of this backbone."""
        return FineTunedLayers(Branch(replace(self.branch.backbone, weights=weights), self.branch.config, context))


@dataclass(frozen=True)
class FrozenLayers:
    """The later blocks of a hybrid's backbone."""

    extractor: Extractor

    def features(self, images: Images) -> np.ndarray:
        """Returns a row for each image."""
        backbone, runtime = replace(self.extractor.backbone, halfway=True), self.extractor.runtime

        def network() -> nn.Module:
            loaded = backbone.load(runtime)
            return nn.Sequential(loaded.early, _PooledBlocks(loaded.late, loaded.channels_last))

        pixels = PixelViews(images, "none", fixed_views("none", images.ids, 1), backbone.image_size, runtime)
        views = FrozenViews(pixels, ("blocks", backbone.name, backbone.weights.identity, backbone.normalise), network)
        return views.load_on_cpu(*every_pair(views)).float().numpy()


Layers = FineTunedLayers | FrozenLayers


def layers_of(model: Model) -> Layers | None:
    """Returns the layers of a model's first backbone, or None if it has no timm backbone."""
    if isinstance(model, Classified | NearestNeighbours):
        return FrozenLayers(model.table.extractor)
    network = getattr(model, "network", model)  # DRE-Net's k-NN holds one
    if isinstance(model, BackboneModel) and isinstance(network, Network):
        return FineTunedLayers(network.branches[0])
    return None
