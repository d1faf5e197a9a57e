"""Sultan's open world (§3.4): an image of an unseen class goes to the nearest class mean."""

import numpy as np


def nearest_mean(embeddings: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """With `groups`, a query and its patient's other images are left out of every mean."""
    embeddings, classes = embeddings.astype(float), np.unique(labels)
    members = (labels == classes[:, None]).astype(float)
    sums, counts = members @ embeddings, members.sum(axis=1)
    predicted = np.empty(len(labels), dtype=int)
    for index, query in enumerate(embeddings):
        own = np.zeros(len(labels), dtype=bool) if groups is None else groups == groups[index]
        left = counts - members[:, own].sum(axis=1)
        means = (sums - members[:, own] @ embeddings[own]) / np.maximum(left, 1)[:, None]
        predicted[index] = classes[np.where(left > 0, np.linalg.norm(means - query, axis=1), np.inf).argmin()]
    return predicted
