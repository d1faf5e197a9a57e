"""The work of a run, from its method's cost for each kind of fit."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

from bench.methods.base import Cost, Method
from bench.runner.plan import Plan

_ONE_HOLDOUT, _THREE_FOLDS = (1 / 4, 0.9), (1 / 3, 1.9)
"""The share of the images that a trial's fit holds out, and what pruning usually leaves of its one or three fits."""


@dataclass(frozen=True)
class Work:
    """What a run takes of one core or card."""

    fold_seconds: float
    """For each fold, with its `caching_seconds`."""
    caching_seconds: float
    shared: dict[str, float]
    """The seconds of each piece of work that is done once for all folds, and for any other run that needs it."""
    memory: float
    card_memory: float

    @property
    def shared_seconds(self) -> float:
        """The seconds of all the shared work."""
        return sum(self.shared.values())


def work_of(plan: Plan, method: Method, device: str) -> Work:
    """Returns the work of a plan's trials, final fits and predictions on this device."""
    space, context = plan.space, replace(plan.context, device=device)
    images = round(fmean(len(train) for train, _ in plan.splits) * plan.spec.train_share)
    tested = fmean(len(test) for _, test in plan.splits)
    held_out_share, fits_a_trial = _ONE_HOLDOUT if method.inner_split == "holdout" else _THREE_FOLDS
    held_out = round(images * held_out_share)
    final = method.cost(space.defaults, images, context)

    trials = space.trials or int(len(plan.dataset.classes) == 2)  # a threshold needs one
    changes = [*space.first_trials(method.starts), *space.probes()][:trials]
    tried = [method.cost(space.defaults | one, images - held_out, replace(context, trial=True)) for one in changes]
    times_each = trials * fits_a_trial / max(len(tried), 1)
    fits: list[tuple[Cost, float, float, float]] = [(final, 1, images, tested)]
    fits += [(cost, times_each, images - held_out, held_out) for cost in tried]

    seconds = caching = 0.0
    shared: dict[str, float] = defaultdict(float)
    for cost, times, fitted, predicted in fits:
        seconds += times * (cost.seconds + predicted * cost.predict_seconds)
        caching += times * cost.caching_seconds * (fitted + predicted) / max(fitted, 1)
        for_all_images = cost.shared_seconds * (images + tested) / max(fitted, 1)
        shared[cost.shared_key] = max(shared[cost.shared_key], for_all_images)
    memory = max(method.cost(params, images, context).memory for params in space.extremes())
    # On a GPU only the defaults must fit, since a trial that runs out of memory there fails alone.
    return Work(seconds + caching, caching, dict(shared), memory, final.card_memory)
