"""Which devices a run may use, and why a GPU that the machine has cannot be used."""

import functools
import gc
import os
import platform
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import torch

from bench.console import say
from bench.errors import BenchError

_INSTALL = "as pytorch.org/get-started describes"
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"


def choose_devices(name: str | None) -> list[str]:
    """Returns the devices that `--device` means. By default: every usable CUDA card, or Apple's MPS, or the CPU."""
    if name == "cpu":
        return ["cpu"]
    cards, obstacles = _survey_cards()
    others = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name in (None, "auto") or (name == "cuda" and cards):
        for obstacle in obstacles:
            _say_once(obstacle)
        return cards or others[:1]
    if name not in cards + others:
        choices = f"Give --device one of: {', '.join(cards + others)}."
        raise BenchError(" ".join([f"There is no usable device {name!r} here.", *obstacles, choices]))
    return [name]


def card_memory(device: str) -> int:
    """Returns all the bytes that a GPU can hold. Asking for its free memory would reserve it for this process."""
    if device == "mps":
        return torch.mps.recommended_max_memory()
    return torch.cuda.get_device_properties(device).total_memory


def free_unused_memory(device: str) -> None:
    """Hands back to the GPU what torch keeps for its next tensors."""
    gc.collect()
    if device != "cpu":
        torch.get_device_module(torch.device(device)).empty_cache()


@functools.cache
def _say_once(message: str) -> None:
    say(message)


def _survey_cards() -> tuple[list[str], list[str]]:
    """The CUDA cards that torch can run on, and a cause and a fix for each GPU that it cannot."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of the same faults, at length
        if not torch.cuda.is_available():
            obstacle = _why_no_card_is_seen()
            return [], [obstacle] if obstacle else []
        cards, obstacles = [], []
        for index in range(torch.cuda.device_count()):
            major, minor = torch.cuda.get_device_capability(index)
            if _has_kernels_for(major, minor):
                cards.append(f"cuda:{index}")
            else:
                obstacles.append(
                    f"The GPU {torch.cuda.get_device_name(index)} is not used: torch {torch.__version__} has no "
                    f"kernels for its compute capability, {major}.{minor}. Install a build that has, {_INSTALL}."
                )
    return cards, obstacles


def _has_kernels_for(major: int, minor: int) -> bool:
    """Machine code (sm) runs on later cards of its own generation, and PTX (compute) on all later cards."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # as in AMD's builds, which name their targets otherwise
        return True
    return any(
        (int(its_major), int(its_minor)) <= (major, minor) and (kind == "compute" or int(its_major) == major)
        for kind, its_major, its_minor in built
    )


def _why_no_card_is_seen() -> str | None:
    """None if the machine has no GPU to speak of, or the user has hidden it."""
    if platform.system() == "Darwin" and platform.machine() == "arm64" and not torch.backends.mps.is_available():
        return f"This Mac's GPU is not used: torch {torch.__version__} cannot open it. Update macOS."
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1", "NoDevFiles"):  # the last is SLURM's, for a job without a GPU
        return None
    if not (listed := _ask_the_driver()):
        if not _nvidia_card_is_fitted():
            return None
        return (
            "This machine's NVIDIA GPU is not used: its driver does not answer. "
            "Install the driver, or give this container the GPU, so that `nvidia-smi` works."
        )
    name, _, driver = listed.partition(", ")
    if torch.version.cuda is None:
        return (
            f"The GPU {name} is not used: torch {torch.__version__} is built without CUDA. "
            f"Install a CUDA build, {_INSTALL}."
        )
    hint = f" Also check CUDA_VISIBLE_DEVICES, which is {visible}." if visible else ""
    return (
        f"The GPU {name} is not used: torch is built for CUDA {torch.version.cuda}, and cannot start it with the "
        f"driver {driver}. Update the driver, or install a build for an older CUDA, {_INSTALL}.{hint}"
    )


def _ask_the_driver() -> str | None:
    """The first NVIDIA card's name and its driver's version, separated by a comma."""
    if not shutil.which("nvidia-smi"):
        return None
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.partition("\n")[0]
    except (subprocess.SubprocessError, OSError):
        return None


def _nvidia_card_is_fitted() -> bool:
    vendors = [path for path in _PCI_DEVICES.glob("*/vendor") if path.read_text().strip() == _NVIDIA_VENDOR]
    return any(path.with_name("class").read_text().startswith(_DISPLAY_CLASS) for path in vendors)
