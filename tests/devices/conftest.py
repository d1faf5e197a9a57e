"""These tests run on a real CUDA card if there is one. Otherwise tests/test_simulated_card.py runs them."""

import os
from collections import Counter

import pytest
import torch

from bench.engine.training.cuda_graph import GraphedStepper
from bench.methods.networks import cost


@pytest.fixture(scope="session", autouse=True)
def card():
    if major := os.environ.get("SIMULATED_MAJOR"):
        from simulated_cuda import simulated_cuda

        with simulated_cuda((int(major), 5)):
            yield
    else:
        assert torch.cuda.is_available()
        yield


@pytest.fixture
def untimed(monkeypatch):
    """Keeps the steps that an estimate takes out of a test that counts or spoils steps."""
    monkeypatch.setattr(cost, "_speed", lambda *_: cost._Speed(0, 0, 0, 0))


@pytest.fixture
def graphs(monkeypatch, untimed):
    """Counts the fits that ended `with` a graph, and `without`."""
    counts, close = Counter(), GraphedStepper.close

    def counting(stepper):
        counts["without" if stepper.graph is None else "with"] += 1
        close(stepper)

    monkeypatch.setattr(GraphedStepper, "close", counting)
    return counts
