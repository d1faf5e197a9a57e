"""From a method, a search space, a training part and a seed to the final model. No test image comes in here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bench.data.images import Labelled
from bench.errors import BenchError
from bench.methods.base import Context, FinishedTrial, Method, Model
from bench.results.performance import youden_threshold
from bench.results.schema import Scalar, Trial
from bench.tuning.scoring import InnerValidation, OnPoint, Recorder, inner_splits
from bench.tuning.space import Space
from bench.tuning.study import search


class NoTrialFinishedError(BenchError):
    """Every trial failed. The message is the first one's reason."""


@dataclass(frozen=True)
class Fitted:
    """The final model, and how it was arrived at."""

    model: Model
    params: dict[str, Scalar]
    trials: list[Trial]
    recorder: Recorder
    """The final fit's curves and time."""
    chosen: FinishedTrial | None
    """The trial whose parameters won, if anything was tuned."""


def tune_and_fit(
    method: Method,
    space: Space,
    train: Labelled,
    context: Context,
    split_seed: object = 0,
    on_point: OnPoint = lambda trial, epoch, values: None,
    on_trial: Callable[[Trial], None] = lambda trial: None,
) -> Fitted:
    """Runs the space's trials on inner splits of `train`, then has the method build its final model.

    `context.seed` seeds the search and the fits. With `context.scratch`, an interrupted search carries on.
    """
    trials, finished, params, chosen = [], [], space.defaults, None
    if space.trials:
        objective = InnerValidation(method, space, train, inner_splits(method, train, split_seed), context, on_point)
        journal = context.scratch and context.scratch / "trials.json"
        leader = objective.choose if method.probes else None
        trials = search(space, objective, context.seed, journal, on_trial, method.starts, leader)
        if (best := objective.choose(trials)) is None:
            if journal:
                journal.unlink()  # they may succeed on another device
            raise NoTrialFinishedError(trials[0].error)
        params, chosen = params | best.params, objective.finished(best, best)
        finished = [objective.finished(trial, best) for trial in trials if trial.state == "complete"]
        context.memo.clear()  # it is all of the inner splits
    recorder = Recorder(None, on_point)
    context = replace(context, report=recorder.record, charge=recorder.charge)
    return Fitted(method.final_model(train, params, finished, context), params, trials, recorder, chosen)


def choose_threshold(
    method: Method, fitted: Fitted, train: Labelled, context: Context, split_seed: object = 0
) -> float | None:
    """Returns the probability above which to predict the second of two classes, by inner validation, if it can.

    The winning trial has the held-out scores. Without tuning, the inner splits are fitted for them now.
    """
    if train.n_classes != 2 or not fitted.model.gives_probabilities:
        return None
    chosen = fitted.chosen
    if chosen is None:
        try:
            splits = inner_splits(method, train, split_seed)
        except BenchError:  # too few images, which must not fail a run that needs no tuning
            return None
        validation = InnerValidation(method, Space(dict(fitted.params)), train, splits, context, lambda *point: None)
        only = Trial(number=0, state="complete", params={}, value=0, checks=[], curves={}, seconds=0)
        chosen = validation.finished(only, only)
    try:
        scores = chosen.held_out_scores()
    except (ValueError, FloatingPointError):  # fixed values may suit the whole training part, and not a part of it
        return None
    return youden_threshold(train.labels[chosen.held_out], scores[:, 1])
