"""Where runs are tracked: the workspace's SQLite file, or the server in MLFLOW_TRACKING_URI."""

import contextlib
import os
import sqlite3
import uuid
from pathlib import Path
from urllib.parse import quote

from bench.console import say
from bench.files import workspace_folder, workspace_lock
from bench.tracking import ledger


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_folder() -> Path:
    return workspace_folder() / "mlflow"


def database() -> Path:
    return tracking_folder() / "mlflow.db"


def artifact_root() -> str:
    return (tracking_folder() / "artifacts").as_uri()


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def is_mlflow_database(path: Path, *, thoroughly: bool = False) -> bool:
    """A cut file is found at once. Damage within a file is found only `thoroughly`, which reads all of it."""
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


def set_aside_if_damaged(*, thoroughly: bool = False) -> None:
    """The workspace's database only mirrors its results, so a damaged one is moved away and all is logged again."""
    if server_uri() or not database().exists():
        return
    with workspace_lock("mlflow"), contextlib.suppress(sqlite3.OperationalError):
        if not database().exists() or is_mlflow_database(database(), thoroughly=thoroughly):
            return
        aside = database().with_name(f"damaged-{uuid.uuid4().hex[:8]}.db")
        for suffix in ("-journal", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{database()}{suffix}").rename(f"{aside}{suffix}")
        ledger.forget()
        say(f"MLflow's database was damaged. It is kept as {aside}, and a new one is filled from the results.")
