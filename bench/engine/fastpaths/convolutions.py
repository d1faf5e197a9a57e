"""Which convolutions are faster as matrix products, when a CPU trains in float32."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from bench.engine.fastpaths import winograd

_LEAST_CHANNELS = 128
_LEAST_POSITIONS = 400
_SIDES = range(4, 129)
"""Outside these three limits, Winograd's transforms cost about as much as they save."""


class AsMatrixProducts(TorchFunctionMode):
    """Within it, any network's wide convolutions are rerouted. The results differ only by rounding."""

    def __init__(self, fast_paths: frozenset[str]) -> None:
        super().__init__()
        self._conv2d = functools.partial(_conv2d, fast_paths)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (self._conv2d if func is torch.conv2d else func)(*args, **kwargs or {})


def _conv2d(
    fast_paths: frozenset[str],
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Its parameters are named as torch's. It knows a layer by the pairs that `nn.Conv2d` passes."""
    if stride == dilation == (1, 1) and groups == 1 and input.ndim == 4 and min(weight.shape[:2]) >= _LEAST_CHANNELS:
        kernel, (images, _, height, width) = weight.shape[2:], input.shape
        if kernel == (1, 1) and padding == (0, 0) and "matrix_products" in fast_paths:
            return F.linear(input.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
        is_worthwhile = height in _SIDES and width in _SIDES and images * height * width >= _LEAST_POSITIONS
        if kernel == (3, 3) and padding == (1, 1) and is_worthwhile and "winograd" in fast_paths:
            outputs = winograd.convolve(input, weight)
            return outputs if bias is None else outputs + bias[:, None, None]
    return torch.conv2d(input, weight, bias, stride, padding, dilation, groups)
