"""What a running fold tells the process that started it."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.results.schema import Fold, Trial


@dataclass(frozen=True)
class Started:
    """A fold has begun."""

    fold: int


@dataclass(frozen=True)
class Point:
    """A fit has finished an epoch, with these values of its curves."""

    fold: int
    trial: int | None
    """None in the final fit."""
    epoch: int
    values: dict[str, float]


@dataclass(frozen=True)
class TrialEnded:
    """A trial has finished, been pruned or failed."""

    fold: int
    trial: Trial


@dataclass(frozen=True)
class Finished:
    """A fold has its result."""

    fold: int
    result: Fold


Event = Started | Point | TrialEnded | Finished
Emit = Callable[[Event], None]

ALL_IMAGES = -1
"""In place of a fold's number, for the fit of a model that is to be saved."""


def fold_name(fold: int) -> str:
    """Returns how messages call a fold."""
    return "all images" if fold == ALL_IMAGES else f"fold {fold}"
