"""One optimiser step."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from bench.engine.fastpaths.winograd import Winograd
from bench.engine.runtime import Runtime
from bench.engine.training.recipe import Recipe, StepOptions

_RATE_GROUPS = 10
_FIRST_LOSS_SCALE = 1024.0
"""From torch's default of 65,536, a short fit would skip many of its steps while the scale came down."""


def as_stored(tensor: Tensor) -> Tensor:
    """Returns a view that is contiguous for a channels-last tensor. A CPU's fused optimisers copy other gradients."""
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 and tensor.is_cpu else tensor


class _PaddedPoolingChannelsFirst(TorchFunctionMode):
    """Before torch 2.14, padded average pooling has wrong gradients on CUDA in channels-last (pytorch 188344)."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (_avg_pool2d if func is F.avg_pool2d else func)(*args, **kwargs or {})


def _avg_pool2d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, *args: Any, **kwargs: Any
) -> Tensor:
    """Its parameters are named as torch's."""
    maps = input.contiguous() if np.any(padding) else input
    return F.avg_pool2d(maps, kernel_size, stride, padding, *args, **kwargs)


class Stepper:
    """Takes a network's optimiser steps, and keeps the totals of an epoch."""

    def __init__(self, network: nn.Module, recipe: Recipe, runtime: Runtime, options: StepOptions) -> None:
        self.network, self.recipe, self.runtime, self.options = network, recipe, runtime, options
        self.weights = torch.tensor(options.class_weights, device=runtime.device) if options.class_weights else None
        self.learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.stored = [as_stored(parameter.detach()) for parameter in self.learning]
        """The same weights, as the optimiser holds them."""
        self.totals = torch.zeros(3, device=runtime.device)
        """Loss, right answers and images. They stay on the device, so that no step waits for it."""
        self.optimizer = self._optimizer()
        self.scaler = self._scaler(_FIRST_LOSS_SCALE)

    def __call__(self, inputs: Sequence[Tensor], labels: Tensor, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["share"]
        self._step(inputs, labels)

    def close(self) -> None:
        """Frees what only training needs."""
        self._drop_gradients()

    def _drop_gradients(self) -> None:
        for tensor in (*self.learning, *self.stored):
            tensor.grad = None

    def _scaler(self, scale: float) -> torch.GradScaler:
        """In fp16, small gradients vanish unless the loss is scaled up. In other precisions it does nothing."""
        return torch.GradScaler("cuda", scale, enabled=self.runtime.dtype == torch.float16)

    def _optimizer(self) -> torch.optim.Optimizer:
        recipe = self.recipe
        parts = np.array_split(range(len(self.learning)), 1 if self.options.lowest_rate == 1 else _RATE_GROUPS)
        shares = np.geomspace(self.options.lowest_rate, 1, len(parts)).tolist()
        learning = [
            {"params": [self.stored[at] for at in part], "share": share}
            for part, share in zip(parts, shares, strict=True)
        ]
        if recipe.optimizer == "sgd":
            sgd = torch.optim.SGD(learning, recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay, fused=True)
            # Fused SGD would leave its momentum uninitialised if the loss scaler skipped the first step.
            for weights in self.stored:
                sgd.state[weights]["momentum_buffer"] = torch.zeros_like(weights)
            return sgd
        adam = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
        betas, on_cuda = (recipe.momentum, 0.999), self.runtime.device.type == "cuda"
        return adam(learning, recipe.lr, betas, weight_decay=recipe.weight_decay, fused=True, capturable=on_cuda)

    def _rerouting(self) -> contextlib.AbstractContextManager[object]:
        """Sends some of the network's operations another way, which is faster or sound on this device."""
        if "winograd" in self.runtime.fast_paths and self.runtime.dtype == torch.float32:  # bf16 rounds too much
            return Winograd()
        if self.runtime.device.type == "cuda":
            return _PaddedPoolingChannelsFirst()
        return contextlib.nullcontext()

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        smoothing = self.recipe.label_smoothing
        if self.weights is None:
            return F.cross_entropy(logits, labels, label_smoothing=smoothing)
        # torch's own weighted mean waits for the GPU when labels are smoothed, which a graph cannot do.
        total = F.cross_entropy(logits, labels, self.weights, reduction="sum", label_smoothing=smoothing)
        return total / self.weights[labels].sum()

    def _step(self, inputs: Sequence[Tensor], labels: Tensor) -> None:
        self._drop_gradients()
        with self.runtime.autocast(), self._rerouting():
            logits = self.network(*inputs).float()
        loss = self._loss(logits, labels)
        self.scaler.scale(loss).backward()
        for parameter, stored in zip(self.learning, self.stored, strict=True):
            stored.grad = None if parameter.grad is None else as_stored(parameter.grad)
        if self.options.clip:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.learning, self.options.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.totals[0].add_(loss.detach(), alpha=len(labels))
        self.totals[1].add_((logits.argmax(1) == labels).sum())
        self.totals[2].add_(len(labels))
