"""From a file's bytes to the picture that a model sees."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from bench.data.decoding.intensity import to_8_bits
from bench.data.limits import check_pixels
from bench.data.sources.entries import Box

_BARE_DICOM_STARTS = (b"\x02\x00", b"\x08\x00")  # the first tag's group, in files without a preamble


def decode(data: bytes, box: Box | None = None) -> tuple[Image.Image, str | None]:
    """Returns an upright 8-bit picture, grey unless it has colour, and the patient ID if the file is DICOM."""
    patient = None
    if data[128:132] == b"DICM" or data.startswith(_BARE_DICOM_STARTS):
        from bench.data.decoding.dicom import read_dicom

        picture, patient = read_dicom(data)
    else:
        picture = _read_bitmap(data)
    if box:
        if box[2] > picture.width or box[3] > picture.height:
            raise ValueError(f"its crop box reaches outside its {picture.width}×{picture.height} pixels")
        picture = picture.crop(box)
    if picture.mode == "RGB":
        red, green, blue = picture.split()
        if red.tobytes() == green.tobytes() == blue.tobytes():
            picture = red
    return picture, patient


def square(picture: Image.Image, side: int) -> np.ndarray:
    """Returns the picture resized and padded with black to a square, shaped (channels, side, side)."""
    width, height = (max(1, round(length * side / max(picture.size))) for length in picture.size)
    canvas = Image.new(picture.mode, (side, side))
    resized = picture.resize((width, height), Image.Resampling.BILINEAR)
    canvas.paste(resized, ((side - width) // 2, (side - height) // 2))
    return np.ascontiguousarray(np.atleast_3d(np.asarray(canvas)).transpose(2, 0, 1))


def _read_bitmap(data: bytes) -> Image.Image:
    try:
        file = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF"])
    except UnidentifiedImageError:
        raise ValueError("not a JPEG, PNG, TIFF, BMP or DICOM picture") from None
    check_pixels(*file.size)
    if file.format != "MPO" and getattr(file, "n_frames", 1) > 1:  # MPO is a camera's JPEG with previews
        raise ValueError("holds several frames; export the one to use")
    picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith(("I", "F")):
        return Image.fromarray(to_8_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")
