"""What `--data` may name."""

import os
from pathlib import Path

from bench.data.limits import check_count
from bench.data.sources import download as uci
from bench.data.sources.entries import Listing
from bench.data.sources.folders import folder_files, zip_files
from bench.data.sources.layout import list_tree
from bench.data.sources.manifest import list_manifest
from bench.data.sources.phantoms import list_phantoms
from bench.errors import BenchError
from bench.files import user_path

NAMED_SOURCES = ("uci", "phantoms")
MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
_FORMS = "--data (or BENCH_DATA) takes a folder, a zip, a CSV manifest, 'uci' or 'phantoms'."


def chosen_source(data: str | Path | None) -> str:
    return str(data or os.environ.get("BENCH_DATA") or "uci")


def list_source(source: str, *, need_labels: bool = True) -> Listing:
    path = user_path(source)
    if source == "phantoms":
        listing = list_phantoms()
    elif source == "uci":
        listing = list_tree(zip_files(uci.archive()))
    elif not path.exists():
        raise BenchError(f"There is no dataset at {source}. {_FORMS}")
    elif path.is_dir():
        listing = list_tree(folder_files(path), need_labels=need_labels)
    elif path.is_file() and path.suffix.lower() == ".zip":
        listing = list_tree(zip_files(path), need_labels=need_labels)
    elif path.is_file() and path.suffix.lower() in MANIFEST_SUFFIXES:
        listing = list_manifest(path, need_labels=need_labels)
    else:
        raise BenchError(f"{source} is not a dataset. {_FORMS}")
    if not listing.entries:
        raise BenchError(f"{source} holds no images.{f' {_FORMS}' * need_labels}")
    check_count(len(listing.entries))
    return listing
