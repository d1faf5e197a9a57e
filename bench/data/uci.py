"""Shoulder Implant X-Ray Manufacturer Classification: UCI no. 517, doi:10.24432/C5F893, CC BY 4.0."""

import hashlib
import os
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from bench.console import say
from bench.data.layout import list_tree
from bench.data.trees import zip_files
from bench.errors import BenchError
from bench.files import cache_folder

URL = "https://archive.ics.uci.edu/static/public/517/shoulder+implant+x+ray+manufacturer+classification.zip"
IMAGES_SHA256 = "b484f6409ea73272b946492d278c8d724ab1fe5bfa5565d2d8ed96c6dfeb33b1"
"""Of the images' sorted SHA-256s, one a line: unlike the zip's own, it survives repacking."""


class DownloadError(BenchError):
    pass


def archive() -> Path:
    """The verified zip, downloaded if the cache lacks it."""
    path = cache_folder() / "data" / "uci-517.zip"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (path.exists() and _is_genuine(path)):
            path.unlink(missing_ok=True)
            _download(os.environ.get("BENCH_UCI_URL") or URL, path)
    return path


def _download(url: str, path: Path) -> None:
    import pooch
    from requests import RequestException

    fix = "Download the zip elsewhere and give it with --data or BENCH_DATA, or try --data phantoms."
    say(f"Downloading the X-rays from {url}")
    partial = path.with_suffix(".partial")
    try:
        pooch.HTTPDownloader(timeout=20)(url, str(partial), None)
        if not _is_genuine(partial):
            raise DownloadError(f"{url} does not hold the 597 X-rays that were expected. {fix}")
        partial.replace(path)
    except RequestException as error:
        raise DownloadError(f"Cannot download the X-rays ({type(error).__name__}). {fix}") from error
    finally:
        partial.unlink(missing_ok=True)


def _is_genuine(path: Path) -> bool:
    try:
        hashes = sorted({hashlib.sha256(entry.read()).hexdigest() for entry in list_tree(zip_files(path)).entries})
    except (BenchError, ValueError, zipfile.BadZipFile, zlib.error):
        return False
    return hashlib.sha256("".join(f"{line}\n" for line in hashes).encode()).hexdigest() == IMAGES_SHA256
