"""These tests run on a real CUDA card if there is one. Otherwise tests/test_simulated_card.py runs them."""

import os
from collections import Counter

import pytest
import torch

from bench.engine.training.cuda_graph import GraphedStepper
from bench.methods.hybrids import hybrid


@pytest.fixture(scope="session", autouse=True)
def card():
    if major := os.environ.get("SIMULATED_MAJOR"):
        from simulated_cuda import simulated_cuda

        with simulated_cuda((int(major), 5)):
            yield
    else:
        assert torch.cuda.is_available()
        yield


@pytest.fixture(autouse=True)
def untimed(monkeypatch, request):
    """Skips the measurements of an estimate, except in its own test: others count steps, or spoil them."""
    if "estimated" not in request.node.name:
        request.getfixturevalue("unmeasured")
        monkeypatch.setattr(hybrid, "inference_seconds", lambda *_: 0)


@pytest.fixture
def graphs(monkeypatch):
    """Counts the fits that ended `with` a graph, and `without`."""
    counts, close = Counter(), GraphedStepper.close

    def counting(stepper):
        counts["without" if stepper.graph is None else "with"] += 1
        close(stepper)

    monkeypatch.setattr(GraphedStepper, "close", counting)
    return counts
