"""A DataFrame, or arrays with labels, as a temporary dataset that is read like any other."""

import atexit
import functools
import io
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.data.limits import check_count
from bench.errors import BenchError
from bench.hashing import digest_bytes

_FORMS = "`data` takes a path, a DataFrame, (images, labels) or (images, labels, patients)"


def as_path(data: Any) -> str | Path | None:
    """Returns a path as it is, and for data in memory the path of a card that lasts as long as this process."""
    if data is None or isinstance(data, str | Path):
        return data
    import pandas as pd
    import yaml

    name = "dataframe"
    if isinstance(data, tuple | list) and len(data) in (2, 3) and all(hasattr(part, "__len__") for part in data):
        if len(lengths := {len(part) for part in data}) > 1:
            raise BenchError(f"{_FORMS}, all of one length, but they have the lengths {sorted(lengths)}.")
        columns: list[Any] = [list(data[0]), *(np.ravel(part) for part in data[1:])]
        if any(len(column) != len(columns[0]) for column in columns):
            raise BenchError(f"{_FORMS}, with one label for each image.")
        name, data = "arrays", pd.DataFrame(dict(zip(("path", "label", "patient"), map(_boxed, columns), strict=False)))
    if not isinstance(data, pd.DataFrame):
        raise BenchError(f"{_FORMS}, not a {type(data).__name__}.")
    check_count(len(data))
    table = data.reset_index(drop=data.index.names == [None]).map(_as_cell).to_csv(index=False).encode()
    path = _folder() / f"{digest_bytes(table + bytes(Path.cwd()))}.yaml"
    path.with_suffix(".csv").write_bytes(table)
    path.write_text(yaml.safe_dump({"name": name, "images": str(Path.cwd()), "table": f"{path.stem}.csv"}))
    return path


def as_file(image: np.ndarray) -> bytes:
    """Returns the bytes of an image's `.npy` file. Floats from 0 to 1, and small whole numbers, are 8-bit pixels."""
    if image.dtype.kind == "f" and 0 <= image.min() <= image.max() <= 1:
        image = np.rint(image * 255)
    if 0 <= image.min() <= image.max() <= 255 and (image == np.rint(image)).all():
        image = image.astype(np.uint8)
    np.save(file := io.BytesIO(), np.ascontiguousarray(image))
    return file.getvalue()


def _boxed(values: Any) -> Any:
    """Returns the values as a column, though each may be an array."""
    return np.fromiter(values, dtype=object, count=len(values))


def _as_cell(value: Any) -> Any:
    """Returns a value as it is, or for an image the path of a file that holds it."""
    if isinstance(value, Image.Image):
        value = np.asarray(value if value.mode in ("L", "I;16", "I", "F") else value.convert("RGB"))
    if getattr(value, "ndim", 0) < 2:
        return value
    image = np.asarray(value)
    if image.ndim == 3 and image.shape[0] in (1, 3) and image.shape[2] not in (1, 3):
        image = np.moveaxis(image, 0, -1)  # torch has the channels first
    content = as_file(image[..., 0] if image.shape[2:] == (1,) else image)
    (path := _folder() / f"{digest_bytes(content)}.npy").write_bytes(content)
    return str(path)


@functools.cache
def _folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="bench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
