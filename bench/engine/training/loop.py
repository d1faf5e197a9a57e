"""The one training loop, and the checkpoints from which an interrupted one goes on as if nothing had happened."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bench.engine import clock
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import Tensors, load_tensors, prefixed, save_tensors, under
from bench.engine.training.cuda_graph import stepper_for
from bench.engine.training.recipe import Recipe, StepOptions
from bench.engine.training.step import Stepper
from bench.engine.views import Views

CHECKPOINT_SECONDS = 60.0
_WATCHED_AT = (0.5, 0.75)
"""How far through a fit it is scored for pruning. Earlier scores mostly punish high learning rates."""


@dataclass(frozen=True)
class Epoch:
    """An epoch's mean loss and accuracy on its training batches."""

    number: int
    loss: float
    accuracy: float
    watched: np.ndarray | None
    """What `watch` gave, at the epochs when it was called."""


def epochs_of(history: Tensors) -> Iterator[Epoch]:
    """Yields each finished epoch of a history that `train` returned."""
    for number in range(1, 1 + sum(name.startswith("means.") for name in history)):
        yield _epoch(history, number)


def draw_epoch(shape: tuple[int, int], epoch: int, *, every_view: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns an epoch's images and views, shuffled. Without `every_view`, an image takes its views in turn."""
    images, views = shape
    shuffle = np.random.default_rng([seed, 0, epoch]).permutation
    if every_view:
        return np.divmod(shuffle(images * views), views)
    turns = np.random.default_rng([seed, 1, epoch // views]).random(shape).argsort(axis=1)
    order = shuffle(images)
    return order, turns[order, epoch % views]


def train(
    network: nn.Module,
    inputs: Sequence[Views],
    labels: np.ndarray,
    recipe: Recipe,
    runtime: Runtime,
    *,
    seed: int,
    on_epoch: Callable[[Epoch], None],
    watch: Callable[[], np.ndarray] | None = None,
    checkpoint: Path | None = None,
    charge: Callable[[float], None] = lambda seconds: None,
    options: StepOptions = StepOptions(),
) -> Tensors:
    """Trains `network` in place, on a batch from each of `inputs`, and returns the history with its `seconds`.

    `watch` scores validation images, for pruning. `charge` is told the seconds of work that the checkpoint
    already held.
    """
    torch.manual_seed(seed)
    stepper = stepper_for(network, recipe, runtime, options)
    step, history = _restore_checkpoint(checkpoint, stepper) if checkpoint else (0, {})
    earlier = float(history.get("seconds", 0.0))
    charge(earlier)
    for finished in epochs_of(history):
        on_epoch(finished)

    shape, size = inputs[0].shape, recipe.batch_size
    drawn = shape[0] * (shape[1] if recipe.every_view else 1)
    steps = max(1, (drawn + size - 2) // size)  # a last batch of one is dropped: it has no statistics
    last = min(recipe.epochs * steps, recipe.max_steps or recipe.epochs * steps)
    watched = {round(share * recipe.epochs) for share in _WATCHED_AT} - {recipe.epochs}
    saved = time.perf_counter()
    started = clock.now() - earlier

    def timed() -> Tensors:
        return history | {"seconds": torch.tensor(clock.now() - started)}

    with contextlib.closing(stepper):
        while step < last:
            epoch = step // steps
            images, views = draw_epoch(shape, epoch, every_view=recipe.every_view, seed=seed)
            targets = torch.from_numpy(labels[images]).to(runtime.device)
            placed = [torch.from_numpy(np.stack([images, views])).to(source.index_device) for source in inputs]
            while step < min(last, (epoch + 1) * steps):
                if checkpoint and time.perf_counter() - saved > CHECKPOINT_SECONDS:
                    _save_checkpoint(checkpoint, stepper, step, timed())
                    saved = time.perf_counter()
                batch = slice(step % steps * size, (step % steps + 1) * size)
                loaded = [source.load(*at[:, batch]) for source, at in zip(inputs, placed, strict=True)]
                stepper(loaded, targets[batch], recipe.rate(step, steps))
                step += 1
            history[f"means.{epoch + 1}"] = _take_means(stepper.totals)
            if watch and epoch + 1 in watched:
                history[f"watched.{epoch + 1}"] = torch.from_numpy(watch())
            on_epoch(_epoch(history, epoch + 1))
    return timed()


def _take_means(totals: Tensor) -> Tensor:
    means = (totals[:2] / totals[2]).cpu()
    if not means.isfinite().all():
        raise FloatingPointError("the training loss is not finite")
    totals.zero_()
    return means


def _epoch(history: Tensors, number: int) -> Epoch:
    loss, accuracy = history[f"means.{number}"].tolist()
    watched = history.get(f"watched.{number}")
    return Epoch(number, loss, accuracy, None if watched is None else watched.numpy())


def _save_checkpoint(path: Path, stepper: Stepper, step: int, history: Tensors) -> None:
    tensors = {"step": torch.tensor(step), "totals": stepper.totals, "random": torch.get_rng_state()}
    if (device := stepper.runtime.device).type != "cpu":
        tensors["card_random"] = torch.get_device_module(device).get_rng_state(device)
    tensors |= prefixed("network.", stepper.network.state_dict()) | prefixed("history.", history)
    tensors |= prefixed("scaler.", {name: torch.tensor(value) for name, value in stepper.scaler.state_dict().items()})
    for index, state in stepper.optimizer.state_dict()["state"].items():
        tensors |= prefixed(f"optimizer.{index}.", state)
    save_tensors(path, tensors, durable=True)


def _restore_checkpoint(path: Path, stepper: Stepper) -> tuple[int, Tensors]:
    """The steps taken and the history so far: none without a sound checkpoint."""
    if (tensors := load_tensors(path)) is None:
        return 0, {}
    stepper.network.load_state_dict(under("network.", tensors))
    stepper.totals.copy_(tensors["totals"])
    stepper.scaler.load_state_dict({name: value.item() for name, value in under("scaler.", tensors).items()})
    saved = stepper.optimizer.state_dict()
    for index, stored in enumerate(stepper.stored):
        # Fused optimisers walk raw memory, so the state must have its parameter's layout.
        state = {
            name: torch.empty_like(stored).copy_(value) if value.ndim else value.clone()
            for name, value in under(f"optimizer.{index}.", tensors).items()
        }
        if state:
            saved["state"][index] = state
    stepper.optimizer.load_state_dict(saved)
    torch.set_rng_state(tensors["random"])
    if (device := stepper.runtime.device).type != "cpu":
        torch.get_device_module(device).set_rng_state(tensors["card_random"], device)
    return int(tensors["step"]), under("history.", tensors)
