"""Decoding every file of a source, once, and merging identical files."""

import os
import unicodedata
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from PIL import Image

from bench.data.copies import THUMBNAIL, near_copies
from bench.data.decoding.bitmaps import decode, square
from bench.data.sources.entries import Entry, tidy
from bench.data.sources.lookup import list_source
from bench.errors import BenchError
from bench.hashing import digest, digest_bytes
from bench.memory import usable_memory
from bench.workspace import CacheFolders

_PLACEHOLDER_IDS = {"", "anon", "anonymous", "anonymized", "anonymised", "unknown", "none", "na", "n/a", "-", "?"}
_NO_LABEL = "has no label; put it in a class's folder, name it Label.n.jpg, or label it in a manifest"


@dataclass(frozen=True)
class Picture:
    """One decoded image with its label, and the paths, patients and splits of all the files that hold it."""

    id: str
    file_id: str
    """Differs from `id` for a crop."""
    label: str
    paths: tuple[str, ...]
    patients: frozenset[str]
    splits: frozenset[str | None]
    size: tuple[int, int]
    pixels: np.ndarray
    thumbnail: np.ndarray


@dataclass(frozen=True)
class Scan:
    """The decoded pictures of a source, with the problems and notes that came up in reading it."""

    source: str
    pictures: list[Picture]
    """Sorted by id. Byte-identical files are one picture."""
    problems: list[str]
    """Files that cannot be used, each with its reason."""
    notes: list[str]

    @cached_property
    def copies(self) -> list[list[int]]:
        """The sets of near-copies, as indices of the pictures."""
        return near_copies([picture.thumbnail for picture in self.pictures])


@dataclass(frozen=True)
class File:
    """One decoded entry. `size` is its width and height before resizing."""

    entry: Entry
    file_id: str
    dicom_patient: str | None
    size: tuple[int, int]
    pixels: np.ndarray
    thumbnail: np.ndarray


Scanner = Callable[[str, int, CacheFolders], Scan]
"""`scan`, or one that remembers."""


def scan(source: str, side: int, cache: CacheFolders) -> Scan:
    """Decodes all the labelled images of a source into squares of `side` pixels."""
    listing = list_source(source, cache)
    opened, problems = open_entries(listing.entries, side)
    files = [file for file in opened if not _label_problem(file.entry)]
    problems += [f"{file.entry.path}: {problem}" for file in opened if (problem := _label_problem(file.entry))]
    use_dicom_ids, notes = _judge_dicom_ids(files)
    by_id: dict[str, list[File]] = {}
    for file in files:
        by_id.setdefault(digest(file.file_id, file.entry.box) if file.entry.box else file.file_id, []).append(file)
    pictures = []
    for image_id, same in sorted(by_id.items()):
        if len({file.entry.label for file in same}) > 1:
            named = ", ".join(f"{file.entry.path} ({file.entry.label})" for file in same)
            problems.append(f"{named}: identical files with different labels")
        else:
            pictures.append(_picture(image_id, same, use_dicom_ids))
    if repeats := sum(len(picture.paths) - 1 for picture in pictures):
        notes.append(f"{repeats} file(s) repeat another byte for byte, and count once.")
    return Scan(source, pictures, problems, listing.notes + notes)


def open_entries(entries: list[Entry], side: int) -> tuple[list[File], list[str]]:
    """Returns the entries that can be decoded, in order, and what is wrong with each of the others."""
    if 3 * len(entries) * side**2 > usable_memory():
        raise BenchError(f"{len(entries):,} images of {side} pixels do not fit in memory. Lower image_size.")
    with warnings.catch_warnings(), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # limits.py has the say
        opened = list(pool.map(partial(_open, side=side), entries))
    return [item for item in opened if isinstance(item, File)], [item for item in opened if isinstance(item, str)]


def _label_problem(entry: Entry) -> str | None:
    if not entry.label:
        return _NO_LABEL
    if any(unicodedata.category(character) == "Cs" for character in entry.label):
        return "its class's name is not valid text; rename it"
    return None


def _open(entry: Entry, side: int) -> File | str:
    """Returns the decoded file, or a message that says why it cannot be decoded."""
    try:
        data = entry.read()
        picture, patient = decode(data, entry.box)
    except MemoryError:  # no fault of the file's, so --skip-bad must not drop it
        raise
    except Exception as error:  # decoders raise nearly every type on a damaged file
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        return f"{entry.path}: {reason}"
    thumbnail = square(picture.convert("L"), THUMBNAIL)[0]
    return File(entry, digest_bytes(data), patient, picture.size, square(picture, side), thumbnail)


def _patient(text: str | None) -> str | None:
    """Returns a patient ID in a standard spelling, or None for a placeholder.

    Case and leading zeros are dropped, as spreadsheets drop them: joining two patients leaks nothing.
    """
    name = tidy(text or "").casefold()
    return None if name in _PLACEHOLDER_IDS else name.lstrip("0") or "0"


def _judge_dicom_ids(files: list[File]) -> tuple[bool, list[str]]:
    """Returns whether the DICOM patient IDs should be used for grouping, and notes for the user."""
    ids = [_patient(f.dicom_patient) for f in files if f.dicom_patient is not None and not f.entry.patient]
    known = [patient for patient in ids if patient]
    notes = []
    if blank := len(ids) - len(known):
        notes.append(f"{blank} DICOM file(s) have a blank patient ID; each counts as its own patient.")
    constant = len(known) > 1 and len(set(known)) == 1 and 2 * len(known) > len(files)
    if constant:
        notes.append(f"{len(known)} DICOM files have the same patient ID, so it is not used for grouping.")
    return not constant, notes


def _picture(image_id: str, same: list[File], use_dicom_ids: bool) -> Picture:
    first = same[0]
    patients = (_patient(f.entry.patient or (f.dicom_patient if use_dicom_ids else None)) for f in same)
    return Picture(
        id=image_id,
        file_id=first.file_id,
        label=str(first.entry.label),
        paths=tuple(file.entry.path for file in same),
        patients=frozenset(filter(None, patients)),
        splits=frozenset(file.entry.split for file in same),
        size=first.size,
        pixels=first.pixels,
        thumbnail=first.thumbnail,
    )
