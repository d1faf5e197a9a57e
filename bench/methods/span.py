"""Wide features, in the few coordinates that a linear head can use.

An L2-regularised linear model's weights lie in the span of its training rows. In an orthonormal basis of
that span, the problem and its solution are the same, with no more features than rows.
"""

import numpy as np
import torch

MAX_ROWS = 8000
"""Past this, the basis, whose cost is cubic in the rows, is dearer than the fits that it shortens."""


def pays(rows: int, features: int) -> bool:
    return 2 * rows <= features and rows <= MAX_ROWS


class Span:
    def __init__(self, products: np.ndarray, *, centred: bool) -> None:
        """From the rows' inner products. Centring changes nothing for a model whose intercept is not penalised."""
        self._means = products.mean(axis=0, dtype=float) if centred else None
        values, vectors = (part.numpy() for part in torch.linalg.eigh(torch.from_numpy(self._centred(products))))
        values, vectors = values[::-1].clip(1e-30), vectors[:, ::-1]
        rank = (values > 1e-9 * values[0]).sum()
        roots, vectors = np.sqrt(values[:rank]), vectors[:, :rank]
        self.coordinates = vectors * roots
        """Of the training rows. If centred, the columns are their principal components."""
        self._basis = vectors / roots

    def project(self, products: np.ndarray) -> np.ndarray:
        """From the inner products of other rows with the training rows."""
        return self._centred(products) @ self._basis

    def _centred(self, products: np.ndarray) -> np.ndarray:
        if self._means is None:
            return products.astype(float)
        shifted = products - self._means
        return shifted - shifted.mean(axis=1, keepdims=True)
