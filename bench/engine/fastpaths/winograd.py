"""3×3 convolutions in a quarter of the multiplications, by Winograd's F(4×4, 3×3) (Lavin and Gray 2016).

Tiles of the map and the kernel are taken as polynomials, multiplied at six points an axis, and interpolated.
Every stage is a matrix product, so autograd gives the gradients at the same saving.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_TILE = 4
_POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)
"""And infinity."""
_SPAN = len(_POINTS) + 1
_PARTS = 3
"""A wide kernel at all 36 points is past the size that malloc keeps, and would be faulted in at every step."""
_LEAST_CHANNELS = 128
_LEAST_POSITIONS = 400
_SIDES = range(4, 129)
"""Outside these three limits, the transforms cost about as much as they save."""


class Winograd(TorchFunctionMode):
    """A context in which any network's wide 3×3 convolutions take this way. The results differ only by rounding."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7 and _is_worthwhile(*args):
            maps, weight, bias = args[:3]
            return convolve(maps, weight) if bias is None else convolve(maps, weight) + bias[:, None, None]
        return func(*args, **kwargs or {})


def _is_worthwhile(maps: Tensor, weight: Tensor, bias: Tensor | None, *geometry: object) -> bool:
    """Its arguments are those that `nn.Conv2d` passes, which end with stride, padding, dilation and groups."""
    if maps.ndim != 4 or weight.shape[2:] != (3, 3) or geometry != ((1, 1), (1, 1), (1, 1), 1):
        return False
    images, _, height, width = maps.shape
    is_large = min(weight.shape[:2]) >= _LEAST_CHANNELS and images * height * width >= _LEAST_POSITIONS
    return is_large and height in _SIDES and width in _SIDES


def convolve(maps: Tensor, weight: Tensor) -> Tensor:
    """Returns what `conv2d` with a padding of one would, for float32 on the CPU."""
    images, channels, height, width = maps.shape
    (into_rows, out_of_rows), (into_columns, out_of_columns) = _along(height), _along(width)
    down, across = len(into_rows) // _SPAN, len(into_columns) // _SPAN

    tiles = _on_both_axes(into_rows, into_columns, maps.permute(2, 3, 0, 1).flatten(2))
    tiles = tiles.view(down, _SPAN, across, _SPAN, -1).permute(1, 3, 0, 2, 4).reshape(_SPAN**2, -1, channels)
    taps = weight.permute(2, 3, 1, 0).reshape(9, -1)
    parts = zip(tiles.chunk(_PARTS), _of_kernels().chunk(_PARTS), strict=True)
    products = torch.cat([part @ (evaluation @ taps).view(len(part), channels, -1) for part, evaluation in parts])
    products = products.view(_SPAN, _SPAN, down, across, -1).permute(2, 0, 3, 1, 4)
    outputs = _on_both_axes(out_of_rows.T, out_of_columns.T, products.reshape(down * _SPAN, across * _SPAN, -1))
    return outputs.unflatten(2, (images, -1)).permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def _on_both_axes(of_rows: Tensor, of_columns: Tensor, values: Tensor) -> Tensor:
    """`values` are shaped (rows, columns, the rest)."""
    rows = (of_rows @ values.flatten(1)).view(len(of_rows), *values.shape[1:])
    return torch.bmm(of_columns.expand(len(rows), -1, -1), rows)


def _evaluation(terms: int) -> Tensor:
    """From a polynomial's coefficients to its values at the points."""
    return torch.cat([torch.tensor(_POINTS)[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])


@functools.cache
def _of_kernels() -> Tensor:
    return torch.kron(_evaluation(3), _evaluation(3))


@functools.cache
def _along(size: int) -> tuple[Tensor, Tensor]:
    """The transforms into and out of an axis's tiles, both shaped (tiles × points, size). They hold the padding."""
    tiles = -(-size // _TILE)
    into = torch.zeros(tiles, _SPAN, tiles * _TILE + 2)
    for tile in range(tiles):
        into[tile, :, tile * _TILE : tile * _TILE + _SPAN] = _evaluation(_SPAN).double().inverse().T
    out_of = torch.block_diag(*[_evaluation(_TILE)] * tiles)
    return into.flatten(0, 1)[:, 1 : size + 1].contiguous(), out_of[:, :size].contiguous()
