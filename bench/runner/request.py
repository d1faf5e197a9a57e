"""What a user asks of `run`."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass

from bench.results.schema import Budget


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Request:
    """The options of `bench run`, which docs/commands.md describes."""

    method: str
    aug: str | None = None
    data: str | Path | None = None
    protocol: str = "cv10"
    budget: Budget | None = None
    trials: NonNegativeInt | None = None
    set: dict[str, Any] = field(default_factory=dict)
    space: str | Path | dict[str, Any] | None = None
    seed: int = 0
    split_seed: int = 0
    train_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    skip_bad: bool = False
    ignore_copies: bool = False
    folds: list[int] | None = None
    device: str | None = None
    workers: PositiveInt | None = None
    ray: str | None = None
    track: bool = True
    force: bool = False
