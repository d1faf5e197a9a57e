"""Whether two thumbnails show one image: they are laid over each other, and must then agree in detail everywhere."""

import numpy as np

from bench.data.copies.thumbnails import SIDE, blurred, detail, disc, grid, normalised

_ROUGH_CORRELATION = 0.85
_TONE_KNOTS = 8
_BLOCK = 8
_NOISE_VARIANCE = 0.05
"""Of fine detail, in grey levels squared. A block with no more than this is blank."""
_TONE_WEIGHT = 2.5
_GREATEST_MISMATCH = 0.28
"""docs/data.md gives the margins that this leaves on real images."""


def roughly_aligned(textures: np.ndarray, others: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Improves the affine maps from the others' points, and tells which pairs are then worth a closer look."""
    maps, correlations = _align(textures, others, maps, steps=5)
    return maps, correlations > _ROUGH_CORRELATION


def are_copies(thumbnails: np.ndarray, others: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Tells which roughly aligned pairs show one image."""
    maps, _ = _align(detail(thumbnails, 1.0, 3.0), detail(others, 1.0, 3.0), maps, steps=3)
    places = maps @ grid(SIDE)
    shared = (np.abs(places) < 0.48).all(axis=1).reshape(others.shape) & disc(SIDE)[0]
    # Interpolation blurs, so the warped one is blurred less.
    warped, fixed = _sampled(blurred(thumbnails, 0.6), places).reshape(others.shape), blurred(others, 0.72)
    return _mismatch(warped, fixed, shared) <= _GREATEST_MISMATCH


def _mismatch(warped: np.ndarray, fixed: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Returns how unlike each pair is where they overlap, whatever their brightness and contrast. A copy gives 0."""
    # A tone curve can clip, but cannot undo clipping, so it is fitted each way and the better is kept.
    sources, targets, shared = np.stack([warped, fixed]), np.stack([fixed, warped]), np.stack([shared, shared])
    toned = _in_tones_of(sources, targets, shared)
    residuals = _residuals(toned, targets, shared)
    better = residuals.argmin(axis=0), np.arange(len(fixed))
    unlike = 1 - _detail_similarity(toned[better], targets[better], shared[better])
    return unlike + _TONE_WEIGHT * residuals[better]


def _align(moving: np.ndarray, fixed: np.ndarray, maps: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Improves affine maps by inverse-compositional Lucas–Kanade, and returns them with the correlations they give."""
    side = fixed.shape[-1]
    inside, points = disc(side)
    down, across = (slope[:, inside] * side for slope in np.gradient(fixed, axis=(1, 2)))
    template = fixed[:, inside]
    basis = np.concatenate([across[:, None] * points, down[:, None] * points, template[:, None]], axis=1)
    normal = (basis @ basis.mT).astype(float)
    inverse = np.linalg.inv(normal + 1e-3 * np.eye(7))
    for _ in range(steps):
        fit = (inverse @ (basis @ _sampled(moving, maps @ points)[..., None]))[..., 0]
        step = np.clip(fit[:, :6] / np.maximum(fit[:, 6:], 0.05), -0.1, 0.1).reshape(-1, 2, 3)
        maps = maps - maps[:, :, :2] @ step.astype(np.float32)
    return maps, (normalised(template) * normalised(_sampled(moving, maps @ points))).sum(axis=1)


def _sampled(pictures: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns each picture's bilinear values at its own points, which are shaped (pictures, 2, points)."""
    side = pictures.shape[-1]
    places = np.clip(points * side + (side - 1) / 2, 0, side - 1.001)
    whole = np.floor(places)
    x, y = (places - whole).transpose(1, 0, 2)
    at = (whole[:, 1] * side + whole[:, 0]).astype(np.intp) + np.arange(len(pictures))[:, None] * side**2
    flat = pictures.ravel()
    upper, lower = flat.take(at), flat[side:].take(at)
    upper += x * (flat[1:].take(at) - upper)
    lower += x * (flat[side + 1 :].take(at) - lower)
    return upper + y * (lower - upper)


def _in_tones_of(sources: np.ndarray, targets: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Returns each source under the piecewise-linear tone curve that takes its shared pixels nearest its target's."""
    levels, wanted, weights = (part.reshape(-1, 1, SIDE**2) for part in (sources, targets, shared))
    low, high = levels.min(-1, keepdims=True, where=weights, initial=255), (levels * weights).max(-1, keepdims=True)
    places = np.clip((levels - low) / (high - low + 1e-3), 0, 1) * (_TONE_KNOTS - 1)
    basis = np.maximum(1 - np.abs(places - np.arange(_TONE_KNOTS, dtype=np.float32)[:, None]), 0)
    weighted = basis * weights
    knots = np.linalg.solve(weighted @ basis.mT + 1e-3 * np.eye(_TONE_KNOTS), weighted @ wanted.mT)
    return (knots.mT.astype(np.float32) @ basis).reshape(sources.shape)


def _residuals(toned: np.ndarray, targets: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Returns the size of the differences that remain, noise aside, as a share of each target's own variation."""

    def total(values: np.ndarray) -> np.ndarray:
        return (values * shared).sum(axis=(-2, -1))

    means = total(targets) / np.maximum(shared.sum(axis=(-2, -1)), 1)
    variation = total((targets - means[..., None, None]) ** 2)
    return np.sqrt(total(blurred((toned - targets) * shared, 1.0) ** 2) / (variation + 1))


def _detail_similarity(ones: np.ndarray, others: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Returns the structural similarity of fine detail that three quarters of each pair's blocks reach.

    Every block that is not blank counts alike, so a shared outline cannot make up for different tissue around it.
    """

    def block_sums(values: np.ndarray) -> np.ndarray:
        blocks = (values * shared).reshape(len(values), -1, _BLOCK, SIDE // _BLOCK, _BLOCK)
        return blocks.sum(axis=2).sum(axis=-1).reshape(len(values), -1)

    counts = block_sums(np.ones_like(ones))

    def covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        divisor = np.maximum(counts, 1)
        return (block_sums(first * second) - block_sums(first) * block_sums(second) / divisor) / divisor

    ones, others = detail(ones, 0.5, 2.0), detail(others, 0.5, 2.0)
    variances = covariance(ones, ones) + covariance(others, others)
    similarity = (2 * covariance(ones, others) + 0.03) / (variances + 0.03)
    counted = (counts > 0.6 * _BLOCK**2) & (variances > 2 * _NOISE_VARIANCE)
    ordered = np.sort(np.where(counted, similarity, np.inf), axis=1)
    quartile = ordered[np.arange(len(ones)), counted.sum(axis=1) // 4]
    return np.where(counted.any(axis=1), quartile, 0)
