"""How much work and memory a backbone takes, for plans."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from bench.engine.backbones.backbone import Backbone
from bench.engine.runtime import Runtime
from bench.errors import BenchError


@dataclass(frozen=True)
class Part:
    """For one image's forward pass."""

    flops: int
    activations: int
    outputs: int
    parameters: int


@dataclass(frozen=True)
class Workload:
    early: Part
    late: Part
    pool: Part
    is_cut: bool


_measured: WeakKeyDictionary[Backbone, Workload] = WeakKeyDictionary()


def measure(backbone: Backbone, name: str, image_size: int) -> Workload:
    """`name` and `image_size` are those that the backbone was loaded with."""
    if backbone in _measured:
        return _measured[backbone]
    values, parts = torch.zeros(1, 3, image_size, image_size), []
    for module in (backbone.early, backbone.late, backbone.pool):
        try:
            values, part = _run(module, values)
        except (RuntimeError, AssertionError) as error:
            raise BenchError(f"{name} cannot take images of {image_size} pixels. Change image_size.") from error
        parts.append(part)
    return _measured.setdefault(backbone, Workload(parts[0], parts[1], parts[2], backbone.is_cut))


def seconds(flops: float, runtime: Runtime) -> float:
    """On one core or one card, roughly. Constants keep a plan, and so its thread count, the same each time."""
    if runtime.device.type == "cpu":
        return flops / (3e11 if runtime.dtype == torch.bfloat16 else 9e10)
    return flops / (1e13 if runtime.device.type == "cuda" else 1e12)


def _run(module: nn.Module, inputs: Tensor) -> tuple[Tensor, Part]:
    sizes: list[int] = []
    convolutions = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    hooks = [
        layer.register_forward_hook(lambda _, given, made: sizes.append(given[0].numel() + made.numel()))
        for layer in convolutions
    ]
    try:
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            outputs = module(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    parameters = sum(parameter.numel() for parameter in module.parameters())
    return outputs, Part(counter.get_total_flops(), sum(sizes), outputs.numel(), parameters)
