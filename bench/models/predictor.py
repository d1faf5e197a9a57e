"""A fitted model, with what makes its answers fit for use."""

from dataclasses import dataclass, replace

import numpy as np

from bench.data.images import Images
from bench.errors import BenchError
from bench.methods.base import Model
from bench.methods.own.code import OwnCode, imported
from bench.models import MIN_CONFIDENCE
from bench.models.description import Description
from bench.models.reference_set import Descriptors, ReferenceSet, describe_images
from bench.results.metrics import PROBABILITY_DECIMALS
from bench.results.temperature import logits_of, softened

UNFAMILIAR, DOUBTFUL = "unlike the training images", "low confidence"
_BATCH_SIZE = 256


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

    def answers(self, images: Images, min_confidence: float = MIN_CONFIDENCE) -> list[Answer]:
        """Returns an answer for each image. It is unsure below `min_confidence`, or if the image is unfamiliar."""
        if not 0 <= min_confidence <= 1:
            raise BenchError("--min-confidence takes a number from 0 to 1, such as 0.8.")
        with imported(self.code):
            return [answer for part in images.batches(_BATCH_SIZE) for answer in self._answers(part, min_confidence)]

    def logits(self, images: Images) -> np.ndarray:
        """Returns the calibrated logits, whose softmax gives the probabilities of `answers`."""
        with imported(self.code):
            return self._describe_and_score(images)[1]

    def enrolled(self, label: str, images: Images) -> "Predictor":
        """Returns a predictor that has these images as a new class, or as more of a class enrolled before."""
        description = self.description
        if "embedding" not in self.known.descriptors:
            raise BenchError(f"Enrolling needs embeddings, and {description.spec.method} has none.")
        twin = next((name for name in description.all_classes if name.casefold() == label.casefold()), None)
        if twin and (twin != label or twin in description.classes):
            raise BenchError(f"The model already has the class {twin!r}. Give another --label, or `bench fit` again.")
        if not twin:
            description = description.model_copy(update={"enrolled": [*description.enrolled, label]})
        classes, label_of = description.all_classes, dict(zip(self.known.keys, self.known.labels, strict=True))
        number = classes.index(label)
        if others := sorted({classes[label_of[key]] for key in images.keys if label_of.get(key, number) != number}):
            raise BenchError(f"The model knows some of these images as {', '.join(others)}. Leave those out.")
        known, fresh = self.known, {key: at for at, key in enumerate(images.keys) if key not in label_of}
        for part in images.take([fresh[key] for key in sorted(fresh)]).batches(_BATCH_SIZE):
            with imported(self.code):
                embeddings = self.model.embed(part)
            known = known.joined(ReferenceSet(part.keys, np.full(len(part), number), describe_images(part, embeddings)))
        return replace(self, description=description, known=known)

    def _describe_and_score(self, images: Images) -> tuple[Descriptors, np.ndarray]:
        classes, calibration = self.description.all_classes, self.description.calibration
        descriptors, logits = describe_and_score(self.model, images, embeds="embedding" in self.known.descriptors)
        if self.description.enrolled and calibration.distance_temperature:
            nearness = self.known.nearness(descriptors["embedding"], len(classes))
            return descriptors, nearness / calibration.distance_temperature
        return descriptors, logits / calibration.temperature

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
