"""What `--data` may name."""

import os
from pathlib import Path

from bench.data import uci
from bench.data.entry import Listing
from bench.data.limits import check_count
from bench.data.manifest import list_manifest
from bench.data.phantoms import list_phantoms
from bench.data.trees import list_folder, list_zip
from bench.errors import BenchError

_FORMS = "--data (or BENCH_DATA) takes a folder, a zip, a CSV manifest, 'uci' or 'phantoms'."


def chosen_source(data: str | Path | None) -> str:
    return str(data or os.environ.get("BENCH_DATA") or "uci")


def list_source(source: str) -> Listing:
    path = Path(source).expanduser()
    if source == "phantoms":
        listing = list_phantoms()
    elif source == "uci":
        listing = list_zip(uci.archive())
    elif not path.exists():
        raise BenchError(f"There is no dataset at {source}. {_FORMS}")
    elif path.is_dir():
        listing = list_folder(path)
    elif path.suffix.lower() == ".zip":
        listing = list_zip(path)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        listing = list_manifest(path)
    else:
        raise BenchError(f"{source} is not a dataset. {_FORMS}")
    if not listing.entries:
        raise BenchError(f"{source} holds no images. {_FORMS}")
    check_count(len(listing.entries))
    return listing
