"""What a running fold tells the process that started it."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.results.schema import Fold, Trial


@dataclass(frozen=True)
class Started:
    fold: int


@dataclass(frozen=True)
class Point:
    fold: int
    trial: int | None
    """None in the final fit."""
    epoch: int
    values: dict[str, float]


@dataclass(frozen=True)
class TrialEnded:
    fold: int
    trial: Trial


@dataclass(frozen=True)
class Finished:
    fold: int
    result: Fold


Event = Started | Point | TrialEnded | Finished
Emit = Callable[[Event], None]

ALL_IMAGES = -1
"""In place of a fold's number, for the fit of a model that is to be saved."""


def fold_name(fold: int) -> str:
    return "all images" if fold == ALL_IMAGES else f"fold {fold}"
