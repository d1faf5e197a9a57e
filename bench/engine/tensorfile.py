"""Tensors on disk: safetensors behind a checksum, so that a damaged file reads as a missing one."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, contiguous_format

from bench.files import write_atomically

Tensors = dict[str, Tensor]


def as_safetensors(tensors: Mapping[str, Tensor]) -> bytes:
    """Returns the tensors as the content of a safetensors file."""
    apart = {name: value.detach().cpu().clone(memory_format=contiguous_format) for name, value in tensors.items()}
    return safetensors.torch.save(apart)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], *, durable: bool = False) -> int:
    """Writes the tensors behind a checksum, and returns the number of bytes."""
    body = as_safetensors(tensors)
    write_atomically(path, _checksum(path, body), body, durable=durable)
    return len(body)


def load_tensors(path: Path) -> Tensors | None:
    """Returns what `save_tensors` wrote, or None if the file is absent or damaged."""
    try:
        with path.open("rb") as file:
            checksum, body = file.read(4), file.read()
    except (FileNotFoundError, PermissionError):  # in a shared cache, it may be another user's
        return None
    return safetensors.torch.load(body) if body and checksum == _checksum(path, body) else None


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """Returns the tensors whose names start with this prefix, without it."""
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """Returns the tensors with this prefix before each name."""
    return {prefix + name: value for name, value in tensors.items()}


def _checksum(path: Path, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(path.name.encode())).to_bytes(4)
