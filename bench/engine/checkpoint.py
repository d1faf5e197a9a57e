"""All that an interrupted fit needs to go on as if nothing had happened."""

from pathlib import Path

import torch

from bench.engine.step import Stepper, as_shaped, as_stored
from bench.engine.tensorfile import Tensors, load_tensors, prefixed, save_tensors, under


def save_checkpoint(path: Path, stepper: Stepper, step: int, history: Tensors) -> None:
    tensors = {"step": torch.tensor(step), "totals": stepper.totals, "random": torch.get_rng_state()}
    tensors |= prefixed("network.", stepper.network.state_dict()) | prefixed("history.", history)
    for index, state in stepper.optimizer.state_dict()["state"].items():
        tensors |= prefixed(f"optimizer.{index}.", {k: as_shaped(v) for k, v in state.items() if v is not None})
    save_tensors(path, tensors, durable=True)


def restore_checkpoint(path: Path, stepper: Stepper) -> tuple[int, Tensors]:
    """The steps taken and the history so far: none without a sound checkpoint."""
    if (tensors := load_tensors(path)) is None:
        return 0, {}
    stepper.network.load_state_dict(under("network.", tensors))
    stepper.totals.copy_(tensors["totals"])
    saved = stepper.optimizer.state_dict()
    for index, stored in enumerate(stepper.stored):
        # Fused optimisers walk raw memory, so the state must have its parameter's layout.
        state = {
            name: torch.empty_like(stored).copy_(as_stored(value)) if value.ndim else value.clone()
            for name, value in under(f"optimizer.{index}.", tensors).items()
        }
        if state:
            saved["state"][index] = state
    stepper.optimizer.load_state_dict(saved)
    torch.set_rng_state(tensors["random"])
    return int(tensors["step"]), under("history.", tensors)
