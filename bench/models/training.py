"""From a cross-validated run to a predictor: the same tuning and fit, on all the images."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.data.images import Labelled
from bench.data.splits import Split
from bench.methods.backbone_model import backbones_of
from bench.methods.base import Model
from bench.models.calibration import calibrate, remembered
from bench.models.description import MODEL_FORMAT, Description
from bench.models.predictor import Predictor
from bench.results.bootstrap import accuracy_interval
from bench.results.rows import rows_of
from bench.results.schema import Result
from bench.runner.events import Emit
from bench.runner.job import Fitted, Job, running, tune_and_fit, validation_splits
from bench.runner.provenance import provenance


def train_predictor(
    job: Job, result: Result, train: Labelled, fold: int, device: str, scratch: Path, emit: Emit
) -> Predictor:
    """`fold` only seeds the work and names it."""
    with running(job, fold, device):
        fitted = tune_and_fit(job, fold, train, device, scratch, emit)
        embeds, splits = fitted.method.embeds, validation_splits(job.spec, fitted.method, train, fold)
        calibration = calibrate(_held_out_fits(fitted, train, splits), embeds=embeds)
        known = remembered(fitted.model, train, embeds=embeds)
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
            "provenance": provenance(job.spec, device, fitted.params.get("precision")),
        }
    )
    return Predictor(description, fitted.model, known, job.info.code)


def _held_out_fits(fitted: Fitted, data: Labelled, splits: list[Split]) -> Iterator[tuple[Model, Labelled, Labelled]]:
    for split in splits:
        train, held_out = (data.take(part) for part in split)
        # Watching the same images as its trial did, a network is found in the cache.
        yield fitted.method.fit(train, fitted.params, replace(fitted.context, watch=held_out.images)), train, held_out
