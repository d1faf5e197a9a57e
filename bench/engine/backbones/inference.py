"""A network made ready for inference alone."""

import copy
import itertools
from typing import Any

import timm
import torch
from timm.models import densenet, resnet
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights

from bench.engine.fastpaths.fully_connected import FullyConnected
from bench.engine.runtime import memory_format

_RUN_IN_ORDER = (nn.Sequential, resnet.BasicBlock, resnet.Bottleneck, densenet.DenseLayer)


class _InPlaceReLU(nn.Module):
    """ReLU, to the same bits. A negative bf16 is a negative int16 too, which a CPU compares without converting it."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        (values.view(torch.int16) if values.dtype == torch.bfloat16 else values).clamp_min_(0)
        return values


def for_inference(network: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Returns a copy with batch norm folded into the convolution before it. Call the copy under autocast.

    Weights that need no change are shared with the original, so the copy is good only until that is trained further.
    """
    shared = {id(weight): nn.Parameter(weight.detach(), requires_grad=False) for weight in network.parameters()}
    network = copy.deepcopy(network, shared).eval()
    for parent in list(network.modules()):
        if type(parent) in _RUN_IN_ORDER:
            for (before, conv), (after, norm) in itertools.pairwise(list(parent.named_children())):
                if type(conv) is nn.Conv2d and type(norm) in (nn.BatchNorm2d, timm.layers.BatchNormAct2d):
                    setattr(parent, before, _folded(conv, norm, dtype))
                    setattr(parent, after, _activation_of(norm, device))
    for layer in list(network.modules()):
        if type(layer) in (nn.Conv2d, nn.Linear, FullyConnected):
            layer.to(dtype)
        elif type(layer) is timm.layers.BatchNormAct2d:
            layer.act = _activation_of(layer, device)
    return network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]


def _folded(conv: nn.Conv2d, norm: Any, dtype: torch.dtype) -> nn.Conv2d:
    """Returns one convolution that does the work of both layers. `conv` may be used elsewhere too, so it is kept."""
    folded = copy.copy(conv)
    statistics = norm.running_mean, norm.running_var, norm.eps
    weight, bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, norm.weight, norm.bias)
    folded._parameters = {"weight": weight, "bias": bias}
    return folded.to(dtype)  # at once, so that the next layer can use the same memory


def _activation_of(norm: nn.Module, device: torch.device) -> nn.Module:
    """Returns the activation that timm has built into a batch norm, if any."""
    activation = getattr(norm, "act", nn.Identity())
    return _InPlaceReLU() if type(activation) is nn.ReLU and device.type == "cpu" else activation
