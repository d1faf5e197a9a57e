"""From a cross-validated run to a predictor: the same tuning and fit on all the images, and then calibration."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.data.images import Labelled
from bench.data.splits import Split
from bench.methods.base import Context, Method, Model, Params
from bench.methods.pretrained import backbones_of
from bench.models.description import MODEL_FORMAT, Calibration, Description, Descriptor
from bench.models.detector import Examples, choose_examples
from bench.models.layers import Layers, layers_of
from bench.models.predictor import Predictor, describe_and_score
from bench.models.progress import Steps, showing_epochs
from bench.models.reference_set import ReferenceSet, describe_images
from bench.results.metrics import METRICS
from bench.results.performance import youden_threshold
from bench.results.rows import rows_of
from bench.results.schema import Result
from bench.results.temperature import fit_temperature, softened
from bench.runner.job import Job
from bench.runner.progress import ProgressDisplay
from bench.runner.provenance import provenance
from bench.tuning.scoring import inner_splits

FAMILIAR_SHARE = 0.98
"""The share of held-out images that count as familiar, by each kind of descriptor."""


@dataclass(frozen=True)
class _Test:
    """A model that stands in for the final one, and what it made of the images that were held out from it."""

    model: Model
    held_out: np.ndarray
    logits: np.ndarray
    distances: dict[Descriptor, np.ndarray]


def calibration_splits(job: Job, method: Method, data: Labelled, fold: int) -> list[Split]:
    """Returns the splits whose held-out images calibrate a model that is trained on `data`."""
    return inner_splits(method, data, job.inner_seed(fold))


def train_predictor(job: Job, result: Result, train: Labelled, fold: int, device: str, scratch: Path) -> Predictor:
    """Tunes and fits the job's method on `train`, and returns it calibrated. It shows its progress.

    `result` is the run that cross-validated the method. `fold` only seeds the work and names it.
    """
    with job.running(fold, device, scratch) as (method, context):
        splits = calibration_splits(job, method, train, fold)
        steps = Steps(1 + len(splits) + bool(job.info.backbones))
        work = "tuning and training" if job.space.trials else "training"
        with steps.step(f"{work} on all {len(train):,} images"), ProgressDisplay([fold], job.spec) as display:
            fitted = job.fit(method, train, fold, context, display)
            known = _reference_set(fitted.model, train, embeds=method.embeds)
        tests = [_test_stand_in(method, fitted.params, train, split, context, steps) for split in splits]
        examples = None
        if layers := layers_of(tests[0].model):
            with steps.step("keeping the features that `bench enroll` needs"):
                examples = _examples(layers, train, tests)
    description = Description.model_validate(
        {
            "format": MODEL_FORMAT,
            "classes": result.classes,
            "spec": result.spec,
            "metrics": result.metrics,
            "interval": tuple(rows_of([result])[0].sample.interval(METRICS["accuracy"])),
            "params": fitted.params,
            "backbones": [name for name, _ in backbones_of(fitted.model)],
            "keeps_layers": layers is not None,
            "side": train.images.pictures[0].shape[-1],
            "channels": train.images.channels,
            "calibration": _calibration(tests, train),
            "provenance": provenance(job.spec, device, job.threads, fitted.params.get("precision")),
        }
    )
    return Predictor(description, fitted.model, known, job.info.code, examples, layers)


def _reference_set(model: Model, data: Labelled, *, embeds: bool) -> ReferenceSet:
    embeddings = model.embed(data.images) if embeds else None
    return ReferenceSet(data.images.keys, data.labels, describe_images(data.images, embeddings))


def _test_stand_in(
    method: Method, params: Params, data: Labelled, split: Split, context: Context, steps: Steps
) -> _Test:
    """Fits the chosen parameters to one side of the split, and predicts the other, which the final model has seen.

    A network's trial on this split cannot serve instead: it is trained only briefly, and so is less confident.
    """
    train, held_out = (data.take(part) for part in split)
    title = f"calibrating, by a fit to {len(train):,} images that is tested on the other {len(held_out):,}"
    with steps.step(title), showing_epochs() as report:
        model = method.fit(train, params, replace(context, report=report))
        known = _reference_set(model, train, embeds=method.embeds)
        descriptors, logits = describe_and_score(model, held_out.images, embeds=method.embeds)
    return _Test(model, split[1], logits, known.distances(descriptors))


def _calibration(tests: list[_Test], data: Labelled) -> Calibration:
    """Finds the temperature, the threshold and the distance limits from the held-out images."""
    truth = np.concatenate([data.labels[test.held_out] for test in tests])
    logits = np.concatenate([test.logits for test in tests])
    distances = {kind: np.concatenate([test.distances[kind] for test in tests]) for kind in tests[0].distances}
    temperature = fit_temperature(logits, truth)
    return Calibration(
        images=len(truth),
        temperature=temperature,
        threshold=youden_threshold(truth, softened(logits, temperature)[:, 1]) if data.n_classes == 2 else None,
        limits={kind: np.quantile(values, FAMILIAR_SHARE, method="higher") for kind, values in distances.items()},
    )


def _examples(layers: Layers, data: Labelled, tests: list[_Test]) -> Examples:
    """Returns the examples for enrolment.

    `layers` are a stand-in's. The final network has learned every image by heart, so none could show how often a
    further image would be taken for a new class.
    """
    held_out, right = np.zeros((2, len(data)), bool)
    for test in tests:
        held_out[test.held_out] = True
        right[test.held_out] = test.logits.argmax(axis=1) == data.labels[test.held_out]
    kept = choose_examples(len(data))
    part = data.take(kept)
    return Examples(layers.features(part.images), part.labels, part.groups, held_out[kept], right[kept])
