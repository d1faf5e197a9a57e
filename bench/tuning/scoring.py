"""A trial: one set of parameters, scored on inner splits of a fold's training part."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bench.data.images import Labelled
from bench.data.splits import Split, hold_out, k_fold
from bench.engine.devices import free_unused_memory
from bench.errors import BenchError, is_out_of_memory
from bench.methods.base import Context, FinishedTrial, Method, Model, PrunedError
from bench.results.metrics import METRICS, Predictions
from bench.results.schema import Curves, Scalar, Trial, best_of
from bench.tuning.space import Space
from bench.tuning.study import Check

OnPoint = Callable[[int | None, int, dict[str, float]], None]
"""Takes the trial's number (None for the final fit), an epoch, and the curves' values there."""


class Recorder:
    """Keeps one fit's curves and cost."""

    def __init__(self, trial: int | None, on_point: OnPoint) -> None:
        self.curves: Curves = {}
        self._trial, self._on_point, self._started = trial, on_point, time.perf_counter()

    def record(self, stage: str, epoch: int, values: Mapping[str, float], watched: object = None) -> None:
        """Keeps an epoch's values, and passes them on as they come."""
        named = {f"{stage}/{name}": round(float(value), 5) for name, value in values.items() if np.isfinite(value)}
        for name, value in named.items():
            self.curves.setdefault(name, {})[epoch] = value
        self._on_point(self._trial, epoch, named)

    def charge(self, seconds: float) -> None:
        """Adds seconds of work that was done earlier, and reused."""
        self._started -= seconds

    @property
    def seconds(self) -> float:
        """The fit's time so far, with what was charged."""
        return round(time.perf_counter() - self._started, 3)


def inner_splits(method: Method, train: Labelled, seed: object) -> list[Split]:
    """Returns the splits of a training part that have images to score, and at least two classes to fit."""
    splits = [hold_out(train, 0.25, seed)] if method.inner_split == "holdout" else k_fold(train, 3, seed)
    if usable := [(fit, scored) for fit, scored in splits if len(scored) and len(set(train.labels[fit])) > 1]:
        return usable
    raise BenchError(
        "A training part has too few images or patients to hold some out and still fit two classes, as tuning and "
        "calibration must. Use more folds or more images; a run can also go untuned, with --trials 0."
    )


class InnerValidation:
    """The objective of a fold's study. It holds the validation labels, which no method is given."""

    def __init__(
        self, method: Method, space: Space, train: Labelled, splits: list[Split], context: Context, on_point: OnPoint
    ) -> None:
        self.method, self.space, self.context, self.on_point = method, space, context, on_point
        self.train, self.splits = train, splits
        self._held_out_scores: dict[int, list[np.ndarray]] = {}
        """By trial, for each split. They are kept only for a threshold, or for a model built from its trials."""
        self._metric = METRICS[space.metric or "accuracy"]

    def __call__(self, number: int, params: dict[str, Scalar], check: Check) -> Trial:
        recorder, checks = Recorder(number, self.on_point), []
        scores: list[float] = []

        def judge(score: float) -> None:
            checks.append(score)
            if check(score):
                raise PrunedError

        outcome: dict[str, object]
        try:
            for split in self.splits:
                if scores:
                    judge(float(np.mean(scores)))
                scores.append(self._score(number, split, params, recorder, judge))
            outcome = {"state": "complete", "value": round(float(np.mean(scores)), 10)}
        except PrunedError:
            outcome = {"state": "pruned", "value": checks[-1]}
        except FloatingPointError as error:
            outcome = {"state": "failed", "value": None, "error": str(error)}
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            outcome = {"state": "failed", "value": None, "error": "out of memory"}
        if outcome["state"] == "failed":
            free_unused_memory(self.context.device)
        details = {"number": number, "params": params, "checks": checks, "curves": recorder.curves}
        return Trial.model_validate(outcome | details | {"seconds": recorder.seconds})

    def choose(self, trials: list[Trial]) -> Trial | None:
        """Returns the trial whose parameters win, or None if all failed."""
        best, first = best_of(trials), trials[0]
        if self.method.cautious and best and best.value is not None and first.value is not None:
            images = sum(len(scored) for _, scored in self.splits)
            # An image's score deviates as a coin's does, or for a loss by about its mean.
            deviation = np.sqrt(first.value * (1 - first.value)) if first.value >= 0 else -first.value
            if best.value - first.value <= deviation / np.sqrt(images):
                return first
        return best

    def finished(self, trial: Trial) -> FinishedTrial:
        """Returns a complete trial as a method is given it. What an interruption lost is computed again."""

        def models() -> list[Model]:
            return [self._fit(split, trial.params, self.context) for split in self.splits]

        def held_out_scores() -> np.ndarray:
            kept = self._held_out_scores.get(trial.number)
            return np.concatenate(kept or list(map(self._predict, models(), self.splits)))

        held_out = np.concatenate([scored for _, scored in self.splits])
        return FinishedTrial(self.space.defaults | trial.params, trial.value or 0.0, held_out, held_out_scores, models)

    def _fit(self, split: Split, params: dict[str, Scalar], context: Context) -> Model:
        context = replace(context, watch=self.train.take(split[1]).images, trial=True)
        return self.method.fit(self.train.take(split[0]), self.space.defaults | params, context)

    def _predict(self, model: Model, split: Split) -> np.ndarray:
        return model.checked_scores(self.train.take(split[1]).images, self.train.n_classes)

    def _score(
        self, number: int, split: Split, params: dict[str, Scalar], recorder: Recorder, judge: Callable[[float], None]
    ) -> float:
        def metric(scores: np.ndarray) -> float:
            train = self.train
            predictions = Predictions(
                train.labels[split[1]], scores.argmax(axis=1), scores, train.n_classes, train.grades
            )
            return round(self._metric.sign * float(np.nan_to_num(self._metric.of(predictions))), 10)

        def report(stage: str, epoch: int, values: Mapping[str, float], watched: np.ndarray | None) -> None:
            if watched is None:
                recorder.record(stage, epoch, values)
            else:
                recorder.record(stage, epoch, {**values, "validation": metric(watched)})
                judge(metric(watched))

        model = self._fit(split, params, replace(self.context, report=report, charge=recorder.charge))
        if self._metric.needs_probabilities and not model.gives_probabilities:
            raise BenchError(f"This method gives no probabilities, so it has no {self._metric.title}. Change --metric.")
        scores = self._predict(model, split)
        if self.train.n_classes == 2 or type(self.method).final_model is not Method.final_model:
            self._held_out_scores.setdefault(number, []).append(scores)
        return metric(scores)
