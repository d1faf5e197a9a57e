"""Wide features, in the few coordinates that a linear head can use.

An L2-regularised linear model's weights lie in the span of its training rows. In an orthonormal basis of
that span, the problem and its solution are the same, with no more features than rows.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.methods.pairwise import inner_products

MAX_ROWS = 8000
"""Past this, the basis, whose cost is cubic in the rows, is dearer than the fits that it shortens."""


def pays(rows: int, features: int) -> bool:
    return 2 * rows <= features and rows <= MAX_ROWS


@dataclass(frozen=True)
class Span:
    coordinates: np.ndarray
    """Of the training rows. The columns are orthogonal; if centred, they are the principal components."""
    _basis: Tensor
    _centred: bool

    @classmethod
    def of(cls, rows: Tensor, *, centred: bool) -> "Span":
        """Centring changes nothing for a model whose intercept is not penalised, and helps its solver."""
        values, vectors = torch.linalg.eigh(inner_products(rows, rows, centred=centred))
        values, vectors = values.flip(0).clamp_min(1e-30), vectors.flip(1)
        rank = int((values > 1e-9 * values[0]).sum())
        roots, vectors = values[:rank].sqrt(), vectors[:, :rank]
        return cls((vectors * roots).numpy(), vectors / roots, centred)

    def project(self, queries: Tensor, rows: Tensor) -> np.ndarray:
        return (inner_products(queries, rows, centred=self._centred) @ self._basis).numpy()
