"""Adding a class to a predictor from a few images. No network is trained."""

from dataclasses import replace

import numpy as np

from bench.data.images import Images
from bench.errors import BenchError
from bench.methods.own.code import imported
from bench.models.description import Description, Enrolment
from bench.models.detector import Examples, choose_examples, fit_detector
from bench.models.predictor import BATCH_SIZE, Predictor
from bench.models.reference_set import ReferenceSet, describe_images

_FEWEST_IMAGES = 3
"""With fewer, luck alone could pass the check."""
LEAST_FOUND = 0.5
"""The share of a class's own images that must be found, each while it is left out."""


def with_class(predictor: Predictor, label: str, images: Images) -> Predictor:
    """Returns a predictor that has these images as a new class, or as more of a class that was enrolled before.

    Raises BenchError if that predictor could not find the class.
    """
    if "embedding" not in predictor.known.descriptors:
        raise BenchError(f"Enrolling needs embeddings, and {predictor.description.spec.method} has none.")
    description = _with_label(predictor.description, label)
    number = description.all_classes.index(label)
    fresh = _unknown_images(images, predictor.known, description.all_classes, number)
    known, examples = predictor.known, examples_of(predictor)
    if (count := len(fresh) + int((known.labels == number).sum())) < _FEWEST_IMAGES:
        raise BenchError(f"Enrolling needs at least {_FEWEST_IMAGES} different images, not {count}. Give about 20.")
    for part in fresh.batches(BATCH_SIZE):
        with imported(predictor.code):
            descriptors = describe_images(part, predictor.model.embed(part))
        known = known.joined(ReferenceSet(part.keys, np.full(len(part), number), descriptors))
        examples = examples.with_class(predictor.detector_features(part, descriptors), number)
    detector, measured = fit_detector(examples, len(description.classes), description.enrolled)
    _check(measured)
    description = description.model_copy(update={"enrolment": measured})
    return replace(predictor, description=description, known=known, examples=examples, detector=detector)


def examples_of(predictor: Predictor) -> Examples:
    """Returns a predictor's examples. One that keeps no layers' features has only its images' embeddings."""
    if predictor.examples:
        return predictor.examples
    known = predictor.known
    n_trained_on = int((known.labels < len(predictor.description.classes)).sum())
    kept = np.concatenate([choose_examples(n_trained_on), np.arange(n_trained_on, len(known.labels))])
    yes = np.ones(len(kept), bool)
    return Examples(known.descriptors["embedding"][kept], known.labels[kept], held_out=yes, right=yes)


def _with_label(description: Description, label: str) -> Description:
    twin = next((name for name in description.all_classes if name.casefold() == label.casefold()), None)
    if twin and (twin != label or twin in description.classes):
        raise BenchError(f"The model already has the class {twin!r}. Give another --label, or `bench fit` again.")
    return description if twin else description.model_copy(update={"enrolled": [*description.enrolled, label]})


def _unknown_images(images: Images, known: ReferenceSet, classes: list[str], number: int) -> Images:
    """Returns the images that are new to the model, once each. It must know none of them as another class."""
    label_of = dict(zip(known.keys, known.labels, strict=True))
    if others := sorted({classes[label_of[key]] for key in images.keys if label_of.get(key, number) != number}):
        raise BenchError(f"The model knows some of these images as {', '.join(others)}. Leave those out.")
    fresh = {key: at for at, key in enumerate(images.keys) if key not in label_of}
    return images.take([fresh[key] for key in sorted(fresh)])


def _check(measured: Enrolment) -> None:
    for name, found in measured.found.items():
        if found.count < LEAST_FOUND * found.images:
            raise BenchError(
                f"No model was written, since it would miss most images of {name}: it finds {found} when each is "
                "left out in turn. Give more images of that class, or add them to the dataset and `bench fit` again."
            )
