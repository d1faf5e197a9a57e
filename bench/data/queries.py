"""Images to predict or enrol: any mix of files and datasets, with or without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from bench.console import say
from bench.data.cards import card_of_source
from bench.data.images import Images
from bench.data.limits import check_count
from bench.data.opening import open_entries
from bench.data.sources.entries import Entry, read_file
from bench.data.sources.in_memory import as_path
from bench.data.sources.layout import label_in_name
from bench.data.sources.lookup import DATASET_SUFFIXES, Source, card_for, list_source
from bench.data.sources.patients import find_patients, patient_id
from bench.errors import BenchError
from bench.files import user_path
from bench.hashing import digest_bytes
from bench.workspace import CacheFolders


@dataclass(frozen=True)
class Queries:
    """The decoded images to predict or enrol, each with the entry that it came from."""

    entries: list[Entry]
    images: Images
    problems: list[str]
    """What was left out, and why."""
    notes: list[str]


def list_inputs(
    inputs: Sequence[str | Path], cache: CacheFolders, label: str | None = None, patient: str | None = None
) -> list[Entry]:
    """Returns the inputs' entries, in the order given. An entry's path leads to it from the working folder."""
    if not inputs:
        raise BenchError("Give at least one image, folder, zip or manifest.")
    entries = []
    for source in (str(as_path(given)) for given in inputs):
        path = user_path(source)
        if not card_of_source(source) and not path.exists():
            raise BenchError(f"There is no image, folder, zip or manifest at {source}.")
        if path.is_file() and path.suffix.lower() not in DATASET_SUFFIXES:
            entries.append(Entry(source, partial(read_file, path), label_in_name(path.name)))
        else:
            card = card_for(Source(source, label, patient))
            listing = list_source(Source(source), card, cache, need_labels=False)
            for note in listing.notes:
                say(note)
            columns = find_patients(listing, card).columns or [[None] * len(listing.entries)]
            for entry, its_patient in zip(listing.entries, columns[0], strict=True):
                entries.append(replace(entry, path=str(Path(card.images or source) / entry.path), patient=its_patient))
        check_count(len(entries))
    return entries


def read_queries(entries: list[Entry], side: int, channels: int, *, skip_bad: bool = False) -> Queries:
    """Decodes the entries at a model's image size. An unreadable one is an error, unless `skip_bad` is set."""
    files, problems, notes = open_entries(entries, side)
    if not files and not problems:
        raise BenchError(f"There is no picture to read. {notes[0]}")
    if problems and not (skip_bad and files):
        listed = "".join(f"\n  {problem}" for problem in problems)
        advice = "\nMend them, or add --skip-bad to go on without them." if files else ""
        raise BenchError(f"{len(problems)} image(s) cannot be read:{listed}{advice}")
    pictures = tuple(_grey(file.pixels) if len(file.pixels) > channels else file.pixels for file in files)
    # Views are seeded by the id, and an answer must not depend on a file's format or headers.
    keys = tuple(digest_bytes(picture.tobytes()) for picture in pictures)
    entries = [replace(file.entry, patient=file.entry.patient or patient_id(file.dicom_patient)) for file in files]
    return Queries(entries, Images(keys, keys, pictures, channels), problems, notes)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return np.array(Image.fromarray(pixels.transpose(1, 2, 0)).convert("L"))[None]
