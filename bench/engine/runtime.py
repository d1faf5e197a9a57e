"""Where and how tensors are computed: the device, its precision and memory layout, the cache and the fast paths."""

import platform
from dataclasses import dataclass
from typing import Any, Literal

import timm
import torch

from bench.engine import ENGINE_VERSION, fastpaths
from bench.workspace import CacheFolders

Precision = Literal["auto", "bf16", "fp32"]


@dataclass(frozen=True)
class Runtime:
    """All that the engine needs to know of the machine that it runs on."""

    device: torch.device
    dtype: torch.dtype
    cache: CacheFolders | None = None
    """None for a saved model, which leaves no trace of the images that it is shown."""
    fast_paths: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls,
        device: str,
        precision: Precision,
        cache: CacheFolders | None = None,
        fast_paths: frozenset[str] = fastpaths.ALL,
    ) -> "Runtime":
        """Returns the runtime for a device's name. The fast paths are tested only on a CPU, so no other gets them."""
        place = torch.device(device)
        return cls(place, choose_dtype(place, precision), cache, fast_paths if device == "cpu" else frozenset())

    @property
    def signature(self) -> tuple[object, ...]:
        """All that can change the last bits of a computed tensor, for cache keys."""
        versions = ENGINE_VERSION, torch.__version__, timm.__version__
        return *versions, describe(self.device), precision_name(self.device, self.dtype), sorted(self.fast_paths)

    @property
    def inference_batch(self) -> int:
        """How many images are predicted at a time. On a CPU, their activations stay in the processor's cache."""
        return 8 if self.device.type == "cpu" else 64

    def autocast(self) -> torch.autocast:
        """Returns the context in which networks run in this precision."""
        reduced = self.dtype != torch.float32
        # A CUDA graph must capture the casts of the weights, not cached copies of them.
        return torch.autocast(self.device.type, self.dtype if reduced else None, enabled=reduced, cache_enabled=False)


def choose_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    """Returns the type that networks compute in. Under `auto`, that is 16 bits wherever they are faster."""
    if precision == "bf16" or (precision == "auto" and _has_bf16(device)):
        return torch.bfloat16
    if precision == "auto" and device.type == "cuda":
        return torch.float16
    return torch.float32


def precision_name(device: torch.device, dtype: torch.dtype) -> str:
    """Returns what the arithmetic really is. Cards with bf16 round float32 products to TF32, if torch lets them."""
    if dtype == torch.float32 and device.type == "cuda" and _has_bf16(device):
        backends: Any = torch.backends
        if "tf32" in (backends.cudnn.conv.fp32_precision, backends.cuda.matmul.fp32_precision):
            return "tf32"
    return str(dtype).removeprefix("torch.")


def memory_format(device: torch.device) -> torch.memory_format:
    """Returns the layout of feature maps on this device.

    Channels-last is faster, but on MPS it gives wrong gradients of batch norm and pooling (pytorch 175189,
    175190).
    """
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def _has_bf16(device: torch.device) -> bool:
    """In hardware: emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    features = torch.cpu.get_capabilities()
    # The second test heeds ONEDNN_MAX_CPU_ISA.
    return bool(features.get("avx512_bf16")) and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def describe(device: torch.device) -> str:
    """Returns the name of the card or the processor."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())
