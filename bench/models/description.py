"""`model.json`. docs/prediction.md describes it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from bench.errors import BenchError, explain
from bench.files import versioned_json
from bench.results.schema import Document, Metrics, Provenance, Scalar, Spec

MODEL_FORMAT = 1
DESCRIPTION = "model.json"
Descriptor = Literal["appearance", "embedding"]


class Calibration(Document):
    images: PositiveInt
    """How many held-out predictions it rests on."""
    temperature: PositiveFloat
    distance_temperature: PositiveFloat | None
    """For deciding by class means. None for a method without embeddings."""
    limits: dict[Descriptor, float]
    """How far from its nearest known image a familiar one may be."""


class Description(Document):
    format: Literal[1]
    classes: list[str]
    """Those that it was trained on."""
    enrolled: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """Those added since. With any, the model decides by distance."""
    spec: Spec
    """Of the run that cross-validated its method on its data."""
    metrics: Metrics
    interval: tuple[float, float]
    """Of that run's accuracy."""
    params: dict[str, Scalar]
    backbones: list[Annotated[str, Field(pattern=r"^[\w.-]+$")]]
    side: int = Field(ge=1, le=2048)
    channels: Literal[1, 3]
    calibration: Calibration
    provenance: Provenance
    files: dict[Annotated[str, Field(pattern=r"^([^./\\:][^/\\:]*/)*[^./\\:][^/\\:]*$")], str] = {}  # noqa: RUF012
    """Each one's SHA-256."""

    @property
    def all_classes(self) -> list[str]:
        return self.classes + self.enrolled


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    if not path.is_file():
        raise BenchError(f"{folder} is not a model: it has no {DESCRIPTION}. Give a folder that `bench fit` wrote.")
    try:
        return Description.model_validate(versioned_json(path.read_bytes(), str(folder), MODEL_FORMAT))
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise BenchError(f"{path} is damaged ({reason}). Copy the model again.") from error
