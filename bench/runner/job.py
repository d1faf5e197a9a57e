"""One fold: tune, fit, predict. It needs no MLflow and no network, so it runs anywhere."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from bench.data.images import Labelled
from bench.data.protocols import nearest_mean
from bench.data.splits import Split, subsample
from bench.engine.runtime import keep_freed_memory
from bench.errors import BenchError, if_out_of_memory
from bench.hashing import derive_seed
from bench.methods.base import Context, Method, Model
from bench.methods.lookup import create_method
from bench.methods.own.code import imported
from bench.methods.own.version import check_declared_files
from bench.methods.registry import MethodInfo
from bench.results.metrics import PROBABILITY_DECIMALS, Predictions, summarise
from bench.results.schema import Fold, Scalar, Spec, Trial
from bench.runner.events import Emit, Point, Started, TrialEnded, fold_name
from bench.runner.provenance import provenance
from bench.tuning.scoring import InnerValidation, Recorder, checked_scores, inner_splits
from bench.tuning.space import Space
from bench.tuning.study import search


@dataclass(frozen=True)
class Job:
    """What all the folds of a run have in common."""

    spec: Spec
    info: MethodInfo
    space: Space
    data: Labelled
    splits: list[Split]
    threads: int
    shared_seconds: float = 0.0
    """Each fold's share of the work that was done for all of them beforehand."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    params: dict[str, Scalar]
    trials: list[Trial]
    recorder: Recorder
    method: Method
    context: Context


def run_fold(job: Job, fold: int, device: str, scratch: Path, emit: Emit) -> Fold:
    emit(Started(fold))
    spec = job.spec
    train, test = training_part(spec, job.data, job.splits, fold), job.data.take(job.splits[fold][1])
    with running(job, fold, device):
        fitted = tune_and_fit(job, fold, train, device, scratch, emit)
        fit_seconds, started = round(fitted.recorder.seconds + job.shared_seconds, 3), time.perf_counter()
        predictions, inclusive = _predict(fitted.model, test, open_world=spec.protocol == "open-world")
    return Fold(
        fold=fold,
        params=fitted.params,
        trials=fitted.trials,
        curves=fitted.recorder.curves,
        metrics=summarise(predictions),
        train_images=len(train),
        fit_seconds=fit_seconds,
        predict_seconds=round(time.perf_counter() - started, 3),
        provenance=provenance(spec, device, fitted.params.get("precision")),
        images=list(test.images.ids),
        groups=test.groups.tolist(),
        labels=test.labels.tolist(),
        predicted=predictions.predicted.tolist(),
        probabilities=None if predictions.probabilities is None else predictions.probabilities.tolist(),
        predicted_inclusive=inclusive,
    )


def training_part(spec: Spec, data: Labelled, splits: list[Split], fold: int) -> Labelled:
    train = data.take(splits[fold][0])
    if spec.train_share < 1:
        train = train.take(subsample(train, spec.train_share, (spec.split_seed, fold)))
    if spec.protocol == "open-world":
        classes, labels = np.unique(train.labels, return_inverse=True)
        train = replace(train, labels=labels, n_classes=len(classes))
    return train


def validation_splits(spec: Spec, method: Method, train: Labelled, fold: int) -> list[Split]:
    """How a fold's training part is divided, to score trials and to calibrate."""
    return inner_splits(method, train, (spec.split_seed, "inner", fold))


@contextlib.contextmanager
def running(job: Job, fold: int, device: str) -> Iterator[None]:
    """On this device and the job's threads, with the failures that a user can mend told as such."""
    keep_freed_memory()
    torch.set_num_threads(job.threads)
    if device.startswith("cuda"):
        if not job.info.head:  # it would reserve some of the card, which a hybrid's worker has no use for
            torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    name = fold_name(fold).capitalize()
    no_memory = f"{name} ran out of memory. Lower --workers, or batch_size or image_size with --set."
    try:
        with threadpool_limits(job.threads), imported(job.info.code), if_out_of_memory(no_memory):
            yield
    except FloatingPointError as error:
        on_card = ", or give --set precision=fp32" if device.startswith("cuda") and job.info.backbones else ""
        raise BenchError(f"{name} diverged: {error}. Lower the learning rate with --set{on_card}.") from error
    if job.info.code:
        check_declared_files(job.info.code)


def tune_and_fit(job: Job, fold: int, train: Labelled, device: str, scratch: Path, emit: Emit) -> Fitted:
    """Nothing of the test part comes in here."""

    def on_point(trial: int | None, epoch: int, values: dict[str, float]) -> None:
        emit(Point(fold, trial, epoch, values))

    method, space, seed = create_method(job.info), job.space, derive_seed(job.spec.seed, fold)
    scratch.mkdir(parents=True, exist_ok=True)
    context = Context(aug=job.spec.aug, seed=seed, device=device, scratch=scratch, reuse_fits=not job.spec.attempt)
    trials, params = [], space.defaults
    if space.trials:
        splits = validation_splits(job.spec, method, train, fold)
        objective = InnerValidation(method, space, train, splits, context, on_point)
        journal = scratch / "trials.json"
        trials = search(space, objective, seed, journal, lambda trial: emit(TrialEnded(fold, trial)), method.starts)
        if (best := objective.choose(trials)) is None:
            journal.unlink()  # they may succeed on another device
            raise BenchError(f"Every trial of {fold_name(fold)} failed ({trials[0].error}). Change --set or --space.")
        params |= best.params
        context.memo.clear()  # it is all of the inner splits
    recorder = Recorder(None, on_point)
    model = method.fit(train, params, replace(context, report=recorder.record, charge=recorder.charge))
    return Fitted(model, params, trials, recorder, method, context)


def _predict(model: Model, test: Labelled, *, open_world: bool) -> tuple[Predictions, list[int] | None]:
    if open_world:
        embeddings = model.embed(test.images)
        predicted = nearest_mean(embeddings, test.labels, test.groups)
        inclusive = nearest_mean(embeddings, test.labels, None).tolist()
        return Predictions(test.labels, predicted, None, test.n_classes), inclusive
    scores = checked_scores(model, test.images, test.n_classes)
    probabilities = scores.round(PROBABILITY_DECIMALS) if model.gives_probabilities else None
    return Predictions(test.labels, scores.argmax(axis=1), probabilities, test.n_classes), None
