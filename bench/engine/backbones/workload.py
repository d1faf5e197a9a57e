"""How much work and memory a backbone takes, for plans."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from bench.engine.backbones.backbone import Backbone, LoadedBackbone
from bench.engine.runtime import Runtime
from bench.errors import BenchError


@dataclass(frozen=True)
class Part:
    """The work and the sizes, in values, of one image's forward pass through a part of a backbone."""

    flops: int
    activations: int
    outputs: int
    parameters: int


@dataclass(frozen=True)
class Workload:
    """The parts of a backbone before its cut, after it, and in its pooling."""

    early: Part
    late: Part
    pool: Part
    is_cut: bool


_measured: WeakKeyDictionary[LoadedBackbone, Workload] = WeakKeyDictionary()


def measure(backbone: Backbone, runtime: Runtime) -> Workload:
    """Returns a backbone's workload, from one pass of a blank image."""
    loaded, size = backbone.load(runtime), backbone.image_size
    if loaded in _measured:
        return _measured[loaded]
    values, parts = torch.zeros(1, 3, size, size), []
    for module in (loaded.early, loaded.late, loaded.pool):
        try:
            values, part = _run(module, values)
        except (RuntimeError, AssertionError) as error:
            raise BenchError(f"{backbone.name} cannot take images of {size} pixels. Change image_size.") from error
        parts.append(part)
    return _measured.setdefault(loaded, Workload(parts[0], parts[1], parts[2], loaded.is_cut))


def seconds(flops: float, runtime: Runtime) -> float:
    """Returns roughly how long this work takes on one core or card.

    The rates are constants, so that a plan, and with it the thread count, is the same each time.
    """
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
