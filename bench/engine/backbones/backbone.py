"""A timm model, cut into the layers that stay frozen and those that are fine-tuned."""

import copy
import functools
from dataclasses import dataclass
from typing import Any

import timm
import torch
from timm.models import VGG, ConvNeXt, DenseNet, ResNet, VisionTransformer
from timm.models.densenet import DenseTransition
from torch import Tensor, nn

from bench.engine.backbones.architecture import create_model
from bench.engine.backbones.weights import Weights
from bench.engine.fastpaths.fully_connected import FullyConnected
from bench.engine.runtime import Runtime, memory_format
from bench.workspace import CacheFolders

_CONVNEXT_HALFWAY = 6
"""The depth that leaves nine blocks after the cut, which is half of ConvNeXt-T."""


@dataclass(frozen=True)
class Backbone:
    """A pretrained network without its classifier, as a value: which one, where it is cut, and how it pools."""

    weights: Weights
    image_size: int
    normalise: bool = True
    """Whether pixels are normalised as in its pretraining."""
    depth: int = 0
    """How many blocks before the last stage lie after the cut."""
    max_pool: bool = False
    """Whether features are pooled by their maximum, and not by their mean."""
    halfway: bool = False
    """Whether the cut lies near the middle, and not before the last stage."""

    def __post_init__(self) -> None:
        if (self.depth or self.max_pool) and not self.name.startswith("convnext"):
            raise ValueError(f"only a ConvNeXt takes depth and max_pool, and {self.name} is none")

    @property
    def name(self) -> str:
        """timm's name for it."""
        return self.weights.architecture

    def load(self, runtime: Runtime) -> "LoadedBackbone":
        """Returns its modules, on the CPU. The few that were used last are not built again."""
        return _load(self, runtime.cache, runtime.fast_paths)


@dataclass(frozen=True)
class LoadedBackbone:
    """A backbone's modules. `late(early(pixels))` is the last feature map, and `pool` makes that a vector.

    The modules are shared by all who load this backbone: copy one before training it.
    """

    model: Any
    """The timm model, whose layers the three parts share."""
    early: nn.Sequential
    """Takes pixels from 0 to 1. For a family that is not cut below, it only normalises them."""
    late: nn.Module
    pool: nn.Module
    width: int
    is_cut: bool
    channels_last: bool
    """Whether the channels are the feature map's last dimension, as in transformers."""


def positions(maps: Tensor, channels_last: bool) -> Tensor:
    """Returns any backbone's feature map shaped (images, positions, channels)."""
    maps = maps.movedim(1, -1) if maps.ndim == 4 and not channels_last else maps
    return maps.reshape(len(maps), -1, maps.shape[-1])


class Normalise(nn.Module):
    """Takes grey or RGB pixels from 0 to 1 to three normalised channels."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(deviation).view(1, 3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Returns the normalised pixels, in the layout that their device trains in."""
        return ((pixels - self.mean) / self.deviation).contiguous(memory_format=memory_format(pixels.device))


class _Average(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        if memory_format(maps.device) != torch.channels_last:
            return maps.mean(dim=(2, 3))
        # Unlike adaptive pooling's, this gradient is channels-last, which spares every layer below a copy.
        return maps.permute(0, 2, 3, 1).mean(dim=(1, 2))


class _Half(nn.Module):
    """The feature half, or the pooling half, of any timm model."""

    def __init__(self, model: Any, *, pooling: bool) -> None:
        super().__init__()
        self.model, self.pooling = model, pooling

    def forward(self, inputs: Tensor) -> Tensor:
        return self.model.forward_head(inputs, pre_logits=True) if self.pooling else self.model.forward_features(inputs)


@functools.lru_cache(maxsize=4)
def _load(backbone: Backbone, cache: CacheFolders | None, fast_paths: frozenset[str]) -> LoadedBackbone:
    options = {"global_pool": "max"} if backbone.max_pool else {}
    model = create_model(backbone.weights, backbone.image_size, options, cache).eval()
    config = model.pretrained_cfg
    first = Normalise(config["mean"], config["std"]) if backbone.normalise else Normalise((0.0,) * 3, (1.0,) * 3)
    early, late, pool = _cut(model, backbone, fast_paths)
    return LoadedBackbone(
        model=model,
        early=nn.Sequential(first, *early),
        late=nn.Sequential(*late),
        pool=pool,
        width=getattr(model, "head_hidden_size", model.num_features),
        is_cut=bool(early),
        channels_last=getattr(model, "output_fmt", "NCHW") == "NHWC",
    )


def _cut(
    model: Any, backbone: Backbone, fast_paths: frozenset[str]
) -> tuple[list[nn.Module], list[nn.Module], nn.Module]:
    """Returns the layers before the cut, those after it, and the pooling."""
    halfway = backbone.halfway
    depth = _CONVNEXT_HALFWAY if halfway else backbone.depth
    if type(model) is ResNet:
        stem = [model.conv1, model.bn1, model.act1, model.maxpool]
        blocks = [*model.layer1, *model.layer2, *model.layer3, *model.layer4]
        # The third stage's first block halves the map, and so what must be cached.
        late = len(model.layer3) - 1 + len(model.layer4) if halfway else 2
        return [*stem, *blocks[:-late]], blocks[-late:], _Average()
    if type(model) is DenseNet:
        layers = [_pooling_first(layer) for layer in model.features]
        late = 4 if halfway else 2
        return layers[:-late], layers[-late:], _Average()
    if type(model) is VGG:
        convolutions = [at for at, layer in enumerate(model.features) if isinstance(layer, nn.Conv2d)]
        last = convolutions[-3 if halfway else -1]
        hidden = model.pre_logits
        if "fully_connected" in fast_paths:
            buffered = "gradient_buffers" in fast_paths
            hidden.fc1, hidden.fc2 = FullyConnected(hidden.fc1, buffered), FullyConnected(hidden.fc2, buffered)
        return [*model.features[:last]], [*model.features[last:]], nn.Sequential(hidden, model.head)
    if type(model) is ConvNeXt and depth:
        layers = [model.stem, *(layer for stage in model.stages for layer in (stage.downsample, *stage.blocks))]
        blocks = [at for at, layer in enumerate(layers) if type(layer) is timm.models.convnext.ConvNeXtBlock]
        first = blocks[-depth - len(model.stages[-1].blocks) :][0]
        return layers[:first], [*layers[first:], model.norm_pre], model.head
    if type(model) is ConvNeXt:
        stage = model.stages[-1]
        return [model.stem, *model.stages[:-1], stage.downsample], [stage.blocks, model.norm_pre], model.head
    if type(model) is VisionTransformer and halfway:
        middle, nothing = len(model.blocks) // 2, nn.Identity()
        front = _Half(_with_layers(model, blocks=model.blocks[:middle], norm=nothing), pooling=False)
        head = _Half(_with_layers(model, patch_embed=nothing, blocks=nothing, norm=nothing), pooling=True)
        return [front], [*model.blocks[middle:], model.norm], head
    return [], [_Half(model, pooling=False)], _Half(model, pooling=True)


def _with_layers(model: nn.Module, **layers: nn.Module) -> nn.Module:
    """Returns a model that has these layers in place of its own, and shares all the others."""
    changed = copy.copy(model)
    changed._modules = model._modules | layers
    return changed


def _pooling_first(layer: nn.Module) -> nn.Module:
    """Makes a DenseNet transition average before its 1×1 convolution. Both are linear, so the order is free."""
    if isinstance(layer, DenseTransition) and isinstance(layer.pool, nn.AvgPool2d):
        return nn.Sequential(layer.norm, layer.pool, layer.conv)
    return layer


def freeze_early_layers(network: nn.Module, learning_share: float) -> None:
    """Leaves only the last of a network's weights to be fine-tuned. It is for backbones without a cut."""
    parameters = list(network.parameters())
    left = sum(parameter.numel() for parameter in parameters) * learning_share
    for parameter in reversed(parameters):
        parameter.requires_grad_(left > 0)
        left -= parameter.numel()
