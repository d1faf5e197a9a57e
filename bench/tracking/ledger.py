"""What the workspace owes to MLflow, so that a result that could not be logged is logged later."""

from bench.files import write_atomically
from bench.hashing import digest
from bench.results.schema import Result
from bench.tracking.database import database, set_aside_if_damaged
from bench.workspace import Workspace

_OWED = "owed"
_LAYOUT = 2
"""Raise it when runs are laid out anew, so that every result is logged again."""


class Ledger:
    """A file for each run, which says how much of it the workspace's tracking server or database has."""

    def __init__(self, workspace: Workspace) -> None:
        self._is_local = not workspace.tracking_server
        self._folder = database(workspace).with_name("ledger") / digest(workspace.tracking_server)
        set_aside_if_damaged(workspace)
        if self._is_local and not database(workspace).exists():  # what it held is owed again
            for path in self._folder.glob("[!.]*"):
                self.owe(path.name)

    def owe(self, run_id: str) -> None:
        """Records that this run has something to log."""
        write_atomically(self._folder / run_id, _OWED)

    def settle(self, result: Result) -> None:
        """Records that this result is logged."""
        write_atomically(self._folder / result.id, _state(result))

    def forget(self, run_id: str) -> None:
        """Drops the record of a run that was removed."""
        (self._folder / run_id).unlink(missing_ok=True)

    def owed(self) -> list[str]:
        """Returns the ids of the runs that have something to log."""
        return [path.name for path in sorted(self._folder.glob("[!.]*")) if path.read_text() == _OWED]

    def is_settled(self, result: Result) -> bool:
        """Tells whether it is logged. Only the workspace's own database is taken on trust; a server is asked."""
        path = self._folder / result.id
        return self._is_local and path.exists() and path.read_text() == _state(result)


def _state(result: Result) -> str:
    """Returns a short text that changes whenever the result's document or MLflow's layout does."""
    return f"layout {_LAYOUT}, {len(result.folds)} folds, {result.requested}"
