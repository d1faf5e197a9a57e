"""Pixels of any depth as 8 bits."""

import numpy as np


def to_8_bits(values: np.ndarray, bits: int | None = None) -> np.ndarray:
    """Returns uint8 pixels, scaled from a depth of `bits`.

    A file rarely states its true depth, so the default is the least even depth that holds the values.
    """
    is_float = values.dtype.kind == "f"
    values = values.astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("some pixels are not finite numbers")
    values -= min(values.min(), 0)
    top = float(values.max())
    if is_float and top <= 1:
        return from_unit_range(values)
    bits = bits or max(8, 2 * ((int(top).bit_length() + 1) // 2))
    # Dropping low bits undoes both ways of widening a pixel: shifting it, and scaling it to full range.
    return np.clip(values / 2 ** (bits - 8), 0, 255).astype(np.uint8)


def from_unit_range(values: np.ndarray) -> np.ndarray:
    """Returns values from 0 to 1 as uint8 pixels, clipping any outside that range."""
    return np.rint(np.clip(values, 0, 1) * 255).astype(np.uint8)
