"""Finding the images that `--data` names."""

import os
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bench.data.cards import Card, card_of_source, read_card, shipped_cards
from bench.data.limits import check_count
from bench.data.sources.arrays import list_arrays
from bench.data.sources.download import archive
from bench.data.sources.entries import Entry, Listing, UnclearError
from bench.data.sources.folders import files_in, pictures_among
from bench.data.sources.in_memory import as_path
from bench.data.sources.layout import list_tree, without_unlabelled_splits
from bench.data.sources.manifest import list_manifest, without_missing_labels
from bench.data.sources.masks import find_masks
from bench.data.sources.phantoms import list_phantoms
from bench.data.sources.tables import TABLE_SUFFIXES
from bench.errors import BenchError
from bench.files import user_path
from bench.workspace import CacheFolders

_CARD_SUFFIXES = (".yaml", ".yml")
DATASET_SUFFIXES = (*TABLE_SUFFIXES, *_CARD_SUFFIXES, ".zip", ".npz")


@dataclass(frozen=True)
class Source:
    """The values of `--data`, `--label` and `--patient`."""

    data: str
    label: str | None = None
    patient: str | None = None

    def __str__(self) -> str:
        return self.data


def chosen_source(data: Any, label: str | None = None, patient: str | None = None) -> Source:
    """Returns the source to use: `data` if it is given, or else BENCH_DATA, or else the default dataset."""
    return Source(str(as_path(data) or os.environ.get("BENCH_DATA") or shipped_cards()[0].source), label, patient)


def card_for(source: Source) -> Card:
    """Returns the source's card, with its paths leading from the working folder. Any source has one."""
    path, options = user_path(source.data), {"label": source.label, "patient": source.patient}
    card: Card | None = card_of_source(source.data)
    if card is None:
        if not path.exists():
            raise BenchError(f"There is no dataset at {source}. {_forms()}")
        if not (path.is_dir() or (path.is_file() and path.suffix.lower() in DATASET_SUFFIXES)):
            raise BenchError(f"{source} is not a dataset. {_forms()}")
        card = _card_at(path)
    return card.model_copy(update={name: value for name, value in options.items() if value})


def list_source(source: Source, card: Card, cache: CacheFolders, *, need_labels: bool = True) -> Listing:
    """Returns the entries of the dataset that a card describes, downloading it if need be.

    Without `need_labels`, a layout that is unclear gives entries without labels, rather than an error.
    """
    images, shipped = Path(card.images or "."), card_of_source(source.data)
    if shipped and shipped.download:
        listing = _list_files(archive(shipped.download, cache), card, need_labels)
    elif shipped:
        listing = list_phantoms()
    elif card.table:
        listing = list_manifest(Path(card.table), images, card, need_labels=need_labels)
        listing = replace(listing, entries=[entry for entry in listing.entries if _is_included(entry.path, card)])
    elif images.suffix.lower() == ".npz" and images.is_file():
        listing = list_arrays(images)
    else:
        listing = _list_files(images, card, need_labels)
    if need_labels and (card.table or card.missing is not None):
        listing = without_missing_labels(listing, card.missing)
    if not listing.entries:
        raise BenchError(f"{source} holds no images{' that its card includes' if card.include else ''}.")
    check_count(len(listing.entries))
    return listing


def _forms() -> str:
    names = " or ".join(repr(card.source) for card in shipped_cards())
    return f"--data (or BENCH_DATA) takes a folder, a zip, a CSV or Excel table, a dataset card, an .npz, {names}."


def _card_at(path: Path) -> Card:
    name = path.resolve().name if path.is_dir() else path.stem
    if path.is_dir() or path.suffix.lower() in (".zip", ".npz"):
        return Card(name=name, images=str(path))
    if path.suffix.lower() in TABLE_SUFFIXES:
        return Card(name=name, images=str(path.parent), table=str(path))
    card = read_card(path)
    table = path.parent / user_path(card.table) if card.table else None
    images = path.parent / user_path(card.images) if card.images else (table or path).parent
    if absent := [place for place in (table, images) if place and not place.exists()]:
        raise BenchError(f"{path} names {absent[0]}, which does not exist. A card's paths start from its own folder.")
    return card.model_copy(update={"name": card.name or name, "images": str(images), "table": table and str(table)})


def _list_files(images: Path, card: Card, need_labels: bool) -> Listing:
    files, documents = pictures_among(files_in(images))
    files = {path: read for path, read in files.items() if _is_included(path, card)}
    masks = find_masks(files)
    files = {path: read for path, read in files.items() if path not in masks}
    check_count(len(files))
    tables = [str(images / path) for path in documents if re.search(r"\.(csv|tsv|xlsx)$", path, re.IGNORECASE)]
    if card.label and card.label not in tuple("123456789"):
        raise _which_table(f"--label {card.label} names a column, but {images} is not a table.", images, tables)
    try:
        listing = list_tree(files, int(card.label) if card.label else None)
    except BenchError:
        if need_labels:
            raise
        listing = Listing([Entry(path, read, None) for path, read in files.items()])
    if need_labels:
        if files and not any(entry.label for entry in listing.entries):
            raise _which_table(f"No image in {images} has a label, from its folder or its name.", images, tables)
        listing = without_unlabelled_splits(listing)
    passed_over = {"document(s)": documents, "segmentation mask(s)": sorted(masks)}
    notes = [f"Passed over {len(paths):,} {kind}, such as {paths[0]}." for kind, paths in passed_over.items() if paths]
    return replace(listing, notes=notes + listing.notes)


def _which_table(finding: str, images: Path, tables: list[str]) -> UnclearError:
    table = tables[0] if tables and images.is_dir() else "TABLE.csv"
    advice = f"Give --data a table that labels the images, such as {table}, or put them in a folder for each class."
    return UnclearError(f"{finding} {advice}", {"table": table})


def _is_included(path: str, card: Card) -> bool:
    return (card.include is None or _fits(path, card.include)) and not _fits(path, card.exclude or [])


def _fits(path: str, patterns: list[str]) -> bool:
    """Tells whether a pattern fits the path, from its start or from any of its folders."""
    return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}") for pattern in patterns)
