"""The same picture, in any form, reaches the model as the same picture."""

import io
from pathlib import Path

import gdcm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset
from pydicom.uid import JPEG2000Lossless, RLELossless

from bench.data.decoding.pictures import decode, square
from helpers import dicom_bytes, small_phantom

PICTURE = small_phantom("Perforated", 0).crop((0, 10, 112, 100))
GREY = np.asarray(PICTURE)
WIDE = GREY.astype(np.uint16)


def saved(picture, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, kind, **options)
    return file.getvalue()


def on_its_side(kind, **options):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(PICTURE.transpose(Image.Transpose.ROTATE_90), kind, exif=exif, **options)


def palette():
    picture = Image.fromarray(255 - GREY).convert("P")
    picture.putpalette([255 - index for index in range(256) for _ in range(3)])
    return picture


def jpeg_lossless():
    Path("plain.dcm").write_bytes(dicom_bytes(WIDE * 16, bits=12))
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName("plain.dcm")
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName("packed.dcm"), writer.SetFile(reader.GetFile()), writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert b"1.2.840.10008.1.2.4.70" in Path("packed.dcm").read_bytes()
    return Path("packed.dcm").read_bytes()


def reversing_table():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [256, 0, 16])
    table.add_new("LUTData", "US", [257 * (255 - index) for index in range(256)])
    return [table]


FORMS = {
    "png": lambda: saved(PICTURE, "PNG"),
    "bmp": lambda: saved(PICTURE, "BMP"),
    "tiff": lambda: saved(PICTURE, "TIFF", compression="tiff_lzw"),
    "rgb": lambda: saved(PICTURE.convert("RGB"), "PNG"),
    "palette": lambda: saved(palette(), "PNG"),
    "opaque alpha": lambda: saved(PICTURE.convert("RGBA"), "PNG"),
    "white through alpha": lambda: saved(Image.merge("LA", (Image.new("L", PICTURE.size, 255), PICTURE)), "PNG"),
    "16-bit png": lambda: saved(WIDE * 257, "PNG"),
    "16-bit big-endian tiff": lambda: saved((WIDE * 256).astype(">u2"), "TIFF"),
    "12-bit png": lambda: saved(WIDE * 16, "PNG"),
    "12-bit tiff, scaled": lambda: saved(np.rint(GREY / 255 * 4095).astype(np.uint16), "TIFF"),
    "float tiff": lambda: saved((GREY / 255).astype(np.float32), "TIFF"),
    "png on its side": lambda: on_its_side("PNG"),
    "tiff on its side": lambda: on_its_side("TIFF"),
    "dicom": lambda: dicom_bytes(GREY),
    "dicom, rgb": lambda: dicom_bytes(np.dstack([GREY] * 3), colours="RGB"),
    "dicom, no preamble": lambda: dicom_bytes(GREY)[132:],
    "dicom, 12 bits": lambda: dicom_bytes(WIDE * 16, bits=12),
    "dicom, inverted": lambda: dicom_bytes(4095 - WIDE * 16, bits=12, colours="MONOCHROME1"),
    "dicom, rescaled": lambda: dicom_bytes(WIDE * 2 + 200, RescaleSlope=0.5, RescaleIntercept=-100),
    "dicom, signed": lambda: dicom_bytes(GREY.astype(np.int16) - 500, WindowCenter=-372, WindowWidth=256),
    "dicom, rescaled and windowed": lambda: dicom_bytes(
        WIDE * 2 + 900, RescaleSlope=2, RescaleIntercept=-1024, WindowCenter=[1286.5, 40], WindowWidth=[1021, 400]
    ),
    "dicom, inverted and windowed": lambda: dicom_bytes(
        1255 - WIDE, colours="MONOCHROME1", WindowCenter=1128, WindowWidth=256
    ),
    "dicom, lookup table": lambda: dicom_bytes(255 - WIDE, VOILUTSequence=reversing_table()),
    "dicom, rle": lambda: dicom_bytes(WIDE * 16, bits=12, syntax=RLELossless),
    "dicom, jpeg 2000": lambda: dicom_bytes(WIDE * 16, bits=12, syntax=JPEG2000Lossless),
    "dicom, jpeg lossless": jpeg_lossless,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_lossless_form_gives_the_same_pixels(form):
    assert np.array_equal(np.asarray(decode(FORMS[form]()).picture), GREY)


def test_a_jpeg_on_its_side_is_turned_upright():
    assert np.abs(np.asarray(decode(on_its_side("JPEG", quality=98)).picture) - GREY.astype(int)).mean() < 2


def test_colour_is_kept():
    colour = np.dstack([GREY, 255 - GREY, GREY])
    assert np.array_equal(np.asarray(decode(saved(colour, "PNG")).picture), colour)


@given(st.integers(1, 90), st.integers(1, 90))
def test_a_picture_is_padded_not_stretched(width, height):
    lit = square(Image.new("L", (width, height), 255), 90)[0] > 0
    assert lit.any(axis=0).sum() == max(1, round(90 * width / max(width, height)))
    assert lit.any(axis=1).sum() == max(1, round(90 * height / max(width, height)))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (lambda: saved(PICTURE, "JPEG")[:900], "truncated"),
        (lambda: b"", "not a JPEG"),
        (lambda: saved(PICTURE, "TIFF", save_all=True, append_images=[PICTURE]), "frames"),
        (lambda: dicom_bytes(np.stack([GREY, GREY])), "frames"),
        (lambda: saved(Image.new("1", (10_001, 10_000)), "PNG"), "limit"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_what_is_not_one_whole_picture_is_refused(data, reason):
    with pytest.raises((ValueError, OSError), match=reason):
        decode(data())
