"""A DICOM file as a viewer shows it."""

import io

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.uid import ImplicitVRLittleEndian

from bench.data.decoding.intensity import from_unit_range, to_8_bits
from bench.data.limits import check_pixels


def read_dicom(data: bytes) -> tuple[Image.Image, str]:
    """Returns a DICOM file's 8-bit picture and its patient ID, which may be blank."""
    file = pydicom.dcmread(io.BytesIO(data), force=True)
    if "Rows" not in file:
        raise ValueError("a DICOM file without a picture")
    check_pixels(file.Columns, file.Rows)
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise ValueError(f"holds {file.NumberOfFrames} frames; export the one to use")
    if "TransferSyntaxUID" not in file.file_meta:
        file.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian  # the standard's default
    if file.PhotometricInterpretation == "PALETTE COLOR":
        pixels = to_8_bits(apply_color_lut(file.pixel_array, file))
    elif file.SamplesPerPixel > 1:
        pixels = to_8_bits(file.pixel_array)
    else:
        pixels = _displayed(apply_modality_lut(file.pixel_array, file), file)
        if file.PhotometricInterpretation == "MONOCHROME1":
            pixels = 255 - pixels
    return Image.fromarray(pixels), str(file.get("PatientID") or "")


def _displayed(values: np.ndarray, file: pydicom.Dataset) -> np.ndarray:
    """Returns 8-bit pixels, after applying the file's lookup table or window if it has one."""
    if file.get("VOILUTSequence"):
        bits = file.VOILUTSequence[0].LUTDescriptor[2]
        return to_8_bits(apply_voi_lut(np.rint(values).astype(np.int32), file), bits)
    if file.get("WindowCenter") is None or not file.get("WindowWidth"):
        return to_8_bits(values)
    # PS3.3 C.11.2.1. pydicom's own windowing has an output range that depends on the rescale.
    centre, width = (float(np.ravel(value)[0]) for value in (file.WindowCenter, file.WindowWidth))
    function = file.get("VOILUTFunction") or "LINEAR"
    if function == "SIGMOID":
        return from_unit_range(0.5 + 0.5 * np.tanh(2 * (values - centre) / width))
    if function == "LINEAR":
        centre, width = centre - 0.5, max(width - 1, 1e-6)
    return from_unit_range((values - centre) / width + 0.5)
