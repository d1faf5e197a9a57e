"""Picture files other than DICOM. Pillow reads 8-bit ones; it loses the low bits or the sense of many deeper ones."""

import functools
import io
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from bench.data.decoding.intensity import to_8_bits
from bench.data.decoding.pictures import Decoded
from bench.data.limits import check_pixels

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH = 24
"""The place of the byte that gives a PNG's bits a sample."""
_NOT_READ = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
"""Pillow only recognises these, or has another program run them."""
_VOLUMES = {
    "NIfTI": (344, (b"n+1\0", b"ni1\0")),
    "NIfTI-2": (4, (b"n+2\0",)),
    "NRRD": (0, (b"NRRD",)),
    "MetaImage": (0, (b"ObjectType",)),
    "gzip, as a NIfTI .nii.gz is": (0, (b"\x1f\x8b",)),
}
"""Formats that are refused by name, each with the place and the bytes that it is known by."""
_SEVERAL_FRAMES = "holds several frames; export the one to use"


def read_bitmap(data: bytes) -> Decoded:
    """Returns the upright 8-bit picture of a file. Raises ValueError or OSError if it holds none, or several."""
    if data.startswith(_TIFF_STARTS):
        return _read_tiff(data)
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return _read_array(data)
    file = _open(data)
    if file.format not in ("MPO", "PSD") and getattr(file, "n_frames", 1) > 1:  # theirs are previews and layers
        raise ValueError(_SEVERAL_FRAMES)
    if (file.format == "PNG" and data[_PNG_DEPTH] == 16) or (file.format, file.mode) == ("JPEG2000", "RGB"):
        import imagecodecs

        values = imagecodecs.png_decode(data) if file.format == "PNG" else imagecodecs.jpeg2k_decode(data)
        return _from_values(values, _orientation(file), _pixel_aspect(file))
    return _from_pillow(file)


@functools.cache
def _formats() -> list[str]:
    Image.preinit()  # the common formats are then tried first
    Image.init()
    return [name for name in Image.ID if name not in _NOT_READ]


def _open(data: bytes) -> Image.Image:
    try:
        file = Image.open(io.BytesIO(data), formats=_formats())
    except UnidentifiedImageError:
        for name, (place, marks) in _VOLUMES.items():
            if data.startswith(marks, place):
                raise ValueError(f"its format is {name}; export the slice to use as PNG, TIFF or DICOM") from None
        raise ValueError("not a picture in a known format, such as JPEG, PNG, TIFF or DICOM") from None
    check_pixels(*file.size)
    return file


def _from_pillow(file: Image.Image) -> Decoded:
    orientation, aspect = _orientation(file), _pixel_aspect(file)
    picture = ImageOps.exif_transpose(file)
    aspect = _upright_aspect(aspect, orientation)
    if picture.mode.startswith(("I", "F")):
        return Decoded(Image.fromarray(to_8_bits(np.asarray(picture))), aspect, is_as_stored=False)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return Decoded(picture.convert("L" if picture.mode in ("1", "L") else "RGB"), aspect)


def _from_values(values: np.ndarray, orientation: int, aspect: float, *, white_is_zero: bool = False) -> Decoded:
    """Returns the picture of grey or RGB values, which may have an alpha channel last."""
    values, opacity = np.atleast_3d(values), None
    if values.shape[2] in (2, 4):
        values, opacity = values[..., :-1], values[..., -1:] / max(values[..., -1].max(), 1)
    pixels = to_8_bits(values, None if opacity is None else opacity == 0)
    if white_is_zero:
        pixels = 255 - pixels
    if opacity is not None:
        pixels = np.rint(pixels * opacity).astype(np.uint8)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    return Decoded(ImageOps.exif_transpose(picture), _upright_aspect(aspect, orientation), is_as_stored=False)


def _read_array(data: bytes) -> Decoded:
    values = np.load(io.BytesIO(data))
    if values.dtype.kind not in "biuf" or values.ndim < 2 or values.shape[2:] not in ((), (1,), (3,)):
        raise ValueError(f"an array shaped {values.shape}, not a grey or RGB picture with channels last")
    check_pixels(*values.shape[:2])
    return _from_values(values.astype(np.uint16) if values.dtype == bool else values, orientation=1, aspect=1.0)


def _read_tiff(data: bytes) -> Decoded:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = _main_page(list(tiff.pages))
        check_pixels(page.imagewidth, page.imagelength)
        if page.dtype in (np.uint8, np.bool_):
            file = _open(data)
            file.seek(page.index)
            return _from_pillow(file)
        kind, channels = tifffile.PHOTOMETRIC(page.photometric).name, page.samplesperpixel
        if channels not in {"MINISWHITE": (1, 2), "MINISBLACK": (1, 2, 3), "RGB": (3, 4)}.get(kind, ()):
            raise ValueError(f"is a deep {kind} TIFF of {channels} channel(s); export it as grey or RGB")
        values = np.moveaxis(page.asarray(), 0, -1) if page.axes.startswith("S") else page.asarray()
        orientation = int(page.tags.valueof("Orientation", 1))
        return _from_values(values, orientation, _ratio(*page.resolution), white_is_zero=kind == "MINISWHITE")


def _main_page(pages: list[Any]) -> Any:
    """Returns a TIFF's largest page. Any other must be a thumbnail: marked as one, or at most half as wide and tall."""
    if not pages:
        raise ValueError("a TIFF without a picture; it may be truncated")
    main = max(pages, key=lambda page: (not page.is_reduced, page.imagewidth * page.imagelength))
    for page in pages:
        is_small = 2 * page.imagewidth <= main.imagewidth and 2 * page.imagelength <= main.imagelength
        if page.imagedepth > 1 or not (page is main or page.is_reduced or is_small):
            raise ValueError(_SEVERAL_FRAMES)
    return main


def _orientation(file: Image.Image) -> int:
    return file.getexif().get(ExifTags.Base.Orientation, 1)


def _pixel_aspect(file: Image.Image) -> float:
    stated = (file.info.get(name) for name in ("dpi", "aspect", "resolution", "jfif_density"))
    return _ratio(*next(filter(None, stated), (1, 1)))


def _ratio(across: float, down: float) -> float:
    """Returns a pixel's height over its width, from the pixels in a unit of length each way, if they are believable."""
    return float(across / down) if 0 < across <= 8 * down <= 64 * across else 1.0


def _upright_aspect(aspect: float, orientation: int) -> float:
    return 1 / aspect if orientation in (5, 6, 7, 8) else aspect  # these turn the picture on its side
