"""Decoding many entries at once, each to the size that a method takes."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from bench.data.copies.thumbnails import thumbnails_of
from bench.data.decoding.intensity import is_flat
from bench.data.decoding.pictures import NotAPictureError, decode, square
from bench.data.shortcuts import clues_of
from bench.data.sources.entries import Entry
from bench.errors import BenchError
from bench.hashing import digest_bytes
from bench.memory import usable_memory


@dataclass(frozen=True)
class Inspection:
    """What the checks of a dataset need of one picture."""

    size: tuple[int, int]
    """Its width and height before resizing."""
    is_flat: bool
    thumbnails: np.ndarray
    clues: dict[str, np.ndarray]


@dataclass(frozen=True)
class File:
    """One decoded entry."""

    entry: Entry
    file_id: str
    pixels: np.ndarray
    is_as_stored: bool
    dicom_patient: str | None
    dicom_study: str | None
    inspection: Inspection


class Opened(NamedTuple):
    """The entries that could be decoded, in order, what is wrong with each of the others, and what was passed over."""

    files: list[File]
    problems: list[str]
    notes: list[str]


def open_entries(entries: list[Entry], side: int) -> Opened:
    """Decodes the entries into squares of `side` pixels."""
    if 3 * len(entries) * side**2 > usable_memory():
        raise BenchError(f"{len(entries):,} images of {side} pixels do not fit in memory. Lower image_size.")
    with warnings.catch_warnings(), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # limits.py has the say
        opened = list(pool.map(partial(_open, side=side), entries))
    reports = [entry.path for entry, item in zip(entries, opened, strict=True) if item is None]
    notes = [f"Passed over {len(reports):,} DICOM file(s) without a picture, such as {reports[0]}."] if reports else []
    files, problems = (
        [item for item in opened if isinstance(item, File)],
        [item for item in opened if isinstance(item, str)],
    )
    return Opened(files, problems, notes)


def _open(entry: Entry, side: int) -> File | str | None:
    """Returns the decoded file, or a message that says why it cannot be decoded, or None if it is a report."""
    try:
        data = entry.read()
        decoded = decode(data, entry.box)
    except NotAPictureError:
        return None
    except MemoryError:  # no fault of the file's, so --skip-bad must not drop it
        raise
    except Exception as error:  # decoders raise nearly every type on a damaged file
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        return f"{entry.path}: {reason}"
    picture, thumbnails = decoded.picture, thumbnails_of(decoded.picture)
    inspection = Inspection(picture.size, is_flat(picture), thumbnails, clues_of(picture, thumbnails[0]))
    pixels = square(picture, side)
    return File(entry, digest_bytes(data), pixels, decoded.is_as_stored, decoded.patient, decoded.study, inspection)
