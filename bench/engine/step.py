"""One optimiser step. On CUDA it is replayed as a graph, since small batches are bound by kernel launches."""

import contextlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.convolutions import AsMatrixProducts
from bench.engine.recipe import Recipe
from bench.engine.runtime import Runtime

_STEPS_BEFORE_CAPTURE = 3
_RATE_GROUPS = 10


def as_stored(tensor: Tensor) -> Tensor:
    """A view that is contiguous for a channels-last tensor. A CPU's fused optimisers copy any other gradient."""
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor


def as_shaped(stored: Tensor) -> Tensor:
    return stored.permute(0, 3, 1, 2) if stored.ndim == 4 else stored


class Stepper:
    def __init__(self, network: nn.Module, recipe: Recipe, runtime: Runtime, weights: Tensor | None = None) -> None:
        """`weights` are the classes' in the loss."""
        self.network, self.recipe, self.runtime, self.weights = network, recipe, runtime, weights
        self.learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.stored = [as_stored(parameter.detach()) for parameter in self.learning]
        """The same weights, as the optimiser holds them."""
        self.totals = torch.zeros(3, device=runtime.device)
        """Loss, right answers and images. They stay on the device, so that no step waits for it."""
        self.optimizer = self._optimizer()
        self._convolutions = AsMatrixProducts if runtime.trains_by_products else contextlib.nullcontext

    def __call__(self, inputs: Sequence[Tensor], labels: Tensor, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["share"]
        self._step(inputs, labels)

    def drop_gradients(self) -> None:
        for tensor in (*self.learning, *self.stored):
            tensor.grad = None

    def _optimizer(self) -> torch.optim.Optimizer:
        recipe = self.recipe
        parts = np.array_split(range(len(self.learning)), 1 if recipe.lowest_rate == 1 else _RATE_GROUPS)
        shares = np.geomspace(recipe.lowest_rate, 1, len(parts)).tolist()
        learning = [
            {"params": [self.stored[at] for at in part], "share": share}
            for part, share in zip(parts, shares, strict=True)
        ]
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(learning, recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay, fused=True)
        adam = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
        return adam(
            learning,
            recipe.lr,
            betas=(recipe.momentum, 0.999),
            weight_decay=recipe.weight_decay,
            fused=True,
            capturable=self.runtime.device.type == "cuda",
        )

    def _step(self, inputs: Sequence[Tensor], labels: Tensor) -> None:
        self.drop_gradients()
        with self.runtime.autocast(), self._convolutions():
            logits = self.network(*inputs).float()
        loss = F.cross_entropy(logits, labels, self.weights, label_smoothing=self.recipe.label_smoothing)
        loss.backward()
        if self.recipe.clip:
            nn.utils.clip_grad_norm_(self.learning, self.recipe.clip)
        for parameter, stored in zip(self.learning, self.stored, strict=True):
            stored.grad = None if parameter.grad is None else as_stored(parameter.grad)
        self.optimizer.step()
        self.totals[0].add_(loss.detach(), alpha=len(labels))
        self.totals[1].add_((logits.argmax(1) == labels).sum())
        self.totals[2].add_(len(labels))


class GraphedStepper(Stepper):
    def __init__(self, network: nn.Module, recipe: Recipe, runtime: Runtime, weights: Tensor | None = None) -> None:
        super().__init__(network, recipe, runtime, weights)
        self._rates = [torch.zeros((), device=runtime.device) for _ in self.optimizer.param_groups]
        self._stream = torch.cuda.Stream(runtime.device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._captured: list[Tensor] = []
        self._taken = 0

    def __call__(self, inputs: Sequence[Tensor], labels: Tensor, rate: float) -> None:
        for group, place in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = place.fill_(rate * group["share"])
        self._taken += 1
        if len(labels) != self.recipe.batch_size or self._taken <= _STEPS_BEFORE_CAPTURE:
            # Capture wants its warm-up on a side stream. These are real steps, not rehearsals.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(inputs, labels)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._graph is None:
            self._captured = [tensor.clone() for tensor in (*inputs, labels)]
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(self._captured[:-1], self._captured[-1])
        for place, tensor in zip(self._captured, (*inputs, labels), strict=True):
            place.copy_(tensor)
        self._graph.replay()
