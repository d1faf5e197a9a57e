"""From a file's bytes to the picture that a model sees."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from bench.data.limits import check_pixels
from bench.data.sources.entries import Box

_BARE_DICOM_STARTS = (b"\x02\x00", b"\x08\x00", b"\x00\x08\x00")  # the first tag, in files without a preamble


class NotAPictureError(ValueError):
    """A sound file that is not meant to hold a picture, such as a DICOM report."""


@dataclass(frozen=True)
class Decoded:
    """An upright 8-bit picture, with what its file says of it."""

    picture: Image.Image
    pixel_aspect: float = 1.0
    """A stored pixel's height over its width."""
    is_as_stored: bool = True
    """False if its levels or its shape had to be worked out, as for DICOM and for more than 8 bits."""
    patient: str | None = None
    """A DICOM file's patient ID, which may be blank."""
    study: str | None = None
    """A DICOM file's study UID."""


def decode(data: bytes, box: Box | None = None) -> Decoded:
    """Returns a file's picture, cropped to `box`, with square pixels, and grey unless it has colour."""
    if data[128:132] == b"DICM" or data.startswith(_BARE_DICOM_STARTS):
        from bench.data.decoding.dicom import read_dicom

        decoded = read_dicom(data)
    else:
        from bench.data.decoding.bitmaps import read_bitmap

        decoded = read_bitmap(data)
    picture, aspect = decoded.picture, decoded.pixel_aspect
    if box:
        if box[2] > picture.width or box[3] > picture.height:
            raise ValueError(f"its crop box reaches outside its {picture.width}×{picture.height} pixels")
        picture = picture.crop(box)
    if picture.mode == "RGB":
        red, green, blue = picture.split()
        if red.tobytes() == green.tobytes() == blue.tobytes():
            picture = red
    if abs(aspect - 1) > 0.01:
        size = round(picture.width * max(1 / aspect, 1)), round(picture.height * max(aspect, 1))
        check_pixels(*size)
        return replace(decoded, picture=picture.resize(size, Image.Resampling.BILINEAR), is_as_stored=False)
    return replace(decoded, picture=picture)


def square(picture: Image.Image, side: int) -> np.ndarray:
    """Returns the picture resized and padded with black to a square, shaped (channels, side, side)."""
    width, height = (max(1, round(length * side / max(picture.size))) for length in picture.size)
    canvas = Image.new(picture.mode, (side, side))
    resized = picture.resize((width, height), Image.Resampling.BILINEAR)
    canvas.paste(resized, ((side - width) // 2, (side - height) // 2))
    return np.ascontiguousarray(np.atleast_3d(np.asarray(canvas)).transpose(2, 0, 1))
