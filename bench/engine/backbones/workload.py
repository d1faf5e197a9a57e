"""How much memory and time a backbone takes, for plans. Nothing is downloaded to find out."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bench.engine.backbones.backbone import Backbone
from bench.engine.backbones.inference import for_inference
from bench.engine.backbones.weights import NONE, Weights
from bench.engine.runtime import Runtime, memory_format
from bench.engine.speed import seconds_of
from bench.errors import BenchError

_USUAL_SIDE = 224


class Sizes(NamedTuple):
    """Numbers of values, in one image's pass through a part of a backbone."""

    activations: int
    outputs: int
    parameters: int


def stand_in(weights: Weights) -> Weights:
    """Returns random weights in place of pretrained ones: they take as long, and need no download."""
    return Weights(weights.architecture, NONE) if weights.identity == weights.architecture else weights


def sizes_of(backbone: Backbone, runtime: Runtime) -> list[Sizes]:
    """Returns the sizes before a backbone's cut, after it, and in its pooling, from one pass of a blank image."""
    loaded, side = backbone.load(runtime), backbone.image_size
    values, parts = torch.zeros(1, 3, side, side), []
    for module in (loaded.early, loaded.late, loaded.pool):
        try:
            values, part = _run(module, values)
        except (RuntimeError, AssertionError) as error:
            raise BenchError(f"{backbone.name} cannot take images of {side} pixels. Change image_size.") from error
        parts.append(part)
    return parts


def sample_batch(images: int, side: int, runtime: Runtime) -> Tensor:
    """Returns random pixels to time a network on: this many images, or fewer if they are unusually large."""
    images = min(images, max(2, images * _USUAL_SIDE**2 // side**2))
    return torch.rand(images, 3, side, side).to(runtime.device, memory_format=memory_format(runtime.device))


def inference_seconds(layers: Sequence[nn.Module], batch: Tensor, runtime: Runtime) -> float:
    """Returns the seconds that these layers take for one image, in such a batch."""
    network = for_inference(nn.Sequential(*layers), runtime.device, runtime.dtype)
    with torch.no_grad(), runtime.autocast():
        return seconds_of(lambda: network(batch), runtime.device) / len(batch)


def _run(module: nn.Module, inputs: Tensor) -> tuple[Tensor, Sizes]:
    sizes: list[int] = []
    convolutions = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    hooks = [
        layer.register_forward_hook(lambda _, given, made: sizes.append(given[0].numel() + made.numel()))
        for layer in convolutions
    ]
    try:
        with torch.no_grad():
            outputs = module(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    parameters = sum(parameter.numel() for parameter in module.parameters())
    return outputs, Sizes(sum(sizes), outputs.numel(), parameters)
