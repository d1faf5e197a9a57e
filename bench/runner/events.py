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
