"""Limits on the size of datasets and files. docs/data.md states them."""

from bench.errors import BenchError

MAX_PIXELS = 100_000_000
MAX_IMAGES = 50_000
MAX_FILE_BYTES = 1 << 30
MAX_ARCHIVE_BYTES = 50 << 30


def check_count(images: int) -> None:
    """Raises BenchError if a dataset has too many images."""
    if images > MAX_IMAGES:
        raise BenchError(f"The dataset has more than {MAX_IMAGES:,} images, the limit. Use a part of it.")


def check_pixels(width: int, height: int) -> None:
    """Raises ValueError if an image has too many pixels."""
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is past the limit of {MAX_PIXELS:,} pixels; shrink it")


def check_file_size(size: int) -> None:
    """Raises ValueError if a file has too many bytes."""
    if size > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GB a file")
