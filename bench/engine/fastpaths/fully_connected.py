"""VGG's fully connected layers on a CPU. timm writes them as convolutions, which run several times more slowly."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GradientBuffer = dict[torch.dtype, Tensor]
"""A matrix of the weights' shape for each precision. At 400 MB, a new one at each step costs more than the step."""
_buffers: WeakKeyDictionary[nn.Module, GradientBuffer] = WeakKeyDictionary()


def _matrix(buffer: GradientBuffer, weight: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype not in buffer:
        buffer[dtype] = torch.empty_like(weight, dtype=dtype)
    return buffer[dtype].detach()  # autograd adopts a gradient uncopied only if nothing else holds that tensor


class _Product(torch.autograd.Function):
    """`rows @ weight.T` in the rows' precision."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, buffer: GradientBuffer) -> Tensor:
        cast = weight if weight.dtype == rows.dtype else _matrix(buffer, weight, rows.dtype).copy_(weight)
        ctx.save_for_backward(rows, weight, cast)
        ctx.buffer = buffer
        return rows @ cast.T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        rows, weight, cast = ctx.saved_tensors
        of_rows = gradient @ cast
        of_cast = torch.mm(gradient.T, rows, out=_matrix(ctx.buffer, weight, rows.dtype))  # over the cast, now spent
        return of_rows, _matrix(ctx.buffer, weight, weight.dtype).copy_(of_cast), None


class FullyConnected(nn.Conv2d):
    """Takes an unpadded convolution's place and parameters. Over an input of its kernel's size, it is one product."""

    def __init__(self, layer: nn.Conv2d, buffered: bool = True) -> None:
        super().__init__(layer.in_channels, layer.out_channels, layer.kernel_size[0], device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.buffered = buffered

    def forward(self, maps: Tensor) -> Tensor:
        """Returns what the convolution would."""
        if not (maps.is_cpu and maps.shape[2:] == self.kernel_size):
            return super().forward(maps)
        rows, weight = (tensor.permute(0, 2, 3, 1).flatten(1) for tensor in (maps, self.weight))
        # A gradient that is still held lies in the buffer.
        if self.buffered and self.training and self.weight.grad is None:
            rows = rows.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else rows
            outputs = _Product.apply(rows, weight, _buffers.setdefault(self, {})) + self.bias
        else:
            outputs = F.linear(rows, weight, self.bias)
        return outputs[:, :, None, None]
