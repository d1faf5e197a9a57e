"""What is refused for its size. docs/data.md states these."""

from bench.errors import BenchError

MAX_PIXELS = 100_000_000
MAX_IMAGES = 50_000
MAX_FILE_BYTES = 1 << 30
MAX_ARCHIVE_BYTES = 50 << 30


def check_count(images: int) -> None:
    if images > MAX_IMAGES:
        raise BenchError(f"The dataset has more than {MAX_IMAGES:,} images, the limit. Use a part of it.")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is past the limit of {MAX_PIXELS:,} pixels; shrink it")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GB a file")
