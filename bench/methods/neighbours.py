"""k-NN from a distance matrix, which every k can then share."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bench.methods.pairwise import inner_products, pairwise

Metric = Literal["manhattan", "euclidean", "cosine"]


def distances(queries: Tensor, known: Tensor, metric: Metric) -> np.ndarray:
    if metric == "manhattan":
        return pairwise(queries, known, lambda one, other: torch.cdist(one, other, p=1)).numpy()
    products = inner_products(queries, known)
    mine, theirs = (torch.stack([row.double().square().sum() for row in rows]) for rows in (queries, known))
    if metric == "cosine":
        return (1 - products / (mine[:, None] * theirs).sqrt().clamp_min(1e-30)).clamp_min(0).numpy()
    return (mine[:, None] + theirs - 2 * products).clamp_min(0).sqrt().numpy()


def vote(apart: np.ndarray, labels: np.ndarray, n_classes: int, k: int, *, by_distance: bool) -> np.ndarray:
    nearest = np.argsort(apart, axis=1, kind="stable")[:, :k]
    weights = 1 / np.maximum(np.take_along_axis(apart, nearest, 1), 1e-12) if by_distance else np.ones(nearest.shape)
    votes = (np.eye(n_classes)[labels[nearest]] * weights[:, :, None]).sum(axis=1)
    return votes / votes.sum(axis=1, keepdims=True)
