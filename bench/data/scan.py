"""Reading a whole source: its files decoded, identical ones merged, and their patients and copies found."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.data.cards import Card
from bench.data.opening import File, Inspection, open_entries
from bench.data.sources.entries import Entry
from bench.data.sources.lookup import Source, card_for, list_source
from bench.data.sources.patients import Patients, find_patients, patient_id
from bench.hashing import digest, digest_bytes
from bench.workspace import CacheFolders

_NO_LABEL = "has no label; put it in a class's folder, name it Label.n.jpg, or label it in a table"
_FLAT = "decodes to almost one grey level; check its window, or how it was exported"
_SEARCH_VERSION = 1
"""Raise it when the search for copies changes, so that it is run again."""


@dataclass(frozen=True)
class Picture:
    """One decoded image with its label, and the entries and patients of all the files that hold it."""

    id: str
    file_id: str
    """Differs from `id` for a crop."""
    label: str
    entries: tuple[Entry, ...]
    patients: frozenset[str]
    pixels: np.ndarray
    is_as_stored: bool
    inspection: Inspection

    @property
    def paths(self) -> tuple[str, ...]:
        """The paths of the files that hold it."""
        return tuple(entry.path for entry in self.entries)

    @property
    def splits(self) -> set[str | None]:
        """The splits that the source puts those files in."""
        return {entry.split for entry in self.entries}


@dataclass(frozen=True)
class Scan:
    """The decoded pictures of a source, with the problems and notes that came up in reading it."""

    source: Source
    card: Card
    pictures: list[Picture]
    """Sorted by id. Byte-identical files are one picture."""
    patients_from: str | None
    """In words, such as "the column case_id"."""
    problems: list[str]
    """Files that cannot be used, each with its reason."""
    notes: list[str]
    cache: CacheFolders

    @cached_property
    def copies(self) -> list[list[int]]:
        """The sets of copies, as indices of the pictures."""
        from bench.data.copies.search import find_copies

        thumbnails = [picture.inspection.thumbnails for picture in self.pictures]
        key = digest(_SEARCH_VERSION, [digest_bytes(one.tobytes()) for one in thumbnails])
        return self.cache.remembered(f"checks/copies-{key}.json", lambda: find_copies(thumbnails))


Scanner = Callable[[Source, int, CacheFolders], Scan]
"""`scan`, or one that remembers."""


def scan(source: Source, side: int, cache: CacheFolders) -> Scan:
    """Decodes all the labelled images of a source into squares of `side` pixels."""
    card = card_for(source)
    listing = list_source(source, card, cache)
    patients = find_patients(listing, card)
    if patients.question and not any(file.dicom_patient for file in open_entries(listing.entries[:20], 1).files):
        raise patients.question  # nothing in the files will settle it, so they need not be read first
    opened, problems, notes = open_entries(listing.entries, side)
    files = [file for file in opened if not _problem(file)]
    problems += [f"{file.entry.path}: {problem}" for file in opened if (problem := _problem(file))]
    links = _listed_patients(listing.entries, patients)
    origins = [patients.origin]
    if card.patient != "none":
        origins.append(_add_dicom_ids(files, patients, links, notes))
    by_id: dict[str, list[File]] = {}
    for file in files:
        by_id.setdefault(digest(file.file_id, file.entry.box) if file.entry.box else file.file_id, []).append(file)
    pictures = []
    for image_id, same in sorted(by_id.items()):
        first, entries = same[0], tuple(file.entry for file in same)
        if len({entry.label for entry in entries}) > 1:
            named = ", ".join(f"{entry.path} ({entry.label})" for entry in entries)
            problems.append(f"{named}: identical files with different labels")
        else:
            linked = frozenset().union(*(links[entry] for entry in entries))
            label, decoded = str(first.entry.label), (first.pixels, first.is_as_stored, first.inspection)
            pictures.append(Picture(image_id, first.file_id, label, entries, linked, *decoded))
    if repeats := sum(len(picture.paths) - 1 for picture in pictures):
        notes.append(f"{repeats} file(s) repeat another byte for byte, and count once.")
    return Scan(
        source, card, pictures, " and ".join(filter(None, origins)) or None, problems, listing.notes + notes, cache
    )


def _problem(file: File) -> str | None:
    if not file.entry.label:
        return _NO_LABEL
    if any(unicodedata.category(character) == "Cs" for character in file.entry.label):
        return "its class's name is not valid text; rename it"
    return _FLAT if file.inspection.is_flat else None


def _listed_patients(entries: Sequence[Entry], patients: Patients) -> dict[Entry, set[str]]:
    """Returns each entry's IDs. Each is marked with its column's number, as two columns may count from one."""
    return {
        entry: {f"{number}:{column[at]}" for number, column in enumerate(patients.columns) if column[at]}
        for at, entry in enumerate(entries)
    }


def _add_dicom_ids(files: list[File], patients: Patients, links: dict[Entry, set[str]], notes: list[str]) -> str | None:
    """Adds DICOM's patient IDs to `links`, or its study UIDs where those are of no use, and says so if it added any.

    It raises the source's question unless every file then has an ID.
    """
    lacking = [file for file in files if not (patients.are_stated and links[file.entry])]
    dicoms = [file for file in lacking if file.dicom_patient is not None]
    ids = _unless_constant([patient_id(file.dicom_patient) for file in dicoms], len(files))
    studies = _unless_constant([file.dicom_study or None for file in dicoms], len(files))
    for file, patient, study in zip(dicoms, ids, studies, strict=True):
        if patient:
            links[file.entry].add(f"{0 if patients.are_stated else 'DICOM'}:{patient}")
        elif study:
            links[file.entry].add(f"study:{study}")
    if patients.question and len(list(filter(None, ids))) < len(lacking):
        raise patients.question
    if unusable := ids.count(None):
        notes.append(f"{unusable} DICOM file(s) have a blank patient ID, or all the same patient ID; it is not used.")
    return "DICOM's IDs" if any(ids) or any(studies) else None


def _unless_constant(ids: list[str | None], files: int) -> list[str | None]:
    """Returns the IDs, or none if one is shared by most of the files, as an anonymiser leaves them."""
    known = list(filter(None, ids))
    return [None] * len(ids) if len(known) > 1 and len(set(known)) == 1 and 2 * len(known) > files else ids
