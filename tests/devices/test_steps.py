"""The training loop on a card, against the CPU's."""

import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from bench.engine.runtime import Runtime
from bench.engine.training import loop
from bench.engine.training.recipe import StepOptions
from helpers import Stopping, recipe_of

CARD = "cuda:0"


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, maps):
        return self.function(maps)


class WarmingUp(nn.Module):
    calls = 0

    def forward(self, maps):
        self.calls += 1
        return maps * min(1, self.calls / 8)


class RunningMean(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, maps):
        self.mean = 0.5 * self.mean + maps.detach().abs().mean()
        return maps * self.mean


def fit(
    runtime,
    middle=nn.Identity,
    *,
    batches=99,
    checkpoint=None,
    class_weights=None,
    lowest_rate=0.23,
    clip=1.0,
    **changes,
):
    """How far each weight moved, in three epochs of five full batches and a short one."""
    torch.manual_seed(0), random.seed(0)
    table, labels = torch.randn(43, 1, 3, 6, 6), np.arange(43) % 3
    layers = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), middle(), nn.Flatten(), nn.Linear(64, 3)
    network = nn.Sequential(*layers)
    before = torch.cat([weights.detach().flatten() for weights in network.parameters()])
    recipe = recipe_of("auto", "quick", **{"epochs": 3, "batch_size": 8, "lr": 0.02} | changes)
    loop.train(
        network,
        [Stopping(table.to(runtime.device), batches)],
        labels,
        recipe,
        runtime,
        seed=0,
        on_epoch=lambda epoch: None,
        checkpoint=checkpoint,
        options=StepOptions(class_weights, lowest_rate, clip),
    )
    return torch.cat([weights.detach().cpu().flatten() for weights in network.parameters()]) - before


def distance(one, other):
    return float((one - other).norm() / other.norm())


def from_the_cpu(*arguments, **options):
    on_card, on_cpu = (fit(Runtime.of(device, "fp32"), *arguments, **options) for device in (CARD, "cpu"))
    return distance(on_card, on_cpu)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
@pytest.mark.parametrize("class_weights", [None, (1.0, 0.2, 3.0)])
@pytest.mark.filterwarnings("error:.*captur")
def test_a_replayed_graph_takes_the_cpus_steps(optimizer, class_weights, graphs):
    assert from_the_cpu(optimizer=optimizer, class_weights=class_weights) < 0.02
    assert graphs == {"with": 1}


UNCAPTURABLE = {
    "reads a value": lambda: Apply(lambda maps: maps / maps.detach().abs().max().item()),
    "selects by a mask": lambda: Apply(lambda maps: maps - maps[maps > 0].mean()),
    "copies from the CPU": lambda: Apply(lambda maps: maps * torch.arange(4.0).to(maps.device)),
    "draws in Python": lambda: Apply(lambda maps: maps * random.uniform(-1, 1)),
    "draws on the CPU": lambda: Apply(lambda maps: maps * float(torch.randn(()))),
    "counts its calls": WarmingUp,
    "replaces a buffer": RunningMean,
}


@pytest.mark.parametrize("name", UNCAPTURABLE)
def test_a_step_that_cannot_be_captured_trains_without_a_graph(name, graphs):
    assert from_the_cpu(UNCAPTURABLE[name], optimizer="sgd") < 0.02
    fit(Runtime.of(CARD, "auto"), nn.Dropout)  # the card still draws random numbers, and captures
    assert graphs == {"without": 1, "with": 1}


def test_a_capture_that_cuda_itself_refuses_is_survived(graphs, monkeypatch):
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: None)  # it does not see every wait
    assert from_the_cpu(UNCAPTURABLE["reads a value"], optimizer="sgd") < 0.02
    fit(Runtime.of(CARD, "auto"), nn.Dropout)
    assert graphs == {"without": 1, "with": 1}


@pytest.mark.parametrize(
    "pooling", [lambda: nn.AvgPool2d(3, 1, 1), lambda: Apply(lambda maps: F.avg_pool2d(maps, 3, stride=1, padding=1))]
)
def test_padded_average_pooling_has_the_cpus_gradients(pooling):
    assert from_the_cpu(pooling, optimizer="sgd") < 0.02


def half():
    return Runtime(torch.device(CARD), torch.float16)


def test_loss_scaling_keeps_gradients_that_fp16_would_lose(graphs):
    def faint():
        return Apply(lambda maps: maps * 2e-6)

    options = {"optimizer": "sgd", "weight_decay": 0, "clip": 0, "lr": 0.5, "lowest_rate": 1}
    in_half, in_full = (fit(runtime, faint, **options)[:108] for runtime in (half(), Runtime.of("cpu", "fp32")))
    assert distance(in_half, in_full) < 0.2
    assert graphs == {"with": 1}


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_steps_that_overflow_fp16_are_skipped_from_the_first_on(optimizer, monkeypatch):
    expected = fit(Runtime.of("cpu", "fp32"), optimizer=optimizer)
    monkeypatch.setattr("bench.engine.training.step._FIRST_LOSS_SCALE", 2.0**20)
    monkeypatch.setattr(torch, "empty_like", lambda tensor: torch.full_like(tensor, torch.nan))
    assert 0.05 < distance(fit(half(), optimizer=optimizer), expected) < 0.9


@pytest.mark.parametrize("stop", [2, 9])
def test_a_resumed_fit_goes_on_with_the_cards_random_state_and_loss_scale(stop, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("bench.engine.training.step._FIRST_LOSS_SCALE", 2.0**20)
    unbroken = fit(half(), nn.Dropout)
    with pytest.raises(KeyboardInterrupt):
        fit(half(), nn.Dropout, batches=stop, checkpoint=tmp_path / "checkpoint")
    assert distance(fit(half(), nn.Dropout, batches=18 - stop, checkpoint=tmp_path / "checkpoint"), unbroken) < 0.01
