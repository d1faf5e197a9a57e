"""A thumbnail as the Fourier coefficients of concentric rings, in which rotation only changes the phases.

A crop is no rotation, so a thumbnail is also described through many windows: smaller discs, off its centre.
"""

import functools

import numpy as np

from bench.data.copies.thumbnails import SIDE, gaussian_weights, normalised

_RINGS = 7
_RADIUS = 0.37
_HARMONICS = 10
_ANGLES = 72
_SHIFT_STEP = 0.045
_REACH_BY_SCALE = {1.0: 0.11, 0.93: 0.11, 0.86: 0.13, 0.8: 0.07, 0.72: 0.05}
"""How far from the centre a window of each size may lie."""
_SHIFTS = [(x * _SHIFT_STEP, y * _SHIFT_STEP) for x in (0, -1, 1, -2, 2) for y in (0, -1, 1, -2, 2)]
WINDOWS = np.array(
    [(size, size, *shift) for size, reach in _REACH_BY_SCALE.items() for shift in _SHIFTS if np.hypot(*shift) <= reach]
    + [(0.86, 1, x, 0) for x in (-0.07, 0, 0.07)]
    + [(1, 0.86, 0, y) for y in (-0.07, 0, 0.07)]
)
"""Each window's width and height, and its centre's x and y. The first is the whole disc."""


def spectra(textures: np.ndarray, windows: int = len(WINDOWS)) -> np.ndarray:
    """Returns complex coefficients of unit total power, shaped (thumbnails, windows, harmonics, rings)."""
    values = textures.reshape(len(textures), -1) @ _transform()[: windows * _HARMONICS * _RINGS * 2].T
    by_window = normalised(values.reshape(len(textures), windows, -1))
    return by_window.view(np.complex64).reshape(len(textures), windows, _HARMONICS, _RINGS)


def invariants(coefficients: np.ndarray) -> np.ndarray:
    """Returns vectors that neither rotation nor mirroring changes: how each harmonic's rings relate to one another."""
    sizes = np.sqrt(np.linalg.norm(coefficients, axis=-1, keepdims=True)) + 1e-6
    scaled = coefficients / sizes
    real, imaginary = np.moveaxis(scaled.real, -1, 0).copy(), np.moveaxis(scaled.imag, -1, 0).copy()
    one, other = np.triu_indices(_RINGS)
    products = real[one] * real[other] + imaginary[one] * imaginary[other]
    return np.moveaxis(products, 0, -1).reshape(*coefficients.shape[:2], -1)


def best_poses(windowed: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds the window and rotation at which each thumbnail best matches each of some others, plain and mirrored.

    `windowed` is shaped (thumbnails, windows, harmonics, rings), and `whole` (thumbnails, others, harmonics, rings).
    It returns the correlations, shaped (thumbnails, others, 2), and for each the affine map from the other's points.
    """
    others = np.stack([whole.conj(), whole], axis=2).reshape(len(whole), -1, _HARMONICS, _RINGS)
    cross = others.transpose(0, 2, 1, 3) @ windowed.transpose(0, 2, 3, 1)
    cross = np.ascontiguousarray(cross.transpose(0, 2, 3, 1)).view(np.float32)
    waves = _waves().view(np.float32)
    correlations = (cross.reshape(-1, 2 * _HARMONICS) @ waves.T).reshape(*whole.shape[:2], 2, -1)
    best = correlations.argmax(axis=-1)
    width, height, x, y = np.moveaxis(WINDOWS[best // _ANGLES], -1, 0)
    angle, mirror = best % _ANGLES * 2 * np.pi / _ANGLES, np.array([1, -1])
    cos, sin = np.cos(angle), np.sin(angle)
    entries = [width * cos, -width * sin * mirror, x, height * sin, height * cos * mirror, y]
    maps = np.stack(entries, axis=-1).reshape(*best.shape, 2, 3)
    return np.take_along_axis(correlations, best[..., None], -1)[..., 0], maps.astype(np.float32)


def _waves() -> np.ndarray:
    """Returns the Fourier basis, shaped (angles, harmonics)."""
    return np.exp(-2j * np.pi * np.outer(np.arange(_ANGLES), np.arange(_HARMONICS)) / _ANGLES).astype(np.complex64)


@functools.cache
def _transform() -> np.ndarray:
    """Returns the matrix that takes a texture's pixels to the real and imaginary parts of all its coefficients."""
    radii, waves = (np.arange(_RINGS) + 0.6) / _RINGS * _RADIUS, _waves()[::2]
    circles = np.outer(radii, waves[:, 1].conj())
    waves[:, 0] /= np.sqrt(2)  # each of the others also stands for its negative frequency
    rows = np.empty((len(WINDOWS), _HARMONICS, _RINGS, 2, SIDE**2 // 4), np.float32)
    for window, (width, height, x, y) in zip(rows, WINDOWS, strict=True):
        weights = _sampling(x + width * circles.real, y + height * circles.imag)
        by_ring = np.ascontiguousarray(waves).view(np.float32).T @ weights * np.sqrt(radii, dtype="f4")[:, None, None]
        window[:] = by_ring.reshape(_RINGS, _HARMONICS, 2, -1).transpose(1, 0, 2, 3)
    return rows.reshape(-1, SIDE**2 // 4)


def _sampling(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Returns the weights of a texture's pixels that give its value at each point."""
    across, down = gaussian_weights(x, 1.8), gaussian_weights(y, 1.8)
    across, down = across[..., ::2] + across[..., 1::2], down[..., ::2] + down[..., 1::2]
    return (down[..., :, None] * across[..., None, :]).reshape(*x.shape, -1)
