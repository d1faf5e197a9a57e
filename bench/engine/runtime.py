"""A device and a precision."""

from dataclasses import dataclass

import timm
import torch
from torch import nn

from bench.engine import ENGINE_VERSION
from bench.engine.folding import for_inference
from bench.engine.hardware import Precision, choose_dtype, describe, precision_name


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    cached: bool
    """Whether frozen outputs are kept on disk. A saved model leaves no trace of the images that it is shown."""

    @classmethod
    def of(cls, device: str, precision: Precision, *, cached: bool = True) -> "Runtime":
        return cls(torch.device(device), choose_dtype(torch.device(device), precision), cached)

    @property
    def signature(self) -> tuple[object, ...]:
        """All that can change the last bits of a computed tensor, for cache keys."""
        versions = ENGINE_VERSION, torch.__version__, timm.__version__
        return *versions, self.device.type, describe(self.device), precision_name(self.device, self.dtype)

    @property
    def inference_batch(self) -> int:
        """On a CPU, the batch whose activations stay in the processor's cache."""
        return 8 if self.device.type == "cpu" else 64

    @property
    def trains_by_products(self) -> bool:
        """A CPU's float32 convolutions run at its peak, so that fewer multiplications pay; bf16 rounds too much."""
        return self.device.type == "cpu" and self.dtype == torch.float32

    def autocast(self) -> torch.autocast:
        reduced = self.dtype != torch.float32
        # A CUDA graph must capture the casts of the weights, not cached copies of them.
        return torch.autocast(self.device.type, self.dtype if reduced else None, enabled=reduced, cache_enabled=False)

    def frozen(self, network: nn.Module) -> nn.Module:
        return for_inference(network, self.device, self.dtype)
