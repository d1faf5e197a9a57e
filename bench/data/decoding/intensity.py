"""Pixels of any depth as 8 bits."""

import math

import numpy as np
from PIL import Image

_OUTLIERS = 0.001
"""The share of the pixels, at each end, that plays no part in a picture's range."""
_FLAT_LEVELS = 3


def to_8_bits(values: np.ndarray, padding: np.ndarray | None = None) -> np.ndarray:
    """Returns uint8 pixels. Any other depth is stretched from its own robust range, since files rarely state theirs.

    Pixels that `padding` marks, and those that are not numbers, are black and play no part in the range.
    """
    if values.dtype == np.uint8 and padding is None:
        return values
    shown = np.isfinite(values) if padding is None else np.isfinite(values) & ~padding
    if not shown.any():
        return np.zeros(values.shape, np.uint8)
    low, high = _robust_range(values[shown])
    values = np.where(shown, values, low).astype(np.float32 if values.itemsize <= 2 else np.float64)
    return from_unit_range((values - low) / (high - low or 1))


def from_unit_range(values: np.ndarray) -> np.ndarray:
    """Returns values from 0 to 1 as uint8 pixels, clipping any outside that range."""
    return np.rint(np.clip(np.nan_to_num(values), 0, 1) * 255).astype(np.uint8)


def is_flat(picture: Image.Image) -> bool:
    """Tells whether an 8-bit picture is of almost one level, outliers aside, in each of its channels."""
    darker = np.reshape(picture.histogram(), (-1, 256)).cumsum(axis=1) / (picture.width * picture.height)
    low, high = (darker > _OUTLIERS).argmax(axis=1), (darker >= 1 - _OUTLIERS).argmax(axis=1)
    return bool((high - low <= _FLAT_LEVELS).all())


def _robust_range(values: np.ndarray) -> tuple[float, float]:
    """Returns the least and greatest values but for outliers. If only outliers vary, they are the picture."""
    outliers = min(math.ceil(len(values) * _OUTLIERS) + 2, (len(values) - 1) // 2)  # at least one colour pixel
    ends = [outliers, len(values) - 1 - outliers]
    low, high = np.partition(values, ends)[ends].tolist()
    return (low, high) if low < high else (float(values.min()), float(values.max()))
