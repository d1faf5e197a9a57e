"""One fold: tune, fit, predict. It needs no MLflow and no network, so it runs anywhere."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from bench.data.images import Labelled
from bench.data.protocols import protocol_named
from bench.data.splits import Split, subsample
from bench.engine import clock
from bench.errors import BenchError, if_out_of_memory
from bench.hashing import derive_seed
from bench.methods.base import Context, Method
from bench.methods.lookup import create_method
from bench.methods.own.code import imported
from bench.methods.own.version import check_declared_files
from bench.methods.registry import MethodInfo
from bench.results.document import fold_of
from bench.results.metrics import PROBABILITY_DECIMALS, Predictions
from bench.results.schema import Fold, Spec
from bench.runner.events import Emit, Point, Started, TrialEnded, fold_name
from bench.runner.plan import Plan
from bench.runner.provenance import provenance
from bench.tuning.selection import Fitted, NoTrialFinishedError, choose_threshold, tune_and_fit
from bench.tuning.space import Space


@dataclass(frozen=True)
class Job:
    """What all the folds of a run have in common. It is all that a worker is sent."""

    spec: Spec
    info: MethodInfo
    space: Space
    data: Labelled
    splits: list[Split]
    context: Context
    """What every fit is given, before its fold's seed, device and scratch folder."""
    threads: int = 1
    shared_seconds: float = 0.0
    """What each fold is charged for frozen layers' outputs, which no fold's clock counts."""
    card_share: float = 1.0
    """On a GPU, the share of it that each fold has."""

    @classmethod
    def of(cls, plan: Plan, threads: int = 1, shared_seconds: float = 0.0, card_share: float = 1.0) -> "Job":
        """Returns the job of a plan's folds."""
        what = plan.spec, plan.info, plan.space, plan.dataset.labelled, plan.splits, plan.context
        return cls(*what, threads, shared_seconds, card_share)

    def training_part(self, fold: int) -> Labelled:
        """Returns the images that a fold's method is handed."""
        train = self.data.take(self.splits[fold][0])
        if self.spec.train_share < 1:
            train = train.take(subsample(train, self.spec.train_share, (self.spec.split_seed, fold)))
        return protocol_named(self.spec.protocol).relabel(train)

    def inner_seed(self, fold: int) -> object:
        """Returns the seed by which a fold's training part is divided, to score trials and to calibrate."""
        return self.spec.split_seed, "inner", fold

    def fit(self, method: Method, train: Labelled, fold: int, context: Context, emit: Emit) -> Fitted:
        """Tunes and fits the method, and tells `emit` of its progress."""
        return tune_and_fit(
            method,
            self.space,
            train,
            context,
            self.inner_seed(fold),
            on_point=lambda trial, epoch, values: emit(Point(fold, trial, epoch, values)),
            on_trial=lambda trial: emit(TrialEnded(fold, trial)),
        )

    @contextlib.contextmanager
    def running(self, fold: int, device: str, scratch: Path) -> Iterator[tuple[Method, Context]]:
        """Gives the method and the context of a fold's work. Failures that a user can mend are told as such."""
        scratch.mkdir(parents=True, exist_ok=True)
        context = replace(self.context, seed=derive_seed(self.spec.seed, fold), device=device, scratch=scratch, memo={})
        name = fold_name(fold)
        no_memory = f"{name.capitalize()} ran out of memory. Lower --workers, or batch_size or image_size with --set."
        # Selecting a card reserves some of it, which a hybrid's worker has no use for.
        card = device if device.startswith("cuda") and not self.info.head else None
        try:
            with _torch_settings(self.threads, card), imported(self.info.code), if_out_of_memory(no_memory):
                yield create_method(self.info), context
        except FloatingPointError as error:
            on_card = ", or give --set precision=fp32" if device.startswith("cuda") and self.info.backbones else ""
            raise BenchError(
                f"{name.capitalize()} diverged: {error}. Lower the learning rate with --set{on_card}."
            ) from error
        except NoTrialFinishedError as error:
            raise BenchError(f"Every trial of {name} failed ({error}). Change --set or --space.") from error
        if self.info.code:
            check_declared_files(self.info.code)


def run_fold(job: Job, fold: int, device: str, scratch: Path, emit: Emit) -> Fold:
    """Returns one fold's result. The method meets the test images only once its final model is fitted."""
    emit(Started(fold))
    train, test = job.training_part(fold), job.data.take(job.splits[fold][1])
    with job.running(fold, device, scratch) as (method, context):
        fitted = job.fit(method, train, fold, context, emit)
        threshold = None
        if not protocol_named(job.spec.protocol).tests_unseen_classes:
            with torch.random.fork_rng(devices=[]):  # so that the predictions do not depend on it
                threshold = choose_threshold(method, fitted, train, context, job.inner_seed(fold))
        fit_seconds, started = round(fitted.recorder.seconds + job.shared_seconds, 3), clock.now()
        predicted, scores, inclusive = protocol_named(job.spec.protocol).evaluate(fitted.model, test)
        predict_seconds = round(clock.now() - started, 3)
    probabilities = None if scores is None else scores.round(PROBABILITY_DECIMALS)
    return fold_of(
        fold,
        test,
        Predictions(test.labels, predicted, probabilities, test.n_classes, test.grades),
        provenance(job.spec, device, job.threads, fitted.params.get("precision"), job.card_share),
        params=fitted.params,
        trials=fitted.trials,
        curves=fitted.recorder.curves,
        train_images=len(train),
        fit_seconds=fit_seconds,
        predict_seconds=predict_seconds,
        threshold=threshold,
        predicted_inclusive=None if inclusive is None else inclusive.tolist(),
    )


@contextlib.contextmanager
def _torch_settings(threads: int, card: str | None) -> Iterator[None]:
    """Sets the threads and the card for a fold. Afterwards, those and torch's random state are the caller's again."""
    with contextlib.ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.enter_context(torch.random.fork_rng(devices=[card] if card else [], device_type="cuda"))
        undo.enter_context(threadpool_limits(threads))
        torch.set_num_threads(threads)
        if card:
            undo.enter_context(torch.cuda.device(card))
        yield
