"""What in an image a model's answer rests on, found by hiding one square at a time (Zeiler and Fergus 2014).

It asks only for the model's answers, so it suits every method.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.data.images import Images
from bench.engine.views import resized
from bench.hashing import digest_bytes
from bench.models.predictor import Predictor

_CELLS = 32
"""The side of the grid on which squares are placed, and of the map."""
_ROUNDS = ((16, 9), (8, 16), (4, 14))
"""The side of each round's squares, in cells, and how many of them are tried."""
_ROUNDING = 1e-3
"""A change in log-odds that is too small to count."""


@dataclass(frozen=True)
class Evidence:
    """How much each part of an image speaks for one class."""

    map: np.ndarray
    """For each cell of a grid, how far the class's log-odds fall when it is hidden, averaged over the rounds."""
    strongest: np.ndarray | None
    """The square, as a mask on that grid, whose hiding lowers the class's probability most. None if none lowers it."""
    probability_without: float
    """The class's probability with that square hidden."""


def find_evidence(predictor: Predictor, image: Images, label: int) -> Evidence:
    """Returns the evidence in one image for the class `label`.

    The first round covers the image with large squares. Each later one tries smaller squares, in the places that
    have mattered most. That bounds the cost at 40 predictions.
    """
    (picture,) = image.pictures
    whole = _log_odds(predictor, image, [picture], label)[0]
    total = np.zeros((_CELLS, _CELLS))
    tried: list[tuple[float, np.ndarray]] = []
    for side, count in _ROUNDS:
        squares = _squares(side)
        importance = (squares * np.abs(total)).sum(axis=(1, 2))
        squares = squares[np.argsort(-importance, kind="stable")[:count]]
        log_odds = _log_odds(predictor, image, [painted_over(picture, square) for square in squares], label)
        total += np.tensordot(whole - log_odds, squares, 1) / squares.sum(axis=0).clip(min=1)
        tried += zip(log_odds, squares, strict=True)
    lowest, square = min(tried, key=lambda one: one[0])
    strongest = square if lowest < whole - _ROUNDING else None
    return Evidence(total / len(_ROUNDS), strongest, float(torch.tensor(lowest).sigmoid()))


def _squares(side: int) -> np.ndarray:
    """Returns masks of all the squares of this side, each of which half overlaps its neighbours."""
    starts, cells = np.arange(0, _CELLS - side + 1, side // 2), np.arange(_CELLS)
    spans = [(start <= cells) & (cells < start + side) for start in starts]
    return np.stack([np.outer(down, across) for down in spans for across in spans])


def painted_over(picture: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Returns the picture with a square filled from around it. A flat patch would add edges, which are evidence too."""
    pixels, mask = torch.tensor(picture)[None].float(), torch.tensor(square)[None, None].float()
    surroundings = _smoothed(resized(pixels, _CELLS) * (1 - mask)) / _smoothed(1 - mask)
    side = picture.shape[-1]
    return pixels.lerp(resized(surroundings, side), resized(mask, side))[0].round().byte().numpy()


def _smoothed(values: Tensor) -> Tensor:
    """Returns, for each cell, a sum over the grid in which nearer cells weigh far more."""
    cells = torch.arange(_CELLS)
    weights = (-(cells[:, None] - cells).abs() / 2).exp()
    return weights @ values @ weights


def _log_odds(predictor: Predictor, image: Images, pictures: list[np.ndarray], label: int) -> np.ndarray:
    """Returns the class's calibrated log-odds for altered copies of an image."""
    # Copies keep its id, and so get the same random views. Models remember work by key, so each needs its own.
    keys = tuple(digest_bytes(picture.tobytes()) for picture in pictures)
    logits = predictor.logits(Images(image.ids * len(pictures), keys, tuple(pictures), image.channels))
    return logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
