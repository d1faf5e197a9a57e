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
from bench.models.reference_set import ReferenceSet, describe_images
from bench.results.metrics import METRICS
from bench.results.performance import youden_threshold
from bench.results.rows import rows_of
from bench.results.schema import Result
from bench.results.temperature import fit_temperature, softened
from bench.runner.events import Emit
from bench.runner.job import Job
from bench.runner.provenance import provenance
from bench.tuning.scoring import inner_splits

FAMILIAR_SHARE = 0.98
"""The share of held-out images that count as familiar, by each kind of descriptor."""


def calibration_splits(job: Job, method: Method, data: Labelled, fold: int) -> list[Split]:
    """Returns the splits whose held-out images calibrate the model."""
    return inner_splits(method, data, job.inner_seed(fold))


def work_in_folds(job: Job) -> int:
    """Returns about how many folds of a run cost as much as `train_predictor` does on all the job's images."""
    with imported(job.info.code):
        method = create_method(job.info)
    if job.space.trials and not _builds_on_trials(method):  # beside the trials, a few more fits hardly count
        return 1
    splits = calibration_splits(job, method, job.data, ALL_IMAGES)
    return 1 + round(sum(len(train) for train, _ in splits) / len(job.data))


def train_predictor(
    job: Job, result: Result, train: Labelled, fold: int, device: str, scratch: Path, step: Step
) -> Predictor:
    """Tunes and fits the job's method on `train`, and returns it calibrated.

    `result` is the run that cross-validated the method. `fold` only seeds the work and names it.
    """
    with job.running(fold, device, scratch) as (method, context):
        splits = calibration_splits(job, method, train, fold)
        with step(f"Training on {len(train):,} images") as emit:
            fitted = job.fit(method, train, fold, context, emit)
            known = _reference_set(fitted.model, train, embeds=method.embeds)
        # A final model that builds on its trials is like no plain fit, so its stand-ins are tuned as it was.
        stand_in = job if _builds_on_trials(method) else replace(job, space=Space(dict(fitted.params)))
        held_out = []
        for number, split in enumerate(splits, 1):
            part, scored = (train.take(indices) for indices in split)
            own = replace(context, scratch=scratch / f"calibration-{number}")
            (scratch / f"calibration-{number}").mkdir(exist_ok=True)
            with step(f"Calibrating, with {len(scored):,} images held out ({number} of {len(splits)})") as emit:
                model = stand_in.fit(method, part, fold, own, emit).model
                held_out.append(_HeldOut.of(model, part, scored, embeds=method.embeds))
        calibration = _calibration(held_out)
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


def _calibrate(method: Method, params: Params, data: Labelled, splits: list[Split], context: Context) -> Calibration:
    """Fits the method on each split, and finds the temperatures and distance limits from the held-out images."""
    embeds = method.embeds
    labels, logits, nearness, distances = [], [], [], []
    for split in splits:
        train, held_out = (data.take(part) for part in split)
        # Watching the same images as its trial did, a network is found in the cache.
        model = method.fit(train, params, replace(context, watch=held_out.images))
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
