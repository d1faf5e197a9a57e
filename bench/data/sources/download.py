"""A shipped dataset's zip, downloaded once and verified by its images."""

import hashlib
import os
import shlex
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from bench.console import say
from bench.data.cards import Download
from bench.data.sources.folders import files_in, pictures_among
from bench.errors import BenchError
from bench.files import sha256_of
from bench.workspace import CacheFolders


class DownloadError(BenchError):
    """A failure to download a dataset, or a download that holds other images than expected."""


def is_cached(download: Download, cache: CacheFolders) -> bool:
    """Tells whether the cache holds the verified zip."""
    return _is_genuine(cache.path(f"data/{download.file}"), download)


def archive(download: Download, cache: CacheFolders) -> Path:
    """Returns the path of the verified zip, which is downloaded if the cache lacks it."""
    if is_cached(download, cache):
        return cache.path(f"data/{download.file}")
    path = cache.path(f"data/{download.file}", to_write=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not _is_genuine(path, download):
            _download(download, path)
    return path


def _download(download: Download, path: Path) -> None:
    import requests

    url, partial = os.environ.get(download.mirror_variable) or download.url, path.with_suffix(".partial")
    fix = "Download the zip elsewhere and give it with --data or BENCH_DATA, or try --data phantoms."
    say(f"Downloading {download.what} from {url}")
    try:
        with requests.get(url, stream=True, timeout=20) as response, partial.open("wb") as file:
            response.raise_for_status()
            file.writelines(response.iter_content(1 << 20))
        if not zipfile.is_zipfile(partial):
            raise DownloadError(f"{url} does not hold a zip. {fix}")
        if not _is_genuine(partial, download):
            kept = partial.replace(path.with_stem(f"{path.stem}-unverified-{sha256_of(partial)[:16]}"))
            raise DownloadError(
                f"{url} does not hold {download.what} that were expected. To run what it holds as an ordinary "
                f"dataset, whose figures are not those of the leaderboard, give --data {shlex.quote(str(kept))}"
            )
        partial.replace(path)
    except requests.RequestException as error:
        raise DownloadError(f"Cannot download {download.what} ({type(error).__name__}). {fix}") from error
    finally:
        partial.unlink(missing_ok=True)


def _is_genuine(path: Path, download: Download) -> bool:
    try:
        pictures, _ = pictures_among(files_in(path))
        hashes = sorted({hashlib.sha256(read()).hexdigest() for read in pictures.values()})
    except (BenchError, FileNotFoundError, ValueError, zipfile.BadZipFile, zlib.error):
        return False
    return hashlib.sha256("".join(f"{line}\n" for line in hashes).encode()).hexdigest() == download.images_sha256
