"""DenseNet's blocks without their repeated concatenations. The results are those of timm's blocks.

Each layer of a block concatenates and normalises all earlier channels again, although a channel's batch
statistics are the same for every layer. Here a channel is normalised once, into one shared matrix of
(positions, channels), and a layer's 1×1 convolution is a matrix product with its leading columns.
"""

from typing import Any

import torch
from timm.models import densenet
from torch import Tensor, nn
from torch.nn import functional as F


def _rectified(values: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    active = torch.addcmul(shift, values, scale)
    # A negative float is a negative integer too, and integers need no conversion to be compared.
    (active.view(torch.int16) if active.dtype == torch.bfloat16 else active).clamp_min_(0)
    return active


def _rows(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(0, 2)


def _maps(rows: Tensor, like: Tensor) -> Tensor:
    return rows.unflatten(0, (like.shape[0], *like.shape[2:])).permute(0, 3, 1, 2)


class _Shared:
    def __init__(self, rows: Tensor, channels: int) -> None:
        self.values = rows.new_empty(len(rows), channels)
        self.gradient: Tensor | None = None


class _Bottleneck(torch.autograd.Function):
    """Appends normalised channels to the shared matrix, then scales, shifts, rectifies and mixes them all.

    A layer's output reaches the loss only through later layers, so autograd runs their backward passes
    first: by this layer's turn, the shared gradient of the channels that it appended is whole.
    """

    @staticmethod
    def forward(ctx: Any, new: Tensor, scale: Tensor, shift: Tensor, weight: Tensor, shared: _Shared) -> Tensor:
        width = len(scale)
        shared.values[:, width - new.shape[1] : width] = new
        scale, shift, weight = (tensor.to(new.dtype) for tensor in (scale, shift, weight.flatten(1)))
        active = _rectified(shared.values[:, :width], scale, shift)
        ctx.save_for_backward(scale, weight, active)
        ctx.shared, ctx.added = shared, new.shape[1]
        return active @ weight.T

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        scale, weight, active = ctx.saved_tensors
        shared, width = ctx.shared, len(scale)
        if shared.gradient is None:
            shared.gradient = torch.zeros_like(shared.values)
        inner = outer @ weight
        torch.ops.aten.threshold_backward(inner, active, 0, grad_input=inner)
        shared.gradient[:, :width].addcmul_(inner, scale)
        d_shift = inner.sum(0)
        d_scale = inner.mul_(shared.values[:, :width]).sum(0)
        d_weight = (outer.T @ active)[:, :, None, None]
        d_new = shared.gradient[:, width - ctx.added : width].contiguous()
        return d_new, d_scale, d_shift, d_weight, None


class DenseBlock(nn.ModuleDict):
    """Holds the layers of a timm block, under their own names."""

    def forward(self, maps: Tensor) -> Tensor:
        """Returns the block's input with each layer's new channels appended."""
        layers: list[Any] = list(self.values())
        width = layers[-1].norm1.num_features + layers[-1].conv2.out_channels
        return (self._learn if self.training else self._infer)(maps, layers, width)

    @staticmethod
    def _learn(maps: Tensor, layers: list[Any], width: int) -> Tensor:
        shared = _Shared(_rows(maps), width)
        mean, variance = torch.zeros(2, width, device=maps.device)
        pieces = [maps]
        for layer in layers:
            norm, new = layer.norm1, pieces[-1]
            seen = norm.num_features
            batch_mean, batch_variance = torch.zeros(2, new.shape[1], device=maps.device).unbind()
            new = F.batch_norm(new, batch_mean, batch_variance, training=True, momentum=1.0, eps=norm.eps)
            mean[seen - new.shape[1] : seen], variance[seen - new.shape[1] : seen] = (batch_mean, batch_variance)
            norm.running_mean.lerp_(mean[:seen], norm.momentum)
            norm.running_var.lerp_(variance[:seen], norm.momentum)
            norm.num_batches_tracked += 1
            mixed = _Bottleneck.apply(_rows(new), norm.weight, norm.bias, layer.conv1.weight, shared)
            pieces.append(layer.conv2(layer.norm2(_maps(mixed, maps))))
        return torch.cat(pieces, 1)

    @staticmethod
    def _infer(maps: Tensor, layers: list[Any], width: int) -> Tensor:
        rows = _rows(maps)
        shared = rows.new_empty(len(rows), width)
        shared[:, : rows.shape[1]] = rows
        for layer in layers:
            norm, seen = layer.norm1, layer.norm1.num_features
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            shift = norm.bias - norm.running_mean * scale
            active = _rectified(shared[:, :seen], scale.to(rows.dtype), shift.to(rows.dtype))
            new = layer.conv2(layer.norm2(layer.conv1(_maps(active, maps))))
            shared[:, seen : seen + new.shape[1]] = _rows(new)
        return _maps(shared, maps)


def faster_layer(layer: Any) -> nn.Module:
    """Returns a layer of DenseNet's features in its faster form, with the same parameters."""
    if isinstance(layer, densenet.DenseBlock):
        return DenseBlock(dict(layer.items())).eval()
    if isinstance(layer, densenet.DenseTransition) and isinstance(layer.pool, nn.AvgPool2d):
        return nn.Sequential(layer.norm, layer.pool, layer.conv)  # both are linear, and so commute
    return layer
