"""Finding the images that a value of `--data` names."""

import os
from pathlib import Path

from bench.data.cards import card_of_source, shipped_cards
from bench.data.limits import check_count
from bench.data.sources.download import archive
from bench.data.sources.entries import Listing
from bench.data.sources.folders import folder_files, zip_files
from bench.data.sources.layout import list_tree
from bench.data.sources.manifest import list_manifest
from bench.data.sources.phantoms import list_phantoms
from bench.errors import BenchError
from bench.files import user_path
from bench.workspace import CacheFolders

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


def chosen_source(data: str | Path | None) -> str:
    """Returns the source to use: `data` if it is given, or else BENCH_DATA, or else the default dataset."""
    return str(data or os.environ.get("BENCH_DATA") or shipped_cards()[0].source)


def list_source(source: str, cache: CacheFolders, *, need_labels: bool = True) -> Listing:
    """Returns the entries of a shipped dataset, a folder, a zip or a manifest, downloading it if need be."""
    path, names = user_path(source), " or ".join(repr(card.source) for card in shipped_cards())
    forms = f"--data (or BENCH_DATA) takes a folder, a zip, a CSV manifest, {names}."
    if card := card_of_source(source):
        listing = list_tree(zip_files(archive(card.download, cache))) if card.download else list_phantoms()
    elif not path.exists():
        raise BenchError(f"There is no dataset at {source}. {forms}")
    elif path.is_dir():
        listing = list_tree(folder_files(path), need_labels=need_labels)
    elif path.is_file() and path.suffix.lower() == ".zip":
        listing = list_tree(zip_files(path), need_labels=need_labels)
    elif path.is_file() and path.suffix.lower() in MANIFEST_SUFFIXES:
        listing = list_manifest(path, need_labels=need_labels)
    else:
        raise BenchError(f"{source} is not a dataset. {forms}")
    if not listing.entries:
        raise BenchError(f"{source} holds no images. {forms}" if need_labels else f"{source} holds no images.")
    check_count(len(listing.entries))
    return listing
