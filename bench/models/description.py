"""`model.json`. docs/prediction.md describes it."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from bench.errors import BenchError, explain
from bench.files import versioned_json
from bench.results.schema import Document, Metrics, Provenance, Scalar, Spec

MODEL_FORMAT = 3
"""The newest format. Format 2 added the threshold and a spec of result format 2, and format 3 what enrolment needs."""
DESCRIPTION = "model.json"
Descriptor = Literal["appearance", "embedding"]


class Calibration(Document):
    """What held-out predictions showed: how to scale confidence, and when an image is unfamiliar."""

    images: PositiveInt
    """How many held-out predictions it rests on."""
    temperature: PositiveFloat
    distance_temperature: PositiveFloat | None = None
    """The temperature for deciding by class means, which only older models have."""
    limits: dict[Descriptor, float]
    """How far from its nearest known image a familiar one may be."""
    threshold: float | None = Field(default=None, exclude_if=lambda threshold: threshold is None)
    """With two classes, the second one's calibrated probability above which balanced accuracy is best."""


class Share(Document):
    """How many of some images a thing is true of."""

    count: NonNegativeInt
    images: PositiveInt

    @classmethod
    def of(cls, flags: np.ndarray) -> Self:
        """Returns the share of these flags that are true."""
        return cls(count=int(flags.sum()), images=len(flags))

    def __str__(self) -> str:
        return f"{self.count:,} of {self.images:,} ({self.count / self.images:.0%})"


class Enrolment(Document):
    """How well the enrolled classes are told, measured with each image left out in turn."""

    found: dict[str, Share]
    """For each enrolled class, its images that were found."""
    lost: Share
    """The trained classes' images that were predicted rightly, and now go to an enrolled class."""


class Description(Document):
    """The contents of `model.json`: all that is known of a model, apart from its tensors."""

    format: Literal[1, 2, 3]
    classes: list[str]
    """The classes that it was trained on."""
    enrolled: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """The classes added since."""
    enrolment: Enrolment | None = None
    """An older model with enrolled classes has none, and decides by the nearest class mean."""
    spec: Spec
    """The spec of the run that cross-validated its method on its data."""
    metrics: Metrics
    interval: tuple[float, float]
    """The 95% interval of that run's accuracy."""
    params: dict[str, Scalar]
    backbones: list[Annotated[str, Field(pattern=r"^[\w.-]+$")]]
    keeps_layers: bool = False
    """Whether it keeps features of its backbone's layers to enrol by. If not, it enrols by its embeddings."""
    side: int = Field(ge=1, le=2048)
    channels: Literal[1, 3]
    calibration: Calibration
    provenance: Provenance
    files: dict[Annotated[str, Field(pattern=r"^([^./\\:][^/\\:]*/)*[^./\\:][^/\\:]*$")], str] = {}  # noqa: RUF012
    """The SHA-256 of each of the model's files, by its path in the folder."""

    @property
    def all_classes(self) -> list[str]:
        """The trained classes and then the enrolled ones, in the order of their labels."""
        return self.classes + self.enrolled


def read_description(folder: Path) -> Description:
    """Reads a model folder's description. Raises BenchError if it is missing or damaged."""
    path = folder / DESCRIPTION
    if not path.is_file():
        raise BenchError(f"{folder} is not a model: it has no {DESCRIPTION}. Give a folder that `bench fit` wrote.")
    try:
        return Description.model_validate(versioned_json(path.read_bytes(), str(folder), MODEL_FORMAT))
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise BenchError(f"{path} is damaged ({reason}). Copy the model again.") from error
