"""Whether a picture's size, borders, brightness or saturation alone gives its label away."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from PIL import Image

from bench.data.images import Labelled
from bench.data.splits import k_fold
from bench.hashing import digest, digest_bytes
from bench.workspace import CacheFolders

_SHUFFLES = 999
_BORDER = 3
"""Pixels of a 64-pixel thumbnail."""
_MOST_IMAGES = 3000
_FOLDS = 4
_VERSION = 1
"""Raise it when the test changes, so that it is run again."""


@dataclass(frozen=True)
class Shortcut:
    """How well one clue that should be irrelevant, such as an image's size, predicts the label."""

    clue: str
    balanced_accuracy: float
    chance: float
    p: float
    predicts: bool


def clues_of(picture: Image.Image, thumbnail: np.ndarray) -> dict[str, np.ndarray]:
    """Returns a picture's features for each clue."""
    edges = np.stack([thumbnail[:_BORDER], thumbnail[-_BORDER:], thumbnail.T[:_BORDER], thumbnail.T[-_BORDER:]])
    edges, saturation = edges.reshape(4, -1), 0.0
    if picture.mode == "RGB":
        sampled = picture.resize(thumbnail.shape, Image.Resampling.NEAREST)
        saturation = float(np.asarray(sampled.convert("HSV").getchannel("S")).mean())
    return {
        "size": np.array([*picture.size, picture.width / picture.height]),
        "borders": np.concatenate([edges.mean(axis=1), edges.std(axis=1), edges.max(axis=1)]),
        "brightness": np.array([thumbnail.mean()]),
        "saturation": np.array([saturation]),
    }


def find_shortcuts(clues: Sequence[dict[str, np.ndarray]], data: Labelled, cache: CacheFolders) -> list[Shortcut]:
    """Tests whether each clue predicts the label. `data` holds the images that the clues are of, in the same order."""
    # A group's images are not independent evidence, so one of each of its classes stands for it.
    chosen = np.sort(np.unique(data.groups * data.n_classes + data.labels, return_index=True)[1])[:_MOST_IMAGES]
    data, tables = data.take(chosen), {name: np.stack([clues[at][name] for at in chosen.tolist()]) for name in clues[0]}
    if len(set(data.groups)) < 2 * _FOLDS:
        return []
    arrays = (data.labels, data.groups, *tables.values())
    key = digest(_VERSION, data.images.ids, [digest_bytes(array.tobytes()) for array in arrays])
    found = cache.remembered(
        f"checks/shortcuts-{key}.json", lambda: [asdict(_test(*clue, data)) for clue in tables.items()]
    )
    return [Shortcut(**fields) for fields in found]


def _test(clue: str, features: np.ndarray, data: Labelled) -> Shortcut:
    """Cross-validates a random forest on the features, and compares it with chance by a permutation test."""
    counts = np.bincount(data.labels)
    chance = 1 / int(np.count_nonzero(counts))
    if not np.ptp(features, axis=0).any():
        return Shortcut(clue, chance, chance, 1.0, predicts=False)
    from sklearn.ensemble import RandomForestClassifier

    predicted = np.zeros_like(data.labels)
    for train, test in k_fold(data, _FOLDS, "shortcuts"):
        if len(test):
            forest = RandomForestClassifier(20, min_samples_leaf=5, class_weight="balanced", random_state=0)
            predicted[test] = forest.fit(features[train], data.labels[train]).predict(features[test])
    weights = chance / counts[data.labels]
    score = float(weights @ (predicted == data.labels))
    shuffle = np.random.RandomState(0).permutation
    as_good = sum(weights @ (shuffle(predicted) == data.labels) >= score - 1e-12 for _ in range(_SHUFFLES))
    p = float(as_good + 1) / (_SHUFFLES + 1)
    return Shortcut(clue, score, chance, p, predicts=p < 0.01)
