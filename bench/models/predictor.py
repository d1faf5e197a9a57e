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
from bench.models.temperature import logits_of, softened
from bench.results.metrics import PROBABILITY_DECIMALS

UNFAMILIAR, DOUBTFUL = "unlike the training images", "low confidence"
_AT_A_TIME = 256


@dataclass(frozen=True)
class Answer:
    predicted: str
    """The likeliest class, even when unsure."""
    confidence: float
    unsure: str | None
    """Why, if it is."""
    probabilities: dict[str, float]

    def cells(self) -> dict[str, object]:
        """As a line of a table."""
        chances = {f"p({name})": chance for name, chance in self.probabilities.items()}
        return {"predicted": self.predicted, "confidence": self.confidence, "unsure": self.unsure or "", **chances}


def describe_and_score(model: Model, images: Images, *, embeds: bool) -> tuple[Descriptors, np.ndarray]:
    """With the model's logits."""
    scores, embeddings = model.scores_and_embeddings(images) if embeds else (model.scores(images), None)
    return describe_images(images, embeddings), logits_of(
        np.asarray(scores, float), probabilities=model.gives_probabilities
    )


@dataclass(frozen=True)
class Predictor:
    description: Description
    model: Model
    known: ReferenceSet
    code: OwnCode | None = None
    """That of a user's method, which may import its modules as it predicts."""

    def answers(self, images: Images, min_confidence: float = MIN_CONFIDENCE) -> list[Answer]:
        if not 0 <= min_confidence <= 1:
            raise BenchError("--min-confidence takes a number from 0 to 1, such as 0.8.")
        with imported(self.code):
            return [answer for part in images.batches(_AT_A_TIME) for answer in self._answers(part, min_confidence)]

    def enrolled(self, label: str, images: Images) -> "Predictor":
        """With these images as a new class, or as more of a class that was enrolled before."""
        description = self.description
        if "embedding" not in self.known.looks:
            raise BenchError(f"Enrolling needs embeddings, and {description.spec.method} has none.")
        twin = next((name for name in description.all_classes if name.casefold() == label.casefold()), None)
        if twin and (twin != label or twin in description.classes):
            raise BenchError(f"The model already has the class {twin!r}. Give another --label, or `bench fit` again.")
        description = description.model_copy(update={"enrolled": description.enrolled + [label] * (not twin)})
        number, had = description.all_classes.index(label), dict(zip(self.known.keys, self.known.labels, strict=True))
        if others := sorted(
            {description.all_classes[had[key]] for key in images.keys if had.get(key, number) != number}
        ):
            raise BenchError(f"The model knows some of these images as {', '.join(others)}. Leave those out.")
        known, fresh = self.known, {key: at for at, key in enumerate(images.keys) if key not in had}
        for part in images.take([fresh[key] for key in sorted(fresh)]).batches(_AT_A_TIME):
            with imported(self.code):
                embeddings = self.model.embed(part)
            known = known.joined(ReferenceSet(part.keys, np.full(len(part), number), describe_images(part, embeddings)))
        return replace(self, description=description, known=known)

    def _answers(self, images: Images, min_confidence: float) -> list[Answer]:
        classes, calibration = self.description.all_classes, self.description.calibration
        looks, logits = describe_and_score(self.model, images, embeds="embedding" in self.known.looks)
        if self.description.enrolled and calibration.distance_temperature:
            chances = softened(self.known.nearness(looks["embedding"], len(classes)), calibration.distance_temperature)
        else:
            chances = softened(logits, calibration.temperature)
        far = [apart > calibration.limits[look] for look, apart in self.known.distances(looks).items()]
        answers = []
        for row, unfamiliar in zip(chances, np.any(far, axis=0), strict=True):
            rounded = row.round(PROBABILITY_DECIMALS).tolist()
            unsure = UNFAMILIAR if unfamiliar else DOUBTFUL if max(rounded) < min_confidence else None
            answers.append(
                Answer(classes[row.argmax()], max(rounded), unsure, dict(zip(classes, rounded, strict=True)))
            )
        return answers
