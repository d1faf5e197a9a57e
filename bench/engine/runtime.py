"""A device and a precision."""

import ctypes
import platform
from dataclasses import dataclass
from typing import Any, Literal

import timm
import torch
from torch import nn

from bench.engine import ENGINE_VERSION
from bench.engine.backbones.inference import for_inference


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


Precision = Literal["auto", "bf16", "fp32"]


def choose_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    if precision == "bf16" or (precision == "auto" and _has_bf16(device)):
        return torch.bfloat16
    if precision == "auto" and device.type == "cuda":
        return torch.float16
    return torch.float32


def precision_name(device: torch.device, dtype: torch.dtype) -> str:
    """What the arithmetic really is. Cards that have bf16 also round float32 products to TF32, if torch lets them."""
    if dtype == torch.float32 and device.type == "cuda" and _has_bf16(device):
        backends: Any = torch.backends
        if "tf32" in (backends.cudnn.conv.fp32_precision, backends.cuda.matmul.fp32_precision):
            return "tf32"
    return str(dtype).removeprefix("torch.")


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on MPS it gives wrong gradients of batch norm and pooling (pytorch 175189-90)."""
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
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faults it in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)
