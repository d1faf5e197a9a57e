"""A small head that finds enrolled classes, and leaves all other images to the model that it was added to.

It is a ridge regression onto the classes, whose leave-one-out predictions have a closed form. Those set its
thresholds, and measure it.
"""

from dataclasses import dataclass

import numpy as np

from bench.data.groups import sets_of
from bench.models.description import Enrolment, Share
from bench.results.temperature import fit_temperature

MOST_LOST = 0.05
"""The accuracy on the trained classes that the enrolled ones may cost, together, on average."""
_MOST_EXAMPLES = 1000
"""Of the trained classes. It bounds the time of an enrolment, and the size of a model."""
_RIDGE = 0.1
"""As a share of an example's squared length."""
_RIVAL_WEIGHT = 0.5
"""The trained classes have many more examples, and so larger scores. In full, they would drown a new class's own."""


def choose_examples(images: int) -> np.ndarray:
    """Returns the indices of the training images to keep as examples: all of them, or a fixed random sample."""
    return np.sort(np.random.default_rng(0).permutation(images)[:_MOST_EXAMPLES])


@dataclass(frozen=True)
class Examples:
    """The images from which a detector learns, as a row of each array."""

    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    """One patient's images, or copies of one image, share a number. They are left out together."""
    held_out: np.ndarray
    """Whether the network that gave the features never trained on the image. Only such an image can test anything."""
    right: np.ndarray
    """Whether it was predicted rightly when it was held out, so that taking it for a new class would be a loss."""

    def with_class(self, features: np.ndarray, label: int, groups: np.ndarray) -> "Examples":
        """Returns these examples, followed by new images of one class."""
        yes = np.ones(len(features), bool)
        new = Examples(features, np.full(len(features), label), self.groups.max() + 1 + groups, yes, yes)
        return Examples(**{name: np.concatenate([old, vars(new)[name]]) for name, old in vars(self).items()})


@dataclass(frozen=True)
class Detector:
    """A linear score for every class. An enrolled class wins where it leads the trained ones by its threshold."""

    weights: np.ndarray
    biases: np.ndarray
    thresholds: np.ndarray
    """For each enrolled class, as is `temperatures`."""
    temperatures: np.ndarray

    def logits(self, trained: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Returns the model's calibrated logits for its `trained` classes, followed by those of the enrolled ones."""
        leads = _leads(features @ self.weights + self.biases, trained.shape[1])
        return np.hstack([trained - trained.max(axis=1, keepdims=True), (leads - self.thresholds) / self.temperatures])


def fit_detector(examples: Examples, n_trained: int, enrolled: list[str]) -> tuple[Detector, Enrolment]:
    """Returns the detector of the `enrolled` classes, whose labels follow the trained ones, and how well it works."""
    weights, biases, left_out = _ridge(examples, n_trained + len(enrolled))
    tested = examples.held_out
    leads, labels, right = _leads(left_out[tested], n_trained), examples.labels[tested], examples.right[tested]
    is_old, thresholds, temperatures = labels < n_trained, [], []
    for label, lead in enumerate(leads.T, n_trained):
        threshold = _threshold(lead[labels == label], lead[is_old], right[is_old], MOST_LOST / len(enrolled))
        against_it = np.stack([np.zeros(len(lead)), lead - threshold], axis=1)
        thresholds.append(threshold)
        temperatures.append(fit_temperature(against_it, (labels == label).astype(int)))
    logits = (leads - thresholds) / temperatures
    is_taken = logits.max(axis=1) > 0
    is_found = is_taken & (n_trained + logits.argmax(axis=1) == labels)
    measured = Enrolment(
        found={name: Share.of(is_found[labels == label]) for label, name in enumerate(enrolled, n_trained)},
        lost=Share.of((is_taken & right)[is_old]),
    )
    return Detector(weights, biases, np.array(thresholds), np.array(temperatures)), measured


def _ridge(examples: Examples, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the weights and biases, and each example's scores by the regression that leaves out its group."""
    features = examples.features.astype(float)
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    scale = np.where(deviation > 0, deviation, 1) * np.sqrt(features.shape[1])
    rows = (features - mean) / scale
    targets = np.eye(n_classes)[examples.labels]
    inverse = np.linalg.inv(rows @ rows.T + 1 + _RIDGE * np.eye(len(rows)))  # adding 1 gives it a bias
    duals = inverse @ targets
    weights = rows.T @ duals / scale[:, None]
    residuals = duals / np.diag(inverse)[:, None]
    for group in sets_of(examples.groups):
        residuals[group] = np.linalg.solve(inverse[np.ix_(group, group)], duals[group])
    return weights, duals.sum(axis=0) - mean @ weights, targets - residuals


def _leads(scores: np.ndarray, n_trained: int) -> np.ndarray:
    """Returns how far each enrolled class's score is above a share of the best trained class's."""
    return scores[:, n_trained:] - _RIVAL_WEIGHT * scores[:, :n_trained].max(axis=1, keepdims=True)


def _threshold(new: np.ndarray, old: np.ndarray, right: np.ndarray, most_lost: float) -> float:
    """Returns the lead that lies midway between the new and the old images, or higher if that loses too many."""
    # A further image exceeds the k-th highest of n with a probability of k / (n + 1).
    k = max(1, int(most_lost * (len(old) + 1)))
    lowest_allowed = np.sort(np.where(right, old, -np.inf))[-k]
    return float(max(lowest_allowed, (new.mean() + old.mean()) / 2))
