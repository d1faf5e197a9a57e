"""Tensors that can be recomputed, kept by content. Bounded, and safe under several processes."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from bench.engine.tensorfile import Tensors, load_tensors, save_tensors
from bench.errors import BenchError
from bench.files import cache_folder

_DEFAULT_GIGABYTES = "40"


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder() / "tensors"
        try:
            self.limit = int(float(os.environ.get("BENCH_CACHE_GB") or _DEFAULT_GIGABYTES) * 1e9)
        except ValueError:
            raise BenchError("BENCH_CACHE_GB must be a number, such as 40.") from None
        self._room = 0

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Tensors | None:
        tensors = load_tensors(self._path(key))
        with contextlib.suppress(OSError):  # absent, or another user's
            os.utime(self._path(key))
        return tensors

    def put(self, key: str, tensors: Mapping[str, Tensor]) -> None:
        self._room -= save_tensors(self._path(key), tensors)
        if self._room <= 0:
            self._trim()
            self._room = self.limit // 20

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _trim(self) -> None:
        """Drop the entries unused for longest, leaving room for what is written before the next look."""
        entries = []
        for path in self.folder.glob("*/[!.]*"):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        excess = sum(size for _, size, _ in entries) - 0.9 * self.limit
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= size
