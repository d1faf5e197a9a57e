"""How a network is trained."""

import math
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

_DROP_AFTER_EPOCH = 10
_WARM_UP = 0.25


class Recipe(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The optimiser and its schedule. docs/tuning.md describes each field."""

    every_view: bool
    """Whether an epoch is all of an image's fixed views, as in the papers, or one of them."""
    epochs: int = Field(ge=1)
    max_steps: int = Field(ge=0)
    """Stops a fit early, without changing its schedule; 0 does not."""
    batch_size: int = Field(ge=2)
    optimizer: Literal["sgd", "adam", "adamw"]
    lr: float = Field(gt=0)
    momentum: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    schedule: Literal["step", "constant", "one_cycle"]
    label_smoothing: float = Field(ge=0, lt=1)

    def rate(self, step: int, steps_an_epoch: int) -> float:
        """Returns the learning rate of this step."""
        if self.schedule == "constant":
            return self.lr
        if self.schedule == "step":
            return self.lr * (0.1 if step // steps_an_epoch >= _DROP_AFTER_EPOCH else 1.0)
        done = (step + 0.5) / (self.epochs * steps_an_epoch)
        if done < _WARM_UP:
            return self.lr * done / _WARM_UP
        return self.lr * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


class StepOptions(NamedTuple):
    """Refinements of the optimiser step. At their defaults they change nothing."""

    class_weights: tuple[float, ...] | None = None
    """Each class's weight in the loss."""
    lowest_rate: float = 1
    """The first fine-tuned layer's share of the learning rate, from which the rate rises geometrically."""
    clip: float = 0
    """The gradient's largest norm; 0 is no limit."""
