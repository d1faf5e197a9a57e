"""How a network is trained."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from bench.engine.runtime import Precision

_DROP_AFTER_EPOCH = 10
_WARM_UP = 0.25


class Inputs(BaseModel):
    """The settings of any method that runs a backbone."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)

    image_size: int = Field(ge=32, le=2048)
    precision: Precision
    weights: str
    views: int = Field(ge=1, le=1000)


class Recipe(Inputs):
    layers: Literal["last", "all"]
    test_views: int = Field(ge=1)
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

    # Only `auto` sets the rest. At their defaults they change nothing.
    depth: int = Field(default=0, ge=0)
    """Blocks before the last stage that learn with it."""
    max_pool: bool = False
    freeze_depthwise: bool = False
    """Their weights' gradients are a third of a ConvNeXt's step on a CPU."""
    zero_head: bool = False
    lowest_rate: float = Field(default=1, gt=0, le=1)
    """The first learning layer's share of `lr`, from which the rate rises geometrically."""
    clip: float = Field(default=0, ge=0)
    """The gradient's largest norm; 0 is no limit."""
    balance: float = Field(default=0, ge=0, le=1)
    """A class's weight in the loss is its size to the minus this."""

    def rate(self, step: int, steps_an_epoch: int) -> float:
        if self.schedule == "constant":
            return self.lr
        if self.schedule == "step":
            return self.lr * (0.1 if step // steps_an_epoch >= _DROP_AFTER_EPOCH else 1.0)
        done = (step + 0.5) / (self.epochs * steps_an_epoch)
        if done < _WARM_UP:
            return self.lr * done / _WARM_UP
        return self.lr * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
