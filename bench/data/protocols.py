"""Protocols. Each one splits a dataset into folds, evaluates a model on a fold, and names its significance tests.

To add one, write its class here and list it in `_FIXED`.
"""

import re
import typing
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bench.data.cards import card_named
from bench.data.images import Images, Labelled
from bench.data.splits import Split, hold_out, k_fold
from bench.errors import BenchError, unknown
from bench.hashing import digest

if TYPE_CHECKING:  # it brings in the decoders, which reading results can do without
    from bench.data.dataset import Dataset

DEFAULT_PROTOCOL = "cv10"
EXTERNAL = "external"
CORRECTED_T = "Nadeau–Bengio t-test"
MCNEMAR = "exact McNemar test"
FIVE_BY_TWO = "5×2cv paired t-test"


class Classifier(typing.Protocol):
    """What a protocol needs of a fitted model."""

    gives_probabilities: bool

    def checked_scores(self, images: Images, n_classes: int) -> np.ndarray:
        """Returns each image's score for each class."""

    def embed(self, images: Images) -> np.ndarray:
        """Returns each image's feature vector."""


class Evaluation(NamedTuple):
    """A model's answers for a fold's test images."""

    predicted: np.ndarray
    probabilities: np.ndarray | None
    predicted_inclusive: np.ndarray | None = None
    """Where images go to the nearest class mean: the answers with each image counted in its own class's mean."""


class Protocol(ABC):
    """A way of testing a method on a dataset."""

    name: str
    description = "a protocol of its own"
    """How a paper would name it."""
    tests: tuple[str, ...] = (MCNEMAR,)
    """The published significance tests that suit it, which are shown beside the deciding one."""
    parts = 1
    """If it has several folds, each tests one of this many parts of the images."""
    min_groups = 4
    """The patients or independent images that a class needs, so that inner splits still find every class."""
    keeps_given_split = False
    tests_unseen_classes = False
    """Whether the test images are of classes that were not trained on, and so are classified by their embeddings."""

    @abstractmethod
    def folds(self, dataset: "Dataset", seed: int) -> list[Split]:
        """Returns each fold's training and test images."""

    def relabel(self, train: Labelled) -> Labelled:
        """Returns a fold's training part with the labels that a method is to learn."""
        return train

    def evaluate(self, model: Classifier, test: Labelled) -> Evaluation:
        """Returns the model's answers for a fold's test part."""
        scores = model.checked_scores(test.images, test.n_classes)
        return Evaluation(scores.argmax(axis=1), scores if model.gives_probabilities else None)


class CrossValidation(Protocol):
    """Stratified k-fold cross-validation (Sultan)."""

    tests = (CORRECTED_T, MCNEMAR)

    def __init__(self, k: int) -> None:
        self.parts, self.name, self.min_groups = k, f"cv{k}", max(k, self.min_groups)
        self.description = f"stratified {k}-fold cross-validation"

    def folds(self, dataset: "Dataset", seed: int) -> list[Split]:
        """Returns k folds, which together test each image once."""
        return k_fold(dataset.labelled, self.parts, seed)


class Holdout(Protocol):
    """One stratified split (Sivari)."""

    name, description = "holdout", "one stratified split that tested a tenth of the images"

    def folds(self, dataset: "Dataset", seed: int) -> list[Split]:
        """Returns one fold, which tests a tenth of the images."""
        return [hold_out(dataset.labelled, 0.1, seed)]


class FiveByTwo(Protocol):
    """Five repeats of two-fold cross-validation (Sivari)."""

    name, tests, parts = "5x2cv", (FIVE_BY_TWO,), 2
    description = "five repeats of stratified two-fold cross-validation"

    def folds(self, dataset: "Dataset", seed: int) -> list[Split]:
        """Returns ten folds, in the order of the repeats."""
        return [split for repeat in range(5) for split in k_fold(dataset.labelled, 2, (seed, repeat))]


class Given(Protocol):
    """The dataset's own split."""

    name, keeps_given_split = "given", True
    description = "the dataset's own split"

    def folds(self, dataset: "Dataset", seed: int) -> list[Split]:
        """Returns one fold, which tests the images that the dataset sets aside."""
        return [(np.flatnonzero(~dataset.held_out), np.flatnonzero(dataset.held_out))]


class External(Given):
    """Trains on one whole dataset, and tests on another, which `--test` names."""

    name, description = EXTERNAL, "training on the whole dataset and testing on a second one"


class OpenWorld(Protocol):
    """Trains on half the classes, and sends each image of the others to the nearest class mean (Sultan, §3.4)."""

    name, tests, parts, tests_unseen_classes = "open-world", (), 2, True
    description = "training on half the classes and sending each image of the others to the nearest class mean"

    def folds(self, dataset: "Dataset", seed: int) -> list[Split]:
        """Returns four folds: two halvings of the classes, each both ways round."""
        if len(dataset.classes) < 4:
            raise BenchError("open-world halves the classes, so it needs at least four. Use --protocol cv10.")
        order, card = sorted(dataset.classes, key=lambda name: digest(seed, name)), card_named(dataset.key)
        labels, groups = dataset.labelled.labels, dataset.labelled.groups
        folds = []
        for half in (card and card.open_world_halves) or (order[: len(order) // 2], order[::2]):
            inside = np.isin(labels, [dataset.classes.index(name) for name in half])
            for test in (~inside, inside):
                # A patient with images on both sides is tested, and not trained on.
                folds.append((np.flatnonzero(~np.isin(groups, groups[test])), np.flatnonzero(test)))
        return folds

    def relabel(self, train: Labelled) -> Labelled:
        """Returns the training part with its own classes numbered from zero."""
        classes, labels = np.unique(train.labels, return_inverse=True)
        grades = None if train.grades is None else train.grades[classes]
        return replace(train, labels=labels, n_classes=len(classes), grades=grades)

    def evaluate(self, model: Classifier, test: Labelled) -> Evaluation:
        """Returns the nearest class mean of each test image's embedding."""
        embeddings = model.embed(test.images)
        inclusive = nearest_mean(embeddings, test.labels, None)
        return Evaluation(nearest_mean(embeddings, test.labels, test.groups), None, inclusive)


_FIXED = {protocol.name: protocol for protocol in (Holdout(), FiveByTwo(), OpenWorld(), Given(), External())}


def protocol_named(name: str) -> Protocol:
    """Returns the protocol that this value of `--protocol` means."""
    if (match := re.fullmatch(r"cv([1-9]\d{0,8})", name)) and int(match[1]) > 1:
        return CrossValidation(int(match[1]))
    if name not in _FIXED:
        raise unknown("protocol", name, [DEFAULT_PROTOCOL, "cvK for any K from 2", *_FIXED])
    return _FIXED[name]


def nearest_mean(embeddings: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Returns each image's nearest class, and of equally near ones the commonest.

    With `groups`, a query and its patient's other images are left out of every mean.
    """
    embeddings, classes = embeddings.astype(float), np.unique(labels)
    members = (labels == classes[:, None]).astype(float)
    sums, counts = members @ embeddings, members.sum(axis=1)
    predicted = np.empty(len(labels), dtype=int)
    for index, query in enumerate(embeddings):
        own = np.zeros(len(labels), dtype=bool) if groups is None else groups == groups[index]
        left = counts - members[:, own].sum(axis=1)
        means = (sums - members[:, own] @ embeddings[own]) / np.maximum(left, 1)[:, None]
        distances = np.where(left > 0, np.linalg.norm(means - query, axis=1), np.inf)
        predicted[index] = classes[np.lexsort((-left, distances))[0]]
    return predicted
