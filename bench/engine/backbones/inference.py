"""A network made ready for inference alone."""

import copy
import itertools

import timm
import torch
from timm.models import densenet, resnet
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from bench.engine.fastpaths.fully_connected import FullyConnected
from bench.engine.runtime import memory_format

_RUN_IN_ORDER = (nn.Sequential, resnet.BasicBlock, resnet.Bottleneck, densenet.DenseLayer)


class _InPlaceReLU(nn.Module):
    """ReLU, to the same bits. A negative bf16 is a negative int16 too, which a CPU compares without converting it."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        (values.view(torch.int16) if values.dtype == torch.bfloat16 else values).clamp_min_(0)
        return values


def for_inference(network: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Returns a copy with batch norm folded into the convolution before it. Call the copy under autocast."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in list(network.modules()):
        if type(parent) in _RUN_IN_ORDER:
            for (before, conv), (after, norm) in itertools.pairwise(list(parent.named_children())):
                if type(conv) is nn.Conv2d and type(norm) in (nn.BatchNorm2d, timm.layers.BatchNormAct2d):
                    setattr(parent, before, fuse_conv_bn_eval(conv, norm))  # type: ignore[arg-type]
                    setattr(parent, after, getattr(norm, "act", nn.Identity()))
    for layer in list(network.modules()):
        if type(layer) in (nn.Conv2d, nn.Linear, FullyConnected):
            layer.to(dtype)
        elif type(layer) is timm.layers.BatchNormAct2d and type(layer.act) is nn.ReLU and device.type == "cpu":
            layer.act = _InPlaceReLU()
    return network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
