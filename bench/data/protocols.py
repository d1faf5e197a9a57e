"""How a dataset is divided into folds."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.data.dataset import Dataset
from bench.data.splits import Split, hold_out, k_fold
from bench.errors import BenchError, unknown
from bench.hashing import digest

_MIN_GROUPS = 4  # so that inner splits still find every class
# Sultan, Table 15: the training classes of the first and third folds. The others are their complements.
_SULTAN_HALVES = (("Cofield", "Depuy"), ("Cofield", "Tornier"))


@dataclass(frozen=True)
class Protocol:
    name: str
    folds: Callable[[Dataset, int], list[Split]]
    """From a dataset and the split seed."""
    min_groups: int = _MIN_GROUPS


def protocol_named(name: str) -> Protocol:
    if (match := re.fullmatch(r"cv([1-9]\d*)", name)) and (k := int(match[1])) > 1:
        return Protocol(name, lambda data, seed: k_fold(data.labelled, k, seed), max(k, _MIN_GROUPS))
    others = {"holdout": _holdout, "5x2cv": _five_by_two, "open-world": _open_world, "given": _given}
    if name not in others:
        raise unknown("protocol", name, ["cv10", "cvK for any K from 2", *others])
    return Protocol(name, others[name])


def _holdout(data: Dataset, seed: int) -> list[Split]:
    return [hold_out(data.labelled, 0.1, seed)]


def _five_by_two(data: Dataset, seed: int) -> list[Split]:
    return [split for repeat in range(5) for split in k_fold(data.labelled, 2, (seed, repeat))]


def _given(data: Dataset, seed: int) -> list[Split]:
    return [(np.flatnonzero(~data.held_out), np.flatnonzero(data.held_out))]


def _open_world(data: Dataset, seed: int) -> list[Split]:
    if len(data.classes) < 4:
        raise BenchError("open-world halves the classes, so it needs at least four. Use --protocol cv10.")
    order = sorted(data.classes, key=lambda name: digest(seed, name))
    halves = _SULTAN_HALVES if data.name == "shoulder-implants" else (order[: len(order) // 2], order[::2])
    labels, groups = data.labelled.labels, data.labelled.groups
    folds = []
    for half in halves:
        inside = np.isin(labels, [data.classes.index(name) for name in half])
        for test in (~inside, inside):
            # A patient with images on both sides is tested, and not trained on.
            folds.append((np.flatnonzero(~np.isin(groups, groups[test])), np.flatnonzero(test)))
    return folds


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
