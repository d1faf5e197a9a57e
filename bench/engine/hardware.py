"""Which device runs a fold, and in what precision."""

import ctypes
import platform
from typing import Literal

import torch

from bench.errors import BenchError

Precision = Literal["auto", "bf16", "fp32"]


def choose_devices(name: str | None) -> list[str]:
    """The devices that `--device` means. By default: every CUDA card, or Apple's MPS, or the CPU."""
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    present = [*cards, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if name in (None, "auto", "cuda") and cards:
        return cards
    if name in (None, "auto"):
        return present[:1]
    if name not in present:
        raise BenchError(f"There is no device {name!r} here. Give --device one of: {', '.join(present)}.")
    return [name]


def choose_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    bf16 = precision == "bf16" or (precision == "auto" and _has_bf16(device))
    return torch.bfloat16 if bf16 else torch.float32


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
