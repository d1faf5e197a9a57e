"""What the workspace owes to MLflow, so that a result that could not be logged is logged later."""

import contextlib
from pathlib import Path

from bench.files import write_atomically
from bench.hashing import digest
from bench.results.schema import Result
from bench.tracking.database import database, server_uri, tracking_folder

_OWED = "owed"


def _folder() -> Path:
    return tracking_folder() / "ledger" / digest(server_uri())


def _state(result: Result) -> str:
    """Differs whenever the document does."""
    return f"{len(result.folds)} {result.requested}" if result.requested else str(len(result.folds))


def owe(run_id: str) -> None:
    write_atomically(_folder() / run_id, _OWED)


def settle(result: Result) -> None:
    write_atomically(_folder() / result.id, _state(result))


def owed() -> list[str]:
    return [path.name for path in sorted(_folder().glob("[!.]*")) if path.read_text() == _OWED]


def is_settled(result: Result) -> bool:
    """Only the workspace's own database is taken on trust; a server is asked."""
    with contextlib.suppress(FileNotFoundError):
        return not server_uri() and database().exists() and (_folder() / result.id).read_text() == _state(result)
    return False


def forget() -> None:
    """For a database that has been removed: everything is owed again."""
    for path in _folder().glob("[!.]*"):
        owe(path.name)
