"""`predict`, which classifies images with a saved model."""

import contextlib
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.console import say
from bench.data.queries import Queries, list_inputs, read_queries
from bench.data.sources.entries import Entry, plain_number, tidy
from bench.engine.devices import choose_devices
from bench.errors import if_out_of_memory
from bench.files import user_path
from bench.models import MIN_CONFIDENCE
from bench.models.card import NOT_FOR_DIAGNOSIS, decision_note
from bench.models.folder import read_model
from bench.models.predictor import Answer, Predictor
from bench.report.spreadsheet import for_spreadsheets
from bench.results.metrics import Predictions, summarise
from bench.results.schema import Metrics
from bench.workspace import Workspace

NO_MEMORY = "The model ran out of memory. Give fewer images at a time or, on a GPU, --device cpu."


@dataclass(frozen=True)
class Prediction(Answer):
    """A model's answer for one image, with the image's path and label."""

    path: str
    label: str | None
    """What the input says, if that is one of the model's classes."""
    explanation: str | None
    """The path of its activation maps."""


@dataclass(frozen=True)
class PredictionReport:
    """What `predict` returns: a prediction for each image, metrics if any is labelled, and notes."""

    predictions: list[Prediction]
    metrics: Metrics | None
    """Over the labelled images, with the `coverage` of those not unsure and their `covered_accuracy`."""
    notes: list[str]

    def to_csv(self, path: str | Path) -> None:
        """Writes the predictions to a CSV file, one row for each image."""
        lines = [{"path": one.path, "label": one.label, **one.cells()} for one in self.predictions]
        table = for_spreadsheets(list(lines[0]), [list(line.values()) for line in lines])
        Workspace.from_environment().write_output(user_path(path), table, "--csv")


@if_out_of_memory(NO_MEMORY)
def predict(
    model: str | Path,
    *inputs: str | Path,
    min_confidence: float = MIN_CONFIDENCE,
    explain: str | Path | None = None,
    skip_bad: bool = False,
    device: str | None = None,
    trust_code: bool = False,
) -> PredictionReport:
    """Classifies images with the model saved in the folder `model`, and returns the predictions.

    `inputs` are image files, folders, zips or manifests. An answer below `min_confidence` is marked unsure. `explain`
    is a folder for activation maps. `skip_bad` leaves out unreadable images. `trust_code` allows a model of someone's
    own method, which runs its code.
    """
    with contextlib.redirect_stdout(sys.stderr):
        predictor, queries = open_model_and_images(model, inputs, skip_bad, device, trust_code)
        answers = predictor.answers(queries.images, min_confidence)
    maps = _write_maps(predictor, queries, answers, user_path(explain)) if explain else [None] * len(answers)
    classes = predictor.description.all_classes
    spellings = {plain_number(name).casefold(): name for name in classes}
    predictions = [
        Prediction(**vars(answer), path=entry.path, label=spellings.get(_label_of(entry)), explanation=path)
        for entry, answer, path in zip(queries.entries, answers, maps, strict=True)
    ]
    labelled = {key: one for key, one in zip(queries.images.keys, predictions, strict=True) if one.label}
    notes = [decision_note(predictor.description), *_metric_notes(predictor, queries, labelled), NOT_FOR_DIAGNOSIS]
    metrics = _metrics(list(labelled.values()), classes) if labelled else None
    return PredictionReport(predictions, metrics, [note for note in notes if note])


def open_model_and_images(
    model: str | Path, inputs: Sequence[str | Path], skip_bad: bool, device: str | None, trust_code: bool
) -> tuple[Predictor, Queries]:
    """Loads a saved model, and returns it with the inputs decoded at its image size."""
    entries = list_inputs(inputs, Workspace.from_environment().cache)
    predictor = read_model(user_path(model), device=choose_devices(device)[0], trust_code=trust_code)
    queries = read_queries(entries, predictor.description.side, predictor.description.channels, skip_bad=skip_bad)
    for line in (*queries.notes, *(f"Left out: {problem}" for problem in queries.problems)):
        say(line)
    return predictor, queries


def as_file_name(text: str) -> str:
    """Returns the text made safe for a file name, and cut to 50 characters."""
    return re.sub(r"[^\w.-]+", "-", text)[:50]


def _write_maps(predictor: Predictor, queries: Queries, answers: list[Answer], folder: Path) -> list[str | None]:
    """Draws each image's activation maps in the folder, and returns their paths."""
    from bench.models.explanation import explanation

    workspace, images = Workspace.from_environment(), queries.images
    paths: list[str | None] = []
    for entry, key, picture, answer in zip(queries.entries, images.keys, images.pictures, answers, strict=True):
        path = folder / f"{as_file_name(Path(entry.path).stem)}-{key[:8]}.png"
        workspace.write_output(path, explanation(predictor, picture, answer), "--maps")
        paths.append(str(path))
    return paths


def _label_of(entry: Entry) -> str:
    """Returns the entry's label or else its folder's name, since one class's folder may be given alone."""
    return plain_number(entry.label or tidy(Path(entry.path).parent.name)).casefold()


def _metrics(labelled: list[Prediction], classes: list[str]) -> Metrics:
    truth, predicted = np.array([[classes.index(str(one.label)), classes.index(one.predicted)] for one in labelled]).T
    probabilities = np.array([list(one.probabilities.values()) for one in labelled])
    covered = np.array([not one.unsure for one in labelled])
    return summarise(Predictions(truth, predicted, probabilities, len(classes))) | {
        "coverage": float(covered.mean()),
        "covered_accuracy": float(np.mean((truth == predicted)[covered])) if covered.any() else None,
    }


def _metric_notes(predictor: Predictor, queries: Queries, labelled: dict[str, Prediction]) -> list[str]:
    """Returns warnings about images that the metrics leave out, or that the model was trained on."""
    notes = []
    if labelled and (left_out := len(queries.entries) - len(labelled)):
        reason = "that repeat another, or lack a label among the model's classes"
        notes.append(f"The metrics leave out {left_out} image(s) {reason}.")
    if seen := len(labelled.keys() & predictor.known.keys):
        share = f"{seen} of the {len(labelled)} labelled image(s)"
        notes.append(f"The model learned from {share}, so the metrics flatter it.")
    return notes
