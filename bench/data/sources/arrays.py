"""A dataset in one `.npz` file, as MedMNIST ships them."""

import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from bench.data.limits import check_count
from bench.data.sources.entries import Entry, Listing, plain_number, tidy
from bench.data.sources.in_memory import as_file
from bench.data.sources.layout import split_named
from bench.errors import BenchError
from bench.memory import usable_memory


def list_arrays(path: Path) -> Listing:
    """Returns an entry for each image of the arrays `images` and `labels`, with or without a split's prefix."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > usable_memory() / 2:
                raise ValueError("its arrays do not fit in memory; use a smaller size")
        with np.load(path) as arrays:
            prefixes = [name.removesuffix("images") for name in arrays if name.endswith("images")]
            if not prefixes or not all(f"{prefix}labels" in arrays for prefix in prefixes):
                raise ValueError(f"it needs arrays such as train_images and train_labels, and has {', '.join(arrays)}")
            labels = {prefix: _labels(arrays[f"{prefix}labels"]) for prefix in prefixes}
            check_count(sum(map(len, labels.values())))
            return Listing([one for at in prefixes for one in _entries(at, arrays[f"{at}images"], labels[at])])
    except (ValueError, zipfile.BadZipFile) as error:
        raise BenchError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


def _labels(values: np.ndarray) -> list[str]:
    if values.ndim == 0 or values.size != len(values):
        raise ValueError("it has several labels for each image, and only one can be learned")
    return [plain_number(tidy(str(value))) for value in values.ravel().tolist()]


def _entries(prefix: str, images: np.ndarray, labels: list[str]) -> list[Entry]:
    if not (images.ndim == 3 or (images.ndim == 4 and images.shape[3] in (1, 3))):
        raise ValueError(f"{prefix}images is shaped {images.shape}, not as 2-D grey or RGB images with channels last")
    if len(images) != len(labels):
        raise ValueError(f"it has {len(images)} {prefix}images, but {len(labels)} {prefix}labels")
    return [
        Entry(f"{prefix}images/{number}", partial(as_file, image), label, split_named(prefix))
        for number, (image, label) in enumerate(zip(images, labels, strict=True))
    ]
