"""Tensors that can be recomputed, kept by content. Bounded, and safe under several processes."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from bench.engine.tensorfile import Tensors, load_tensors, save_tensors
from bench.files import can_write
from bench.workspace import CacheFolders

_HEX = "[0-9a-f]"
_ENTRIES = f"{_HEX * 2}/{_HEX * 16}"
"""Only files named as its keys are the cache's to remove."""


class Cache:
    """Tensors by their key, which is a digest of all that they were computed from."""

    def __init__(self, folders: CacheFolders) -> None:
        self.folder, self._spare_folder = folders.shared / "tensors", folders.spare / "tensors"
        self.limit, self._bytes_until_trim = folders.limit, 0

    def __contains__(self, key: str) -> bool:
        return any(path.exists() for path in self._paths(key))

    def get(self, key: str) -> Tensors | None:
        """Returns the entry, or None if it is absent or damaged."""
        for path in self._paths(key):
            if (tensors := load_tensors(path)) is not None:
                with contextlib.suppress(OSError):  # just removed, or another user's
                    os.utime(path)
                return tensors
        return None

    def put(self, key: str, tensors: Mapping[str, Tensor]) -> None:
        """Stores an entry, and now and then removes those that were unused for longest."""
        shared, spare = self._paths(key)
        self._bytes_until_trim -= save_tensors(shared if can_write(shared) else spare, tensors)
        if self._bytes_until_trim <= 0:
            self._trim()
            self._bytes_until_trim = self.limit // 20

    def _paths(self, key: str) -> list[Path]:
        return [folder / key[:2] / key for folder in (self.folder, self._spare_folder)]

    def _trim(self) -> None:
        """Drop the entries unused for longest, leaving room for what is written before the next look."""
        entries = []
        for path in (*self.folder.glob(_ENTRIES), *self._spare_folder.glob(_ENTRIES)):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if can_write(path):
                    entries.append((status.st_mtime, status.st_size, path))
        excess = sum(size for _, size, _ in entries) - 0.9 * self.limit
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            with contextlib.suppress(FileNotFoundError, PermissionError):
                path.unlink()
            excess -= size
