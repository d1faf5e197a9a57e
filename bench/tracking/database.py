"""The workspace's own MLflow database. Nothing here imports MLflow, which would write to whatever it opens."""

import contextlib
import sqlite3
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from bench.console import say
from bench.workspace import Workspace

RESULT_FILE = "result.json"
"""The name of a result among its run's files."""


def database(workspace: Workspace) -> Path:
    """Returns the path of the workspace's SQLite file. MLflow's other files lie beside it."""
    return workspace.folder / "mlflow" / "mlflow.db"


def artifact_folder(workspace: Workspace) -> Path:
    """Returns the folder for the runs' files."""
    return database(workspace).with_name("artifacts")


def run_folder(workspace: Workspace, run_id: str) -> Path:
    """Returns the folder for the files of the run with this id of MLflow's."""
    return artifact_folder(workspace) / run_id / "artifacts"


def artifact_root(workspace: Workspace) -> str:
    """Returns the URI of the folder for the runs' files."""
    return artifact_folder(workspace).as_uri()


@contextlib.contextmanager
def transaction(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    """Yields a connection to the workspace's database. What the block writes is kept only if it ends without error."""
    with contextlib.closing(sqlite3.connect(database(workspace), timeout=60)) as connection, connection:
        yield connection


def sqlite_uri(path: Path) -> str:
    """Returns the URI by which MLflow opens this file."""
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def is_mlflow_database(path: Path, *, thoroughly: bool = False) -> bool:
    """Tells whether a file is an intact MLflow database.

    A cut file is found at once. Damage within a file is found only `thoroughly`, which reads all of it.
    """
    if not path.is_file():
        return False
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            (page,) = connection.execute("PRAGMA page_size").fetchone()
            is_whole = not thoroughly or connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.OperationalError:  # locked or unreadable, which is no damage
        raise
    except sqlite3.DatabaseError:
        return False
    return is_whole and path.stat().st_size % page == 0 and {"alembic_version", "experiments", "runs"} <= tables


def set_aside_if_damaged(workspace: Workspace, *, thoroughly: bool = False) -> None:
    """Moves a damaged database away. It only mirrors the results, which are then logged again."""
    path = database(workspace)
    if workspace.tracking_server or not path.exists():
        return
    with workspace.lock("mlflow"), contextlib.suppress(sqlite3.OperationalError):
        if path.exists() and not is_mlflow_database(path, thoroughly=thoroughly):
            aside = path.with_name(f"damaged-{uuid.uuid4().hex[:8]}.db")
            for suffix in ("-journal", ""):
                with contextlib.suppress(FileNotFoundError):
                    Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
            say(f"MLflow's database was damaged. It is kept as {aside}, and a new one is filled from the results.")
