"""All that an interrupted fit needs to go on as if nothing had happened."""

from pathlib import Path

import torch

from bench.engine.step import Stepper
from bench.engine.tensorfile import Tensors, load_tensors, prefixed, save_tensors, under


def save_checkpoint(path: Path, stepper: Stepper, step: int, history: Tensors) -> None:
    tensors = {"step": torch.tensor(step), "totals": stepper.totals, "random": torch.get_rng_state()}
    if (device := stepper.runtime.device).type != "cpu":
        tensors["card_random"] = torch.get_device_module(device).get_rng_state(device)
    tensors |= prefixed("network.", stepper.network.state_dict()) | prefixed("history.", history)
    tensors |= prefixed("scaler.", {name: torch.tensor(value) for name, value in stepper.scaler.state_dict().items()})
    for index, state in stepper.optimizer.state_dict()["state"].items():
        tensors |= prefixed(f"optimizer.{index}.", state)
    save_tensors(path, tensors, durable=True)


def restore_checkpoint(path: Path, stepper: Stepper) -> tuple[int, Tensors]:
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
