"""Augmentations. Each view of an image is an affine map, so whole batches are warped on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from bench.hashing import derive_seed

RIA_VIEWS = 37
"""The original and 36 rotations, of which the last is a whole turn (Sultan, Table 5)."""
SHIFT_VIEWS = 4
FRESH_EACH_EPOCH = ("random", "affine")
NEAREST_FILL = ("shift", "affine")
IDENTITY = np.eye(3)[:2].astype(np.float32)


class Jitter(NamedTuple):
    """A random augmentation whose strength is tuned. Its maps have a third row, which starts with log gamma."""

    rotation: float
    """Degrees either way."""
    mirror: bool
    shift: float
    zoom: float
    gamma: float
    """Like `zoom`, the largest logarithm."""


Aug = str | Jitter


def count_views(aug: Aug, wanted: int) -> int:
    """Returns how many fixed views an augmentation gives, when this many are wanted."""
    return min(wanted, {"none": 1, "shift": SHIFT_VIEWS, "ria": RIA_VIEWS}.get(str(aug), wanted))


def fixed_views(aug: Aug, ids: Sequence[str], wanted: int) -> np.ndarray:
    """Returns affine maps shaped (images, views, 2, 3). The first view is the original; the others depend on the id."""
    count = count_views(aug, wanted)
    if aug == "ria":
        steps = np.arange(count) if count == RIA_VIEWS else np.arange(count) * 36 // count
        return np.tile(rotations(10.0 * steps)[:, :2].astype(np.float32), (len(ids), 1, 1, 1))
    maps = np.tile(np.eye(3, dtype=np.float32) if isinstance(aug, Jitter) else IDENTITY, (len(ids), count, 1, 1))
    if count > 1:
        maps[:, 1:] = _drawn(aug, ids, count - 1, "fixed")
    return maps


def training_views(aug: Aug, ids: Sequence[str], wanted: int, epochs: int, seed: int) -> np.ndarray:
    """Returns the maps to train on: up to `wanted` fixed views or, for a random augmentation, a fresh one an epoch."""
    if isinstance(aug, Jitter) or aug in FRESH_EACH_EPOCH:
        return _drawn(aug, ids, epochs, seed)
    return fixed_views(aug, ids, wanted)


def within_crops(maps: np.ndarray, centres: np.ndarray, side: float) -> np.ndarray:
    """Returns the same views of a square crop of each image. `side` is a share of the image's, which spans -1 to 1."""
    cropped = maps.copy()
    cropped[:, :, :2] *= side
    cropped[:, :, :2, 2] += centres[:, None]
    return cropped


def rotations(degrees: np.ndarray) -> np.ndarray:
    """Returns anticlockwise rotations about the centre, as 3×3 maps from an output position to the one it samples."""
    radians = np.deg2rad(degrees % 360)
    maps = np.tile(np.eye(3), (len(degrees), 1, 1))
    maps[:, 0, 0] = maps[:, 1, 1] = np.cos(radians)
    maps[:, 1, 0] = np.sin(radians)
    maps[:, 0, 1] -= maps[:, 1, 0]
    return maps


def warp(pixels: Tensor, maps: Tensor, *, nearest_fill: bool = False) -> Tensor:
    """Returns the images under these maps, bilinearly. What lies outside a picture is black, or its nearest pixel."""
    if maps.shape[1] == 3:
        pixels = pixels ** maps[:, 2, 0, None, None, None].exp()
    grid = F.affine_grid(maps[:, :2], list(pixels.shape), align_corners=False)
    if nearest_fill:
        edge = 1 - 1 / pixels.shape[-1]
        grid = grid.clamp(-edge, edge)
    return F.grid_sample(pixels, grid, align_corners=False)


def _drawn(aug: Aug, ids: Sequence[str], count: int, seed: object) -> np.ndarray:
    if isinstance(aug, Jitter):
        return _jittered(aug, _uniform("jitter", ids, count, seed)).reshape(len(ids), count, 3, 3)
    turn, across, down, shear, zoom_x, zoom_y = _uniform(aug, ids, count, seed)
    degrees, reach = {"random": (180, 0.1), "shift": (0, 0.2), "affine": (40, 0.2)}[aug]
    move = np.tile(np.eye(3), (len(turn), 1, 1))
    move[:, 0, 2], move[:, 1, 2] = 2 * reach * across, 2 * reach * down  # the picture spans -1 to 1
    if aug == "affine":  # Keras: the shear is in degrees, and each axis has its own zoom
        angle = np.deg2rad(0.2 * shear)
        move[:, 0, 0] = 1 + 0.2 * zoom_x
        move[:, 0, 1], move[:, 1, 1] = np.array([-np.sin(angle), np.cos(angle)]) * (1 + 0.2 * zoom_y)
    return (rotations(degrees * turn) @ move)[:, :2].reshape(len(ids), count, 2, 3).astype(np.float32)


def _jittered(jitter: Jitter, draws: np.ndarray) -> np.ndarray:
    turn, zoom, mirror, across, down, gamma = draws
    maps = rotations(jitter.rotation * turn) * np.exp(jitter.zoom * zoom)[:, None, None]
    maps[:, 0] *= np.where(jitter.mirror & (mirror < 0), -1, 1)[:, None]
    maps[:, 0, 2], maps[:, 1, 2] = 2 * jitter.shift * across, 2 * jitter.shift * down
    maps[:, 2, 0] = jitter.gamma * gamma
    return maps.astype(np.float32)


def _uniform(name: str, ids: Sequence[str], count: int, seed: object) -> np.ndarray:
    """Six rows from -1 to 1, with a column for each view of each image."""
    draws = [np.random.default_rng(derive_seed(name, seed, image)).uniform(-1, 1, (count, 6)) for image in ids]
    return np.concatenate(draws).T
