"""A fitted model, with what makes its answers fit for use."""

from dataclasses import dataclass

import numpy as np

from bench.data.images import Images
from bench.errors import BenchError
from bench.methods.base import Model
from bench.methods.own.code import OwnCode, imported
from bench.models import MIN_CONFIDENCE
from bench.models.description import Description
from bench.models.detector import Detector, Examples
from bench.models.layers import Layers
from bench.models.reference_set import Descriptors, ReferenceSet, describe_images
from bench.results.metrics import PROBABILITY_DECIMALS
from bench.results.temperature import logits_of, softened

UNFAMILIAR, DOUBTFUL = "unlike the training images", "low confidence"
BATCH_SIZE = 256


@dataclass(frozen=True)
class Answer:
    """A model's answer for one image."""

    predicted: str
    """The likeliest class, even when unsure."""
    confidence: float
    unsure: str | None
    """The reason to doubt the answer, or None."""
    probabilities: dict[str, float]

    def cells(self) -> dict[str, object]:
        """Returns the answer as a line of a table, by column name."""
        chances = {f"p({name})": chance for name, chance in self.probabilities.items()}
        return {"predicted": self.predicted, "confidence": self.confidence, "unsure": self.unsure or "", **chances}


def describe_and_score(model: Model, images: Images, *, embeds: bool) -> tuple[Descriptors, np.ndarray]:
    """Returns the images' descriptors, and the model's logits for them."""
    scores, embeddings = model.scores_and_embeddings(images) if embeds else (model.scores(images), None)
    logits = logits_of(np.asarray(scores, float), probabilities=model.gives_probabilities)
    return describe_images(images, embeddings), logits


@dataclass(frozen=True)
class Predictor:
    """A fitted model, with its calibration and the reference set by which it notices unfamiliar images."""

    description: Description
    model: Model
    known: ReferenceSet
    code: OwnCode | None = None
    """The code of a user's method, which may import its modules as it predicts."""
    examples: Examples | None = None
    """What enrolment learns from. Like `layers`, it is loaded only for a model that has or gets enrolled classes."""
    layers: Layers | None = None
    """What gave the examples' features, unless those are the model's embeddings."""
    detector: Detector | None = None

    def answers(self, images: Images, min_confidence: float = MIN_CONFIDENCE) -> list[Answer]:
        """Returns an answer for each image. It is unsure below `min_confidence`, or if the image is unfamiliar."""
        if not 0 <= min_confidence <= 1:
            raise BenchError("--min-confidence takes a number from 0 to 1, such as 0.8.")
        with imported(self.code):
            return [answer for part in images.batches(BATCH_SIZE) for answer in self._answers(part, min_confidence)]

    def logits(self, images: Images) -> np.ndarray:
        """Returns the calibrated logits, whose softmax gives the probabilities of `answers`."""
        with imported(self.code):
            return self._describe_and_score(images)[1]

    def detector_features(self, images: Images, descriptors: Descriptors) -> np.ndarray:
        """Returns the features by which enrolled classes are found."""
        return self.layers.features(images) if self.layers else descriptors["embedding"]

    def _describe_and_score(self, images: Images) -> tuple[Descriptors, np.ndarray]:
        classes, calibration = self.description.all_classes, self.description.calibration
        descriptors, logits = describe_and_score(self.model, images, embeds="embedding" in self.known.descriptors)
        logits = logits / calibration.temperature
        if self.detector:
            logits = self.detector.logits(logits, self.detector_features(images, descriptors))
        elif self.description.enrolled and calibration.distance_temperature:  # an older model
            logits = self.known.nearness(descriptors["embedding"], len(classes)) / calibration.distance_temperature
        return descriptors, logits

    def _answers(self, images: Images, min_confidence: float) -> list[Answer]:
        classes, calibration = self.description.all_classes, self.description.calibration
        descriptors, logits = self._describe_and_score(images)
        far = [distances > calibration.limits[kind] for kind, distances in self.known.distances(descriptors).items()]
        answers = []
        for row, unfamiliar in zip(softened(logits, 1), np.any(far, axis=0), strict=True):
            probabilities = dict(zip(classes, row.round(PROBABILITY_DECIMALS).tolist(), strict=True))
            confidence = max(probabilities.values())
            doubt = DOUBTFUL if confidence < min_confidence else None
            unsure = UNFAMILIAR if unfamiliar else doubt
            answers.append(Answer(classes[row.argmax()], confidence, unsure, probabilities))
        return answers
