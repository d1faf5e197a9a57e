"""Shoulder Implant X-Ray Manufacturer Classification: UCI no. 517, doi:10.24432/C5F893, CC BY 4.0."""

import hashlib
import os
import shlex
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from bench.console import say
from bench.data.sources.folders import zip_files
from bench.data.sources.layout import list_tree
from bench.errors import BenchError
from bench.files import cache_path
from bench.hashing import digest_bytes

URL = "https://archive.ics.uci.edu/static/public/517/shoulder+implant+x+ray+manufacturer+classification.zip"
IMAGES_SHA256 = "b484f6409ea73272b946492d278c8d724ab1fe5bfa5565d2d8ed96c6dfeb33b1"
"""Of the images' sorted SHA-256s, one a line: unlike the zip's own, it survives repacking."""
_ARCHIVE = "data/uci-517.zip"


class DownloadError(BenchError):
    pass


def archive() -> Path:
    """The verified zip, downloaded if the cache lacks it."""
    if _is_genuine(path := cache_path(_ARCHIVE)):
        return path
    path = cache_path(_ARCHIVE, to_write=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not _is_genuine(path):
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
        if not zipfile.is_zipfile(partial):
            raise DownloadError(f"{url} does not hold a zip. {fix}")
        if not _is_genuine(partial):
            kept = partial.replace(path.with_stem(f"{path.stem}-unverified-{digest_bytes(partial.read_bytes())}"))
            raise DownloadError(
                f"{url} does not hold the 597 X-rays that were expected. To run what it holds as an ordinary dataset, "
                f"whose figures are not those of the leaderboard, give --data {shlex.quote(str(kept))}"
            )
        partial.replace(path)
    except RequestException as error:
        raise DownloadError(f"Cannot download the X-rays ({type(error).__name__}). {fix}") from error
    finally:
        partial.unlink(missing_ok=True)


def _is_genuine(path: Path) -> bool:
    try:
        hashes = sorted({hashlib.sha256(entry.read()).hexdigest() for entry in list_tree(zip_files(path)).entries})
    except (BenchError, FileNotFoundError, ValueError, zipfile.BadZipFile, zlib.error):
        return False
    return hashlib.sha256("".join(f"{line}\n" for line in hashes).encode()).hexdigest() == IMAGES_SHA256
