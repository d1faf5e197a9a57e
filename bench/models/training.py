"""From a cross-validated run to a predictor: the same tuning and fit, on all the images."""

from collections.abc import Iterable, Iterator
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
from bench.models.temperature import fit_temperature
from bench.results.bootstrap import accuracy_interval
from bench.results.rows import rows_of
from bench.results.schema import Result
from bench.runner.events import Emit
from bench.runner.job import Job
from bench.runner.provenance import provenance
from bench.tuning.scoring import inner_splits


def train_predictor(
    job: Job, result: Result, train: Labelled, fold: int, device: str, scratch: Path, emit: Emit
) -> Predictor:
    """`fold` only seeds the work and names it."""
    with job.running(fold, device, scratch) as (method, context):
        splits = inner_splits(method, train, job.inner_seed(fold))
        fitted = job.fit(method, train, fold, context, emit)
        calibration = calibrate(_held_out_fits(method, fitted.params, train, splits, context), embeds=method.embeds)
        known = remembered(fitted.model, train, embeds=method.embeds)
    description = Description.model_validate(
        {
            "format": MODEL_FORMAT,
            "classes": result.classes,
            "spec": result.spec,
            "metrics": result.metrics,
            "interval": tuple(accuracy_interval(rows_of([result])[0])),
            "params": fitted.params,
            "backbones": [name for name, _ in backbones_of(fitted.model)],
            "side": train.images.pictures[0].shape[-1],
            "channels": train.images.channels,
            "calibration": calibration,
            "provenance": provenance(job.spec, device, job.threads, fitted.params.get("precision")),
        }
    )
    return Predictor(description, fitted.model, known, job.info.code)


def _held_out_fits(
    method: Method, params: Params, data: Labelled, splits: list[Split], context: Context
) -> Iterator[tuple[Model, Labelled, Labelled]]:
    for split in splits:
        train, held_out = (data.take(part) for part in split)
        # Watching the same images as its trial did, a network is found in the cache.
        yield method.fit(train, params, replace(context, watch=held_out.images)), train, held_out


FAMILIAR_SHARE = 0.98
"""Of the held-out images, by each look."""


def remembered(model: Model, data: Labelled, *, embeds: bool) -> ReferenceSet:
    return ReferenceSet(
        data.images.keys, data.labels, describe_images(data.images, model.embed(data.images) if embeds else None)
    )


def calibrate(fits: Iterable[tuple[Model, Labelled, Labelled]], *, embeds: bool) -> Calibration:
    """Each fit is a model, its training part, and the part held out from it."""
    labels, logits, nearness, distances = [], [], [], []
    for model, train, held_out in fits:
        known = remembered(model, train, embeds=embeds)
        looks, scored = describe_and_score(model, held_out.images, embeds=embeds)
        labels.append(held_out.labels)
        logits.append(scored)
        distances.append(known.distances(looks))
        if embeds:
            nearness.append(known.nearness(looks["embedding"], train.n_classes))
    truth = np.concatenate(labels)
    return Calibration(
        images=len(truth),
        temperature=fit_temperature(np.concatenate(logits), truth),
        distance_temperature=fit_temperature(np.concatenate(nearness), truth) if embeds else None,
        limits={
            look: np.quantile(np.concatenate([part[look] for part in distances]), FAMILIAR_SHARE, method="higher")
            for look in distances[0]
        },
    )
