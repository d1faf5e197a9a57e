"""A trial: one set of parameters, scored on inner splits of a fold's training part."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bench.data.images import Labelled
from bench.data.splits import Split, hold_out, k_fold
from bench.engine import clock
from bench.engine.devices import free_unused_memory
from bench.errors import BenchError, is_out_of_memory
from bench.methods.base import Context, FinishedTrial, Method, Model, PrunedError
from bench.methods.evidence import leads, score_of, standard_error
from bench.results.metrics import METRICS
from bench.results.schema import Curves, Scalar, Trial, best_of
from bench.tuning.space import Space
from bench.tuning.study import Check

OnPoint = Callable[[int | None, int, dict[str, float]], None]
"""Takes the trial's number (None for the final fit), an epoch, and the curves' values there."""
_ERRORS_TO_LEAD, _ERRORS_TO_PRUNE = 2.0, 2.0
"""The standard errors of difference that a cautious method asks for."""


class Recorder:
    """Keeps one fit's curves and cost."""

    def __init__(self, trial: int | None, on_point: OnPoint) -> None:
        self.curves: Curves = {}
        self._trial, self._on_point, self._started = trial, on_point, clock.now()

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
        return round(clock.now() - self._started, 3)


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
        """By trial, for each split. They are kept only where more than the trial's score needs them."""
        self._metric = METRICS[space.metric or "accuracy"]

    def __call__(self, number: int, params: dict[str, Scalar], check: Check) -> Trial:
        recorder, checks = Recorder(number, self.on_point), []
        scores: list[float] = []

        def judge(score: float, margin: float) -> None:
            checks.append(score)
            if check(score, margin):
                raise PrunedError

        outcome: dict[str, object]
        try:
            for split in self.splits:
                if scores:
                    judge(float(np.mean(scores)), self._margin(self.splits[: len(scores)], self._kept(number)))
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
        """Returns the trial whose parameters win, or None if all failed.

        For a cautious method, a trial must clearly beat the one that led before it.
        """
        if not self.method.cautious:
            return best_of(trials)
        leader = None
        for trial in trials:
            if trial.state == "complete" and (leader is None or self._leads(trial, leader, _ERRORS_TO_LEAD)):
                leader = trial
        return leader

    def finished(self, trial: Trial, chosen: Trial) -> FinishedTrial:
        """Returns a complete trial as a method is given it."""
        return FinishedTrial(
            params=self.space.defaults | trial.params,
            score=trial.value or 0.0,
            held_out=self._held_out(self.splits),
            held_out_scores=lambda: self._held_out_scores_of(trial),
            models=lambda: self._models(trial),
            is_good=not (self.method.cautious and trial is not chosen and self._leads(chosen, trial, 1)),
        )

    def _leads(self, trial: Trial, other: Trial, errors: float) -> bool:
        held_out = self.train.take(self._held_out(self.splits))
        return leads(self._metric, held_out, self._held_out_scores_of(trial), self._held_out_scores_of(other), errors)

    def _margin(self, splits: list[Split], scores: list[np.ndarray]) -> float:
        """Returns how far a trial with these scores so far must lag to be pruned."""
        if not self.method.cautious:
            return 0.0
        held_out = self.train.take(self._held_out(splits))
        return _ERRORS_TO_PRUNE * standard_error(self._metric, held_out, np.concatenate(scores))

    def _held_out(self, splits: list[Split]) -> np.ndarray:
        return np.concatenate([scored for _, scored in splits])

    def _kept(self, number: int) -> list[np.ndarray]:
        return self._held_out_scores.setdefault(number, [])

    def _held_out_scores_of(self, trial: Trial) -> np.ndarray:
        """What an interruption lost is computed again."""
        if not (kept := self._kept(trial.number)):
            kept += list(map(self._predict, self._models(trial), self.splits))
        return np.concatenate(kept)

    def _models(self, trial: Trial) -> list[Model]:
        # If the trial has run, even under --force, the cache holds its own fit.
        context = replace(self.context, reuse_fits=self.context.reuse_fits or bool(self.space.trials))
        return [self._fit(split, trial.params, context) for split in self.splits]

    def _fit(self, split: Split, params: dict[str, Scalar], context: Context) -> Model:
        context = replace(context, watch=self.train.take(split[1]).images, trial=True)
        return self.method.fit(self.train.take(split[0]), self.space.defaults | params, context)

    def _predict(self, model: Model, split: Split) -> np.ndarray:
        return model.checked_scores(self.train.take(split[1]).images, self.train.n_classes)

    def _score(
        self,
        number: int,
        split: Split,
        params: dict[str, Scalar],
        recorder: Recorder,
        judge: Callable[[float, float], None],
    ) -> float:
        held_out = self.train.take(split[1])

        def report(stage: str, epoch: int, values: Mapping[str, float], watched: np.ndarray | None) -> None:
            if watched is None:
                recorder.record(stage, epoch, values)
            else:
                score = score_of(self._metric, held_out, watched)
                recorder.record(stage, epoch, {**values, "validation": score})
                judge(score, self._margin([split], [watched]))

        model = self._fit(split, params, replace(self.context, report=report, charge=recorder.charge))
        if self._metric.needs_probabilities and not model.gives_probabilities:
            raise BenchError(f"This method gives no probabilities, so it has no {self._metric.title}. Change --metric.")
        scores = self._predict(model, split)
        builds_on_trials = type(self.method).final_model is not Method.final_model
        if self.train.n_classes == 2 or self.method.cautious or builds_on_trials:
            self._kept(number).append(scores)
        return score_of(self._metric, held_out, scores)
