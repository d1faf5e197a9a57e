"""A DICOM file as a viewer shows it. Sections cited are those of the standard's part 3."""

import io
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut

from bench.data.decoding.intensity import from_unit_range, to_8_bits
from bench.data.decoding.pictures import Decoded, NotAPictureError
from bench.data.limits import check_pixels

_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_REQUIRED = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
_FUNCTIONAL_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence")
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")


def read_dicom(data: bytes) -> Decoded:
    """Returns a DICOM file's 8-bit picture. A report, or any other object without one, raises NotAPictureError."""
    file = pydicom.dcmread(io.BytesIO(data), force=True)
    _check_one_picture(file)
    _lift_functional_groups(file)
    stored = _stored_values(file)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, file)[..., :3]
        pixels = from_unit_range(colours / (255 if colours.max() <= 255 else 65535))
    elif stored.ndim == 3:
        pixels = to_8_bits(stored)
    else:
        pixels = _grey_levels(stored, file)
    patient, study = (str(file.get(name) or "") for name in ("PatientID", "StudyInstanceUID"))
    return Decoded(Image.fromarray(pixels), _pixel_aspect(file), is_as_stored=False, patient=patient, study=study)


def _check_one_picture(file: pydicom.FileDataset) -> None:
    if not any(file.get(name) for name in _PIXEL_DATA):
        kind = file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Image" not in kind.name:
            raise NotAPictureError(f"a DICOM file of the kind {kind.name}, which holds no picture")
        raise ValueError("a DICOM file without its pixels; it may be truncated")
    if missing := [name for name in _REQUIRED if not file.get(name)]:
        raise ValueError(f"its DICOM header lacks {', '.join(missing)}")
    check_pixels(file.Columns, file.Rows)
    if (frames := file.get("NumberOfFrames") or 1) != 1:
        raise ValueError(f"holds {frames} frames; export the one to use")


def _lift_functional_groups(file: pydicom.Dataset) -> None:
    """Copies an enhanced file's rescale, window and spacing to the top level, where other files have them."""
    for name in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for groups in (file.get(name) or [])[:1]:
            for group in filter(None, map(groups.get, _FUNCTIONAL_GROUPS)):
                file.update(group[0])


def _stored_values(file: pydicom.FileDataset) -> np.ndarray:
    if not file.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little_endian = file.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    # pydicom's plugins refuse these two depths.
    syntax = file.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGExtended12Bit and file.BitsStored > 8:
        return imagecodecs.jpeg8_decode(get_frame(file.PixelData, 0, number_of_frames=1))
    if syntax in uid.JPEGLSTransferSyntaxes and file.BitsStored < 8:
        return imagecodecs.jpegls_decode(get_frame(file.PixelData, 0, number_of_frames=1))
    return file.pixel_array


def _grey_levels(stored: np.ndarray, file: pydicom.Dataset) -> np.ndarray:
    """Returns 8-bit pixels, by the file's lookup table or window, or else by their own range."""
    padding, values = _padding(stored, file), _rescaled(stored, file)
    centre, width = _number(file, "WindowCenter"), _number(file, "WindowWidth")
    if table := _table(file, "VOILUTSequence"):
        entries, first, top = table
        pixels = from_unit_range(_look_up(values, entries, first) / top)
    elif centre is not None and width is not None and width > 0:
        pixels = _windowed(values, centre, width, file.get("VOILUTFunction") or "LINEAR")
    elif stored.dtype == np.uint8 and file.BitsStored == 8 and not _table(file, "ModalityLUTSequence"):
        pixels = stored
    else:
        pixels = to_8_bits(values, padding)
    # INVERSE on MONOCHROME1 says the same thing twice (C.8.11.3.1.2).
    if file.PhotometricInterpretation == "MONOCHROME1" or file.get("PresentationLUTShape") == "INVERSE":
        pixels = 255 - pixels
    return np.where(padding, np.uint8(0), pixels)


def _padding(stored: np.ndarray, file: pydicom.Dataset) -> np.ndarray:
    """Returns which pixels only fill the frame around the picture (C.7.5.1.1.2)."""
    stated = [file.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    ends = np.array([end for end in stated if isinstance(end, int)]).astype(stored.dtype)  # files confuse the sign
    return (stored >= ends.min()) & (stored <= ends.max()) if len(ends) else np.zeros(stored.shape, dtype=bool)


def _rescaled(stored: np.ndarray, file: pydicom.Dataset) -> np.ndarray:
    """Returns the values in the modality's own units (C.11.1)."""
    if table := _table(file, "ModalityLUTSequence"):
        return _look_up(stored, *table[:2])
    return stored * (_number(file, "RescaleSlope") or 1.0) + (_number(file, "RescaleIntercept") or 0.0)


def _windowed(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    """Applies a window (C.11.2.1). pydicom's own has an output range that depends on the rescale."""
    if function == "SIGMOID":
        return from_unit_range(0.5 + 0.5 * np.tanh(2 * (values - centre) / width))
    if function == "LINEAR" and width > 1:  # a narrower one is meant for fractions, not as a threshold
        centre, width = centre - 0.5, width - 1
    return from_unit_range((values - centre) / width + 0.5)


def _table(file: pydicom.Dataset, name: str) -> tuple[np.ndarray, int, int] | None:
    """Returns a lookup table's entries, its first input and its greatest output, or None if it is absent or blank.

    pydicom's own lookup wraps around in a table of 8-bit entries.
    """
    item = (file.get(name) or [pydicom.Dataset()])[0]
    if not (item.get("LUTDescriptor") and item.get("LUTData")):
        return None
    (length, first, bits), data = item.LUTDescriptor, item.LUTData
    if isinstance(data, bytes):
        word = ">u2" if file.original_encoding[1] is False else "<u2"
        entries = np.frombuffer(data, np.uint8 if len(data) < 2 * (length or 65536) else word)
    else:
        entries = np.ravel(data)
    return entries.astype(float), first, 2 ** max(bits, int(entries.max()).bit_length()) - 1


def _look_up(values: np.ndarray, entries: np.ndarray, first: int) -> np.ndarray:
    return entries.take(np.rint(values).astype(np.int64) - first, mode="clip")


def _pixel_aspect(file: pydicom.Dataset) -> float:
    for name in _SPACINGS:
        if len(spacing := _numbers(file.get(name))) == 2 and min(spacing) > 0:
            return spacing[0] / spacing[1]
    return 1.0


def _number(file: pydicom.Dataset, name: str) -> float | None:
    """Returns an attribute's first value, or None if it is absent or blank."""
    return next(iter(_numbers(file.get(name))), None)


def _numbers(value: Any) -> list[float]:
    return [float(one) for one in np.ravel(value).tolist() if one not in (None, "")]
