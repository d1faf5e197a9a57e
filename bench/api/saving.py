"""A model's folder appears whole, or not at all, and never replaces anything."""

import shutil
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError
from bench.files import workspace_folder, write_atomically
from bench.models.description import Description, read_description
from bench.models.folder import write_model
from bench.models.predictor import Predictor


@dataclass(frozen=True)
class Saved:
    folder: Path
    description: Description


def check_free(folder: Path) -> None:
    """Before any work, that the folder is new and that it can be made."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BenchError(f"{folder} exists already. Give another --out, or remove it.")
    if any(place.is_relative_to(folder.resolve()) for place in (Path.cwd(), workspace_folder())):
        raise BenchError(f"A model needs a folder of its own, and {folder} is in use. Give --out {folder / 'model'}.")
    _staging(folder).rmdir()


def saved_as(
    folder: Path, predictor: Predictor, files: Mapping[str, bytes], check: Callable[[Path], None] = lambda staged: None
) -> Saved:
    from bench.tracking.pyfunc import mlflow_files

    staged = _staging(folder)
    try:
        write_model(staged, predictor, files)
        for name, content in mlflow_files().items():
            write_atomically(staged / name, content)
        check(staged)
        staged.replace(folder.resolve())
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return Saved(folder, read_description(folder))


def _staging(folder: Path) -> Path:
    (staged := folder.resolve().parent / f".{uuid.uuid4().hex}.partial").mkdir(parents=True)
    return staged
