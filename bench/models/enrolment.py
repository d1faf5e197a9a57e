"""Adding a class to a predictor from a few images. No network is trained."""

from dataclasses import replace

import numpy as np
from PIL import Image

from bench.data.copies.search import find_copies
from bench.data.copies.thumbnails import thumbnails_of
from bench.data.groups import first_members, sets_of
from bench.data.images import Images
from bench.data.queries import Queries
from bench.errors import BenchError
from bench.methods.own.code import imported
from bench.models.description import MODEL_FORMAT, Description, Enrolment
from bench.models.detector import Examples, choose_examples, fit_detector
from bench.models.predictor import BATCH_SIZE, Predictor
from bench.models.reference_set import ReferenceSet, describe_images

_FEWEST_GROUPS = 3
"""With fewer, luck alone could pass the check."""
LEAST_FOUND = 0.5
"""The share of a class's own images that must be found, each while it is left out."""


def with_class(predictor: Predictor, label: str, queries: Queries) -> Predictor:
    """Returns a predictor that has these images as a new class, or as more of a class that was enrolled before.

    Raises BenchError if that predictor could not find the class.
    """
    if "embedding" not in predictor.known.descriptors:
        raise BenchError(f"Enrolling needs embeddings, and {predictor.description.spec.method} has none.")
    description = _with_label(predictor.description, label)
    number = description.all_classes.index(label)
    known, examples = predictor.known, examples_of(predictor)
    unknown = _unknown_images(queries.images, known, description.all_classes, number)
    groups = _groups(queries)[unknown]
    _check_enough(len(set(groups)) + len(set(examples.groups[examples.labels == number])))
    features = []
    for part in queries.images.take(unknown).batches(BATCH_SIZE):
        with imported(predictor.code):
            descriptors = describe_images(part, predictor.model.embed(part))
        known = known.joined(ReferenceSet(part.keys, np.full(len(part), number), descriptors))
        features.append(predictor.detector_features(part, descriptors))
    if features:
        examples = examples.with_class(np.concatenate(features), number, groups)
    detector, measured = fit_detector(examples, len(description.classes), description.enrolled)
    _check_found(measured)
    description = description.model_copy(update={"format": MODEL_FORMAT, "enrolment": measured})
    return replace(predictor, description=description, known=known, examples=examples, detector=detector)


def examples_of(predictor: Predictor) -> Examples:
    """Returns a predictor's examples. One that keeps no layers' features has only its images' embeddings."""
    if predictor.examples:
        return predictor.examples
    known = predictor.known
    n_trained_on = int((known.labels < len(predictor.description.classes)).sum())
    kept = np.concatenate([choose_examples(n_trained_on), np.arange(n_trained_on, len(known.labels))])
    yes = np.ones(len(kept), bool)
    return Examples(known.descriptors["embedding"][kept], known.labels[kept], groups=kept, held_out=yes, right=yes)


def _with_label(description: Description, label: str) -> Description:
    twin = next((name for name in description.all_classes if name.casefold() == label.casefold()), None)
    if twin and (twin != label or twin in description.classes):
        raise BenchError(f"The model already has the class {twin!r}. Give another --label, or `bench fit` again.")
    return description if twin else description.model_copy(update={"enrolled": [*description.enrolled, label]})


def _unknown_images(images: Images, known: ReferenceSet, classes: list[str], number: int) -> list[int]:
    """Returns the indices of the images that are new to the model, once each. None may be known as another class."""
    label_of = dict(zip(known.keys, known.labels, strict=True))
    if others := sorted({classes[label_of[key]] for key in images.keys if label_of.get(key, number) != number}):
        raise BenchError(f"The model knows some of these images as {', '.join(others)}. Leave those out.")
    fresh = {key: at for at, key in enumerate(images.keys) if key not in label_of}
    return [fresh[key] for key in sorted(fresh)]


def _groups(queries: Queries) -> np.ndarray:
    """Returns a number for each image, which it shares with its copies and with its patient's other images."""
    greys = [Image.fromarray(picture.mean(axis=0).astype(np.uint8)) for picture in queries.images.pictures]
    copies = find_copies([thumbnails_of(grey) for grey in greys])
    return first_members(len(greys), copies + sets_of(entry.patient for entry in queries.entries))


def _check_enough(groups: int) -> None:
    if groups < _FEWEST_GROUPS:
        raise BenchError(
            f"Enrolling needs at least {_FEWEST_GROUPS} different images, not {groups}. Copies count as one, and so do "
            "the images of one patient. Give about 20."
        )


def _check_found(measured: Enrolment) -> None:
    for name, found in measured.found.items():
        if found.count < LEAST_FOUND * found.images:
            raise BenchError(
                f"No model was written, since it would miss most images of {name}: it finds {found} when each is "
                "left out in turn. Give more images of that class, or add them to the dataset and `bench fit` again."
            )
