"""Where results and caches are kept. Each command reads this from the environment once, and passes it on."""

import contextlib
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from bench.errors import BenchError
from bench.files import can_write, read_regular, sha256_of, user_path, write_atomically
from bench.hashing import digest


@dataclass(frozen=True)
class CacheFolders:
    """Where things that can be downloaded or computed again are kept."""

    shared: Path
    spare: Path
    """Within the workspace. It takes what cannot be written to the shared folder."""
    limit: int
    """The most bytes that cached tensors may take."""

    def path(self, name: str, *, to_write: bool = False) -> Path:
        """Returns where to read this entry, or where to write it."""
        shared, spare = self.shared / name, self.spare / name
        return spare if spare.exists() or (to_write and not can_write(shared)) else shared

    def remembered[T](self, name: str, compute: Callable[[], T]) -> T:
        """Returns the JSON value that is stored under this name, after computing and storing it if need be."""
        with contextlib.suppress(OSError, ValueError):
            return json.loads(read_regular(self.path(name)))
        value = compute()
        with contextlib.suppress(OSError):  # it is then only computed again
            write_atomically(self.path(name, to_write=True), json.dumps(value), durable=False)
        return value


@dataclass(frozen=True)
class Workspace:
    """A folder of results and unfinished folds, with the cache and the tracking server that go with it."""

    folder: Path
    cache: CacheFolders
    tracking_server: str | None
    """MLflow's address. Without one, runs are tracked in a database within the folder."""

    @classmethod
    def from_environment(cls) -> "Workspace":
        """Returns the workspace that the environment variables in docs/commands.md describe."""
        folder = user_path(os.environ.get("BENCH_HOME") or ".bench").resolve()
        shared = user_path(os.environ.get("BENCH_CACHE") or platformdirs.user_cache_dir("implant-bench")).resolve()
        cache = CacheFolders(shared, folder / "cache", _in_bytes(os.environ.get("BENCH_CACHE_GB") or "40"))
        return cls(folder, cache, os.environ.get("MLFLOW_TRACKING_URI") or None)

    def lock(self, name: str) -> FileLock:
        """Returns a lock between commands. The system releases it when its holder dies, however it dies."""
        (self.folder / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "locks" / name)

    def scratch(self, run_id: str, fold: int | str) -> Path:
        """Returns the folder where an unfinished fold keeps its trials and checkpoints."""
        return self.folder / "scratch" / f"{run_id}-{fold}"

    def check_output(self, path: Path, option: str) -> None:
        """Refuses a path that holds anything but a file that this workspace wrote there, unchanged since."""
        if path.is_dir():
            raise BenchError(f"{path} is a folder. Give {option} the name of a file.")
        if path.is_symlink() or (path.exists() and not self._receipt(path).exists()):
            raise BenchError(f"{path} is not as bench wrote it, so it is left alone. Change {option}, or remove it.")

    def write_output(self, path: Path, content: bytes, option: str) -> None:
        """Writes a file where the user asked, by `option`. It may replace an earlier output, and nothing else."""
        self.check_output(path, option)
        write_atomically(path, content)
        with contextlib.suppress(OSError):  # without its receipt, the file is only safer
            write_atomically(self._receipt(path), durable=False)

    def _receipt(self, path: Path) -> Path:
        """Returns the path of an empty file whose name stands for this path and its present content."""
        return self.folder / "written" / digest(str(path.resolve()), sha256_of(path))


def _in_bytes(gigabytes: str) -> int:
    with contextlib.suppress(ValueError):
        if 0 <= float(gigabytes) < math.inf:
            return int(float(gigabytes) * 1e9)
    raise BenchError("BENCH_CACHE_GB must be a number, such as 40.")
