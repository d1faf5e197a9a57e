"""A folder of results, one file a run. Several processes may add to it at once."""

import json
from collections.abc import Mapping
from pathlib import Path

from bench.files import read_regular, write_atomically
from bench.results.document import merge, read_result, serialise
from bench.results.schema import Result, Spec
from bench.workspace import Workspace

DATASETS_FOLDER = "datasets"
"""In a leaderboard of several datasets, it holds a folder for each, with that dataset's pages and results."""


class Store:
    """The results in a folder, which by default is the workspace's own."""

    def __init__(self, workspace: Workspace, folder: Path | None = None) -> None:
        self._workspace, self.folder = workspace, folder or workspace.folder / "results"
        self._last_written: tuple[bytes, Result] | None = None

    def path(self, run_id: str) -> Path:
        """Returns the path of a run's file, whether or not it exists."""
        return self.folder / f"{run_id}.json"

    def get(self, run_id: str) -> Result | None:
        """Returns the stored result with this id, or None."""
        path = self.path(run_id)
        if not path.exists():
            return None
        # Verifying all of a run's folds again after each new one would take quadratic time.
        if self._last_written and self._last_written[0] == read_regular(path):
            return self._last_written[1]
        return read_result(path)

    def all(self, at_hand: Mapping[str, Result] = {}) -> list[Result]:
        """Reads and verifies every stored result, but for those that the caller has `at_hand`, by their ids."""
        return [at_hand.get(path.stem) or read_result(path) for path in self._paths()]

    def of_same_method(self, spec: Spec) -> list[Result]:
        """Returns the runs of this spec's method on its folds. No other file is parsed, so it is quick."""
        marks = spec.data.folds[0].encode(), json.dumps(spec.method, ensure_ascii=False).encode()
        found = []
        for path in self._paths():
            content = read_regular(path)
            if all(mark in content for mark in marks):
                found.append(read_result(path))
        wanted = spec.method, spec.data.essence
        return [result for result in found if (result.spec.method, result.spec.data.essence) == wanted]

    def add(self, result: Result) -> tuple[Result, int]:
        """Merges a result into the store. Returns the run as it now stands, and how many of its folds were new."""
        with self._workspace.lock("results"):
            known = self.get(result.id)
            merged = merge(known, result)
            if merged is not known:
                self._last_written = serialise(merged).encode(), merged
                write_atomically(self.path(result.id), self._last_written[0])
        return merged, len(merged.folds) - (len(known.folds) if known else 0)

    def remove(self, run_id: str) -> None:
        """Deletes a run's file."""
        with self._workspace.lock("results"):
            self.path(run_id).unlink(missing_ok=True)

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.json"))
