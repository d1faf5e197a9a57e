"""A model folder as an MLflow model. Saved folders name this module, so it must keep its name."""

import tempfile
import warnings
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from bench.data.queries import read_queries
from bench.data.sources.entries import Entry
from bench.errors import BenchError
from bench.models import MIN_CONFIDENCE
from bench.models.folder import read_model
from bench.models.predictor import Predictor

# Not implant-bench itself: MLflow would install whatever a package index has under that name.
_PINNED = ("mlflow", "numpy", "pillow", "scikit-learn", "skops", "timm", "torch")


def mlflow_files() -> dict[str, bytes]:
    """Returns `MLmodel` and the environment files that it names, as contents by file name."""
    params = ParamSchema([ParamSpec("min_confidence", "double", MIN_CONFIDENCE)])
    signature = ModelSignature(Schema([ColSpec("binary", "image")]), params=params)
    requirements = [f"{name}=={version(name).partition('+')[0]}" for name in _PINNED]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # it would be someone's image
        mlflow.pyfunc.save_model(folder, loader_module=__name__, signature=signature, pip_requirements=requirements)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@dataclass(frozen=True)
class _Served:
    predictor: Predictor

    def predict(self, table: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Answers for each image. It takes files' contents, never paths: a client must not reach the server's files."""
        description = self.predictor.description
        entries = [Entry(f"row {at}", partial(bytes, content), None) for at, content in enumerate(table["image"])]
        try:
            images = read_queries(entries, description.side, description.channels).images
            answers = self.predictor.answers(images, **params or {})
        except BenchError as error:
            raise MlflowException.invalid_parameter_value(str(error).partition("\nMend")[0]) from error
        return pd.DataFrame([answer.cells() for answer in answers])


def _load_pyfunc(path: str) -> _Served:
    # An MLflow model names the code that loads it, so whoever loads one trusts it already.
    return _Served(read_model(Path(path), trust_code=True))
