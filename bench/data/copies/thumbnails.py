"""The small grey squares on which copies are sought, and the arithmetic on them that every step shares.

A point is (x, y) from a thumbnail's centre, with the side as the unit. Only a central disc is looked at, because
rotation keeps it and fills the corners.
"""

import functools

import numpy as np
from PIL import Image

SIDE = 64
_RADIUS = 0.42


def thumbnails_of(picture: Image.Image) -> np.ndarray:
    """Returns one to three views of a picture, each stretched to a square.

    The whole picture matches a copy that was cropped or stretched. The central square of an oblong one matches a copy
    that was rotated. The part between any bars that pad it matches a copy that was padded otherwise.
    """
    grey = picture.convert("L")
    grey = grey.reduce(max(1, min(grey.size) // (4 * SIDE)))
    (width, height), least = grey.size, min(grey.size)
    margins = [(0.0, 0.0)]
    if max(width, height) > 1.1 * least:
        margins.append(((width - least) / 2, (height - least) / 2))
    pixels = np.asarray(grey)
    across, down = _bar_width(pixels), _bar_width(pixels.T)
    if (across > width / 30) != (down > height / 30):
        margins.append((across, down))
    boxes = [(x, y, width - x, height - y) for x, y in margins]
    return np.stack([grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box) for box in boxes])


def _bar_width(pixels: np.ndarray) -> int:
    """Returns how many columns at each side are of one level, give or take JPEG's noise."""
    varies = np.ptp(pixels, axis=0) > 12
    return int((varies | varies[::-1]).argmax())


def blurred(thumbnails: np.ndarray, sigma: float, side: int = SIDE) -> np.ndarray:
    """Returns the thumbnails at this side, after a Gaussian blur whose `sigma` is in their own pixels."""
    weights = _blur_weights(sigma, side)
    return weights @ thumbnails.astype(np.float32, copy=False) @ weights.T


@functools.cache
def _blur_weights(sigma: float, side: int) -> np.ndarray:
    return gaussian_weights((np.arange(side) + 0.5) / side - 0.5, sigma)


def detail(thumbnails: np.ndarray, finest: float, coarsest: float) -> np.ndarray:
    """Returns the thumbnails' structure between two scales, as a difference of Gaussians."""
    return blurred(thumbnails, finest) - blurred(thumbnails, coarsest)


def texture(thumbnails: np.ndarray) -> np.ndarray:
    """Returns the structure at half size, with faint parts raised so that one strong edge does not outweigh them."""
    structure = detail(thumbnails, 1.1, 3.0)
    contrast = np.sqrt(blurred(structure**2, 2.5))
    evened = structure / (contrast + 0.25 * contrast.mean(axis=(1, 2), keepdims=True) + 0.1)
    return blurred(evened, 0.5, SIDE // 2)


def gaussian_weights(places: np.ndarray, sigma: float) -> np.ndarray:
    """Returns, for each coordinate, the weights of a line of pixels that give the blurred value there."""
    distances = (places[..., None] + 0.5) * SIDE - 0.5 - np.arange(SIDE)
    weights = np.exp(-np.minimum(0.5 * (distances / sigma) ** 2, 30))  # the cap avoids slow denormal numbers
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)


@functools.cache
def grid(side: int) -> np.ndarray:
    """Returns the points of all the pixels of a square of this side, as the columns (x, y, 1)."""
    y, x = (np.mgrid[:side, :side].reshape(2, -1) + 0.5) / side - 0.5
    return np.stack([x, y, np.ones_like(x)]).astype(np.float32)


@functools.cache
def disc(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns which pixels of a square of this side lie in the disc, and their points."""
    inside = np.hypot(*grid(side)[:2]) <= _RADIUS
    return inside.reshape(side, side), np.ascontiguousarray(grid(side)[:, inside])


def normalised(vectors: np.ndarray) -> np.ndarray:
    """Returns the vectors along the last axis at unit length."""
    return vectors / (np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None] + 1e-9)
