"""From a cross-validated run to a predictor: the same tuning and fit on all the images, and then calibration."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.data.images import Labelled
from bench.data.splits import Split
from bench.methods.base import Context, Method, Model, Params
from bench.methods.pretrained import backbones_of
from bench.models.description import MODEL_FORMAT, Calibration, Description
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


def calibration_splits(job: Job, method: Method, data: Labelled, fold: int) -> list[Split]:
    """Returns the splits whose held-out images calibrate a model that is trained on `data`."""
    return inner_splits(method, data, job.inner_seed(fold))


def train_predictor(job: Job, result: Result, train: Labelled, fold: int, device: str, scratch: Path) -> Predictor:
    """Tunes and fits the job's method on `train`, and returns it calibrated. It shows its progress.

    `result` is the run that cross-validated the method. `fold` only seeds the work and names it.
    """
    with job.running(fold, device, scratch) as (method, context):
        splits = calibration_splits(job, method, train, fold)
        steps = Steps(1 + len(splits))
        work = "tuning and training" if job.space.trials else "training"
        with steps.step(f"{work} on all {len(train):,} images"), ProgressDisplay([fold], job.spec) as display:
            fitted = job.fit(method, train, fold, context, display)
            known = _reference_set(fitted.model, train, embeds=method.embeds)
        calibration = _calibrate(method, fitted.params, train, splits, context, steps)
    description = Description.model_validate(
        {
            "format": MODEL_FORMAT,
            "classes": result.classes,
            "spec": result.spec,
            "metrics": result.metrics,
            "interval": tuple(rows_of([result])[0].sample.interval(METRICS["accuracy"])),
            "params": fitted.params,
            "backbones": [name for name, _ in backbones_of(fitted.model)],
            "side": train.images.pictures[0].shape[-1],
            "channels": train.images.channels,
            "calibration": calibration,
            "provenance": provenance(job.spec, device, job.threads, fitted.params.get("precision")),
        }
    )
    return Predictor(description, fitted.model, known, job.info.code)


def _reference_set(model: Model, data: Labelled, *, embeds: bool) -> ReferenceSet:
    embeddings = model.embed(data.images) if embeds else None
    return ReferenceSet(data.images.keys, data.labels, describe_images(data.images, embeddings))


def _calibrate(
    method: Method, params: Params, data: Labelled, splits: list[Split], context: Context, steps: Steps
) -> Calibration:
    """Finds the temperature and the distance limits from held-out images.

    The final model has seen every image, so a model with its parameters is fitted to each split in its place. A
    network's trial cannot serve for that: it is trained briefly, and is less confident than the final model.
    """
    embeds = method.embeds
    labels, logits, nearness, distances = [], [], [], []
    for split in splits:
        train, held_out = (data.take(part) for part in split)
        title = f"calibrating, by a fit to {len(train):,} images that is tested on the other {len(held_out):,}"
        with steps.step(title), showing_epochs() as report:
            model = method.fit(train, params, replace(context, report=report))
            known = _reference_set(model, train, embeds=embeds)
            descriptors, scored = describe_and_score(model, held_out.images, embeds=embeds)
        labels.append(held_out.labels)
        logits.append(scored)
        distances.append(known.distances(descriptors))
        if embeds:
            nearness.append(known.nearness(descriptors["embedding"], train.n_classes))
    truth, scores = np.concatenate(labels), np.concatenate(logits)
    temperature = fit_temperature(scores, truth)
    return Calibration(
        images=len(truth),
        temperature=temperature,
        threshold=youden_threshold(truth, softened(scores, temperature)[:, 1]) if data.n_classes == 2 else None,
        distance_temperature=fit_temperature(np.concatenate(nearness), truth) if embeds else None,
        limits={
            kind: np.quantile(np.concatenate([part[kind] for part in distances]), FAMILIAR_SHARE, method="higher")
            for kind in distances[0]
        },
    )
