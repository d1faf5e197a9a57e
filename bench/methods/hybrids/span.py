"""Wide features, in the few coordinates that a linear head can use.

An L2-regularised linear model's weights lie in the span of its training rows. In an orthonormal basis of
that span, the problem and its solution are the same, with no more features than rows.
"""

from dataclasses import dataclass

import numpy as np
import torch

from bench.methods.base import State

MAX_ROWS = 8000
"""Past this, the basis, whose cost is cubic in the rows, is dearer than the fits that it shortens."""


def is_worthwhile(rows: int, features: int) -> bool:
    """Tells whether a head is fitted sooner in the span of this many rows than on all their features."""
    return 2 * rows <= features and rows <= MAX_ROWS


@dataclass(frozen=True)
class Span:
    """A transformer from wide rows to their coordinates in an orthonormal basis of the training rows' span."""

    basis: np.ndarray
    means: np.ndarray | None
    """Of the training rows' inner products, if centred."""

    def project(self, products: np.ndarray) -> np.ndarray:
        """Returns the coordinates of other rows, from their inner products with the training rows."""
        return _centred(products, self.means) @ self.basis

    def state(self) -> State:
        """Returns what a saved model needs of it."""
        return {name: torch.from_numpy(array) for name, array in vars(self).items() if array is not None}

    @classmethod
    def restore(cls, state: State) -> "Span":
        """Returns the span whose `state` this includes."""
        means = state.get("means")
        return cls(np.asarray(state["basis"]), None if means is None else np.asarray(means))


def span_of(products: np.ndarray, *, centred: bool) -> tuple[Span, np.ndarray]:
    """Returns the span and the rows' coordinates in it, from their inner products.

    If centred, the coordinates are the principal components. Centring changes nothing for a model whose intercept
    is not penalised.
    """
    means = products.mean(axis=0, dtype=float) if centred else None
    values, vectors = (part.numpy() for part in torch.linalg.eigh(torch.from_numpy(_centred(products, means))))
    values, vectors = values[::-1].clip(1e-30), vectors[:, ::-1]
    rank = (values > 1e-9 * values[0]).sum()
    roots, vectors = np.sqrt(values[:rank]), vectors[:, :rank]
    return Span(vectors / roots, means), vectors * roots


def _centred(products: np.ndarray, means: np.ndarray | None) -> np.ndarray:
    if means is None:
        return products.astype(float)
    shifted = products - means
    return shifted - shifted.mean(axis=1, keepdims=True)
