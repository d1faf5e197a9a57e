"""The same picture, in any form, reaches the model as the same picture."""

import gzip
import io
import shutil
import subprocess
from pathlib import Path

import gdcm
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset
from pydicom.uid import JPEG2000Lossless, RLELossless

from bench.data.decoding.pictures import NotAPictureError, decode, square
from helpers import dicom_bytes, small_phantom

GREY = np.array(small_phantom("Perforated", 0).crop((0, 10, 112, 100)))
GREY[0], GREY[-1] = 0, 255  # so that a picture which is stretched to its own range stays as it is
PICTURE = Image.fromarray(GREY)
COLOUR = np.dstack([GREY, 255 - GREY, GREY // 2])
PUBLIC = Path(pydicom.__file__).parent / "data/test_files"
WINDOW = {"WindowCenter": 2040.5, "WindowWidth": 4081}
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


def table_of(entries, bits):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries), 0, bits] if entries else None)
    table.add_new("LUTData", "US", entries or None)
    return [table]


def sequence(**tags):
    (item := Dataset()).update(tags)
    return [item]


def enhanced(where):
    groups = sequence(
        PixelValueTransformationSequence=sequence(RescaleSlope=1, RescaleIntercept=-1024),
        FrameVOILUTSequence=sequence(WindowCenter=128, WindowWidth=256),
    )
    brighter = np.where(GREY == 255, 3000, WIDE + 1024).astype(np.uint16)
    return dicom_bytes(brighter, **{f"{where}FunctionalGroupsSequence": groups})


def tiff(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in pages:
            writer.write(page, metadata=None, **options)
    return file.getvalue()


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
    "float tiff, past one": lambda: tiff((GREY / 250).astype(np.float32)),
    "double tiff, z-scored": lambda: tiff((GREY - GREY.mean()) / GREY.std()),
    "signed tiff": lambda: tiff(GREY.astype(np.int16) * 9 - 1000, compression="lzw"),
    "white-is-zero tiff": lambda: tiff(65535 - WIDE * 257, photometric="miniswhite"),
    "deep tiff on its side": lambda: tiff(np.rot90(WIDE * 16), extratags=[(274, "H", 1, 6, True)]),
    "tiff with a thumbnail": lambda: tiff(GREY, GREY[::8, ::8]),
    "tiff after its thumbnail": lambda: tiff(GREY[::8, ::8], GREY),
    "pgm": lambda: saved(PICTURE, "PPM"),
    "16-bit pgm": lambda: saved(WIDE * 16, "PPM"),
    "jpeg 2000": lambda: saved(PICTURE, "JPEG2000"),
    "tga": lambda: saved(PICTURE, "TGA"),
    "dicom, 8-bit table": lambda: dicom_bytes(WIDE * 16, VOILUTSequence=table_of([at // 16 for at in range(4096)], 8)),
    "dicom, blank table": lambda: dicom_bytes(WIDE * 16, VOILUTSequence=table_of([], 8), **WINDOW),
    "dicom, blank rescale": lambda: dicom_bytes(WIDE * 16, RescaleSlope="", RescaleIntercept="", **WINDOW),
    "dicom, shared groups": lambda: enhanced("Shared"),
    "dicom, groups of its frame": lambda: enhanced("PerFrame"),
    "dicom, shown inverse": lambda: dicom_bytes(255 - GREY, PresentationLUTShape="INVERSE"),
    "dicom, inverted once": lambda: dicom_bytes(255 - GREY, colours="MONOCHROME1", PresentationLUTShape="INVERSE"),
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
    "dicom, lookup table": lambda: dicom_bytes(
        255 - WIDE, VOILUTSequence=table_of([257 * (255 - at) for at in range(256)], 16)
    ),
    "dicom, rle": lambda: dicom_bytes(WIDE * 16, bits=12, syntax=RLELossless),
    "dicom, jpeg 2000": lambda: dicom_bytes(WIDE * 16, bits=12, syntax=JPEG2000Lossless),
    "dicom, jpeg lossless": jpeg_lossless,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_lossless_form_gives_the_same_pixels(form):
    assert np.array_equal(np.asarray(decode(FORMS[form]()).picture), GREY)


def test_a_jpeg_on_its_side_is_turned_upright():
    assert np.abs(np.asarray(decode(on_its_side("JPEG", quality=98)).picture) - GREY.astype(int)).mean() < 2


@pytest.mark.parametrize("factor", [1, 16, 257])
def test_colour_is_kept_at_any_depth(factor):
    deep = COLOUR.astype(np.uint16) * factor
    planar = tiff(deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    files = saved(COLOUR, "PNG"), imagecodecs.png_encode(deep), tiff(deep), planar, dicom_bytes(deep, colours="RGB")
    for data in files:
        assert np.array_equal(np.asarray(decode(data).picture), COLOUR)


def test_an_8_bit_picture_is_not_stretched():
    dim = GREY // 4 + 20
    for data in (saved(dim, "PNG"), tiff(dim), dicom_bytes(dim)):
        assert np.array_equal(np.asarray(decode(data).picture), dim)


@given(st.integers(1, 200), st.integers(0, 5000), st.integers(0, 65535))
def test_neither_scale_nor_offset_nor_one_pixel_changes_a_deep_picture(scale, offset, stray):
    values = WIDE * scale + offset
    values[40, 40] = stray
    decoded = np.array(decode(saved(values, "PNG")).picture)
    decoded[40, 40] = GREY[40, 40]
    assert np.array_equal(decoded, GREY)


@pytest.mark.parametrize(("kind", "value", "representation"), [(np.int16, -32768, "SS"), (np.uint16, 65535, "US")])
def test_padding_is_black_and_does_not_set_the_range(kind, value, representation):
    values, expected = GREY.astype(kind) * 8, GREY.copy()
    values[:, :30], expected[:, :30] = value, 0
    file = pydicom.dcmread(io.BytesIO(dicom_bytes(values)))
    file.add_new("PixelPaddingValue", representation, value)
    file.save_as(written := io.BytesIO())
    assert np.array_equal(np.asarray(decode(written.getvalue()).picture), expected)


@pytest.mark.parametrize(
    "data",
    [
        lambda: dicom_bytes(GREY[::2], PixelSpacing=[0.4, 0.2]),
        lambda: dicom_bytes(GREY[::2], PixelAspectRatio=[2, 1]),
        lambda: saved(GREY[:, ::2], "PNG", dpi=(150, 300)),
        lambda: tiff(WIDE[::2], resolution=(200, 100)),
    ],
)
def test_pixels_are_made_square(data):
    assert decode(data()).picture.size == PICTURE.size


def test_a_report_is_told_from_a_damaged_image():
    with pytest.raises(NotAPictureError, match="Text SR"):
        decode((PUBLIC / "reportsi.dcm").read_bytes())
    with pytest.raises(ValueError, match="less than expected"):
        decode((PUBLIC / "MR_truncated.dcm").read_bytes())


@pytest.mark.skipif(not shutil.which("dcmj2pnm"), reason="dcmtk is not installed")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MR_small_bigendian.dcm", ["+Wi", "1"]),
        ("JPGExtended.dcm", ["+Wm"]),
        ("CT_small.dcm", ["+Wm"]),
        ("liver_1frame.dcm", ["+Wm"]),
        ("examples_palette.dcm", []),
        ("SC_ybr_full_422_uncompressed.dcm", []),
        ("SC_rgb_rle_16bit.dcm", []),
    ],
)
def test_pydicoms_public_files_look_as_dcmtk_shows_them(name, options):
    subprocess.run(["dcmj2pnm", "-O", "+on", *options, PUBLIC / name, "theirs.png"], check=True)
    theirs = np.asarray(Image.open("theirs.png").convert("RGB"), float)
    ours = np.asarray(decode((PUBLIC / name).read_bytes()).picture.convert("RGB"), float)
    if options == ["+Wm"]:  # dcmtk's range is from the extremes, and ours passes over outliers
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99 and ours.max() == 255
    else:
        assert np.abs(ours - theirs).mean() < 1


@given(st.integers(1, 90), st.integers(1, 90))
def test_a_picture_is_padded_not_stretched(width, height):
    lit = square(Image.new("L", (width, height), 255), 90)[0] > 0
    assert lit.any(axis=0).sum() == max(1, round(90 * width / max(width, height)))
    assert lit.any(axis=1).sum() == max(1, round(90 * height / max(width, height)))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (lambda: saved(PICTURE, "JPEG")[:900], "truncated"),
        (lambda: b"", "not a picture"),
        (lambda: gzip.compress(bytes(400)), "NIfTI"),
        (lambda: dicom_bytes(GREY)[:420], "truncated"),
        (lambda: saved(PICTURE, "TIFF", save_all=True, append_images=[PICTURE]), "frames"),
        (lambda: dicom_bytes(np.stack([GREY, GREY])), "frames"),
        (lambda: saved(Image.new("1", (10_001, 10_000)), "PNG"), "limit"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_what_is_not_one_whole_picture_is_refused(data, reason):
    with pytest.raises((ValueError, OSError), match=reason):
        decode(data())
