"""Sums over the features of every pair of rows, a slice of the features at a time to bound memory."""

from collections.abc import Callable

import torch
from torch import Tensor

_COLUMNS = 2048


def pairwise(left: Tensor, right: Tensor, term: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    total = torch.zeros(len(left), len(right), dtype=torch.float64)
    for one, other in zip(left.split(_COLUMNS, 1), right.split(_COLUMNS, 1), strict=True):
        total += term(one.float().contiguous(), other.float().contiguous())
    return total


def inner_products(left: Tensor, right: Tensor, *, centred: bool = False) -> Tensor:
    """If `centred`, after taking the mean of `right`'s rows from both."""

    def term(one: Tensor, other: Tensor) -> Tensor:
        mean = other.mean(0) if centred else 0
        return (one - mean) @ (other - mean).T

    return pairwise(left, right, term)
