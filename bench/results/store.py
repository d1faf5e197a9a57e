"""A folder of results, one file a run. Several processes may add to it at once."""

from pathlib import Path

from bench.files import workspace_folder, workspace_lock, write_atomically
from bench.results.document import merge, read_result, serialise
from bench.results.schema import Result


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or workspace_folder() / "results"

    def path(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.json"

    def get(self, run_id: str) -> Result | None:
        return read_result(self.path(run_id)) if self.path(run_id).exists() else None

    def all(self) -> list[Result]:
        return [read_result(path) for path in sorted(self.folder.glob("[!.]*.json"))]

    def add(self, result: Result) -> tuple[Result, int]:
        """The run as it now stands, and how many of its folds were new."""
        with workspace_lock("results"):
            known = self.get(result.id)
            merged = merge(known, result)
            if merged is not known:
                write_atomically(self.path(result.id), serialise(merged))
        return merged, len(merged.folds) - (len(known.folds) if known else 0)
