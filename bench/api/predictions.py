"""`predict`, which classifies images with a saved model."""

import contextlib
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bench.console import say, say_notes
from bench.data.queries import Queries, list_inputs, read_queries
from bench.data.sources.entries import Entry, cells_under, plain_number, tidy
from bench.engine.devices import choose_devices
from bench.errors import if_out_of_memory
from bench.files import user_path
from bench.models import MIN_CONFIDENCE
from bench.models.card import NOT_FOR_DIAGNOSIS, decision_note
from bench.models.folder import read_model
from bench.models.predictor import Answer, Predictor
from bench.report.spreadsheet import for_spreadsheets
from bench.results.intervals import Sample
from bench.results.metrics import Predictions, grades_of, summarise
from bench.results.performance import Performance, figures_of, positive_class
from bench.results.schema import Metrics
from bench.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_NAMES_SHOWN = 5
NO_MEMORY = "The model ran out of memory. Give fewer images at a time or, on a GPU, --device cpu."


@dataclass(frozen=True)
class Prediction(Answer):
    """A model's answer for one image, with the image's path and label."""

    path: str
    label: str | None
    """What the input says, if that is one of the model's classes."""
    explanation: str | None
    """The path of the figure that shows what the answer rests on."""


@dataclass(frozen=True, repr=False)
class PredictionReport:
    """What `predict` returns: a prediction for each image, metrics if any is labelled, and notes."""

    predictions: list[Prediction]
    metrics: Metrics | None
    """Over the labelled images that are new to the model, with the `coverage` of those not unsure."""
    notes: list[str]
    performance: Performance | None
    """The same images' figures, with intervals, as `performance` gives them for a row."""
    trained_on: list[str]
    """The paths of the labelled images that the model learned from, which the figures leave out."""

    def __repr__(self) -> str:
        return f"<PredictionReport of {len(self.predictions):,} image(s): {self.performance or 'no figures'}>"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each image."""
        import pandas as pd

        return pd.DataFrame(self._lines())

    def _lines(self) -> list[dict[str, object]]:
        return [{"path": one.path, "label": one.label, **one.cells()} for one in self.predictions]

    def to_csv(self, path: str | Path) -> None:
        """Writes the predictions to a CSV file, one row for each image."""
        lines = self._lines()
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
    label: str | None = None,
    patient: str | None = None,
    positive: str | None = None,
    by: str | None = None,
) -> PredictionReport:
    """Classifies images with the model saved in the folder `model`, and returns the predictions.

    `inputs` are image files, folders, zips or manifests. An answer below `min_confidence` is marked unsure. `explain`
    is a folder for figures that show what each answer rests on. `skip_bad` leaves out unreadable images. `trust_code`
    allows a model of someone's own method, which runs its code. `label`, `patient` and `positive` are as for `run`,
    and `by` as for `performance`.
    """
    with contextlib.redirect_stdout(sys.stderr):
        predictor, queries = open_model_and_images(model, inputs, skip_bad, device, trust_code, label, patient)
        answers = predictor.answers(queries.images, min_confidence)
        maps = _write_maps(predictor, queries, answers, user_path(explain)) if explain else [None] * len(answers)
    classes = predictor.description.all_classes
    spellings = {plain_number(name).casefold(): name for name in classes}
    predictions = [
        Prediction(**vars(answer), path=entry.path, label=spellings.get(_label_of(entry)), explanation=path)
        for entry, answer, path in zip(queries.entries, answers, maps, strict=True)
    ]
    keys, known = queries.images.keys, set(predictor.known.keys)
    labelled = [at for at, one in enumerate(predictions) if one.label]
    trained_on = [predictions[at].path for at in labelled if keys[at] in known]
    scored = list({keys[at]: at for at in labelled if keys[at] not in known}.values())
    notes = [
        decision_note(predictor.description),
        *_metric_notes(len(keys), len(scored), trained_on),
        NOT_FOR_DIAGNOSIS,
    ]
    metrics = performance = None
    if scored:
        sample = _sample(predictor, [predictions[at] for at in scored], [queries.entries[at] for at in scored])
        subgroups = np.array(cells_under([queries.entries[at] for at in scored], by)) if by else None
        metrics = _metrics(sample.seeds[0], covered=np.array([not predictions[at].unsure for at in scored]))
        performance = _performance(predictor, sample, positive, subgroups)
    return PredictionReport(predictions, metrics, [note for note in notes if note], performance, trained_on)


def open_model_and_images(
    model: str | Path,
    inputs: Sequence[str | Path],
    skip_bad: bool,
    device: str | None,
    trust_code: bool,
    label: str | None = None,
    patient: str | None = None,
    *,
    to_enrol: bool = False,
) -> tuple[Predictor, Queries]:
    """Loads a saved model, and returns it with the inputs decoded at its image size."""
    entries = list_inputs(inputs, Workspace.from_environment().cache, label, patient)
    predictor = read_model(user_path(model), device=choose_devices(device)[0], trust_code=trust_code, to_enrol=to_enrol)
    queries = read_queries(entries, predictor.description.side, predictor.description.channels, skip_bad=skip_bad)
    say_notes(queries.notes, queries.problems)
    return predictor, queries


def as_file_name(text: str) -> str:
    """Returns the text made safe for a file name, and cut to 50 characters."""
    return re.sub(r"[^\w.-]+", "-", text)[:50]


def _write_maps(predictor: Predictor, queries: Queries, answers: list[Answer], folder: Path) -> list[str | None]:
    """Draws what each answer rests on, in the folder, and returns the figures' paths."""
    from bench.models.explanation import explanation
    from bench.models.occlusion import find_evidence

    workspace, classes = Workspace.from_environment(), predictor.description.all_classes
    paths: list[str | None] = []
    for entry, image, answer in zip(queries.entries, queries.images.batches(1), answers, strict=True):
        say(f"Explaining {entry.path} ({len(paths) + 1:,} of {len(answers):,})")
        evidence = find_evidence(predictor, image, classes.index(answer.predicted))
        path = folder / f"{as_file_name(Path(entry.path).stem)}-{image.keys[0][:8]}.png"
        workspace.write_output(path, explanation(image.pictures[0], answer, evidence), "--maps")
        paths.append(str(path))
    return paths


def _label_of(entry: Entry) -> str:
    """Returns the entry's label or else its folder's name, since one class's folder may be given alone."""
    return plain_number(entry.label or tidy(Path(entry.path).parent.name)).casefold()


def _sample(predictor: Predictor, labelled: list[Prediction], entries: list[Entry]) -> Sample:
    description = predictor.description
    classes = description.all_classes
    truth, predicted = np.array([[classes.index(str(one.label)), classes.index(one.predicted)] for one in labelled]).T
    probabilities = np.array([list(one.probabilities.values()) for one in labelled])
    grades = None if description.enrolled else grades_of(classes, description.spec.grades)
    groups = np.array([f"patient {entry.patient}" if entry.patient else str(at) for at, entry in enumerate(entries)])
    predictions = Predictions(truth, predicted, probabilities, len(classes), grades)
    return Sample([predictions], np.arange(len(truth)), groups, np.zeros(len(truth), dtype=int))


def _metrics(predictions: Predictions, covered: np.ndarray) -> Metrics:
    right = predictions.labels == predictions.predicted
    return summarise(predictions) | {
        "coverage": float(covered.mean()),
        "covered_accuracy": float(right[covered].mean()) if covered.any() else None,
    }


def _performance(predictor: Predictor, sample: Sample, stated: str | None, subgroups: np.ndarray | None) -> Performance:
    description, about = predictor.description, predictor.description.spec.data.about
    classes, threshold = description.all_classes, description.calibration.threshold
    if about and len(classes) == 2:
        stated = stated or about.positive
    positive = positive_class(classes, predictor.known.labels, stated)
    thresholds = [np.array(threshold)] if threshold is not None and positive is not None else None
    figures = figures_of(sample, classes, positive, thresholds, subgroups)
    chosen = [] if threshold is None or positive is None else [threshold]
    return Performance.of(description.spec.name, classes, positive, figures, chosen)


def _metric_notes(images: int, scored: int, trained_on: list[str]) -> list[str]:
    """Returns sentences on the images that the figures leave out."""
    notes = []
    if trained_on:
        named = ", ".join(trained_on[:_NAMES_SHOWN])
        more = (
            f" and {len(trained_on) - _NAMES_SHOWN:,} more, which --json lists"
            if len(trained_on) > _NAMES_SHOWN
            else ""
        )
        notes.append(f"The figures leave out {len(trained_on):,} image(s) that the model learned from: {named}{more}.")
    if scored and (others := images - scored - len(trained_on)):
        reason = "that repeat another, or lack a label among the model's classes"
        notes.append(f"The figures leave out {others} image(s) {reason}.")
    return notes
