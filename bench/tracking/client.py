"""A connection to MLflow, with the workspace's database made, and mended after a move."""

import contextlib
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.store.db.utils import _initialize_tables
from sqlalchemy import NullPool, create_engine

from bench.files import cache_folder, workspace_lock, write_atomically
from bench.tracking.location import artifact_root, database, sqlite_uri


def connect(server: str | None) -> MlflowClient:
    if server:
        return MlflowClient(server)
    with workspace_lock("mlflow"):
        if not database().exists():
            write_atomically(database(), _empty_database())
        client = MlflowClient(sqlite_uri(database()))
        _follow_a_move()
    return client


def search_all(
    client: MlflowClient, experiments: list[str], condition: str, view: int = ViewType.ACTIVE_ONLY
) -> Iterator[Run]:
    token = None
    while True:
        page = client.search_runs(experiments, condition, view, order_by=["start_time ASC"], page_token=token)
        yield from page
        if not (token := page.token):
            return


def _empty_database() -> bytes:
    """Built aside, since a database whose creator is killed midway never opens, and kept, since it takes seconds."""
    template = cache_folder() / "mlflow" / f"empty-{mlflow.__version__}.db"
    if not (template.exists() and _is_sound(template)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "empty.db"
            _initialize_tables(create_engine(sqlite_uri(path), poolclass=NullPool))
            write_atomically(template, path.read_bytes())
    return template.read_bytes()


def _is_sound(path: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            whole = connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            return whole and bool(connection.execute("SELECT * FROM alembic_version").fetchone())
    except sqlite3.DatabaseError:
        return False


def _follow_a_move() -> None:
    """MLflow stores artifacts' locations as absolute URIs, and has no call that changes them."""
    root = artifact_root()
    with contextlib.closing(sqlite3.connect(database(), timeout=60)) as connection, connection:
        roots = connection.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall()
        for (old,) in roots:
            if old != root and old.endswith("/mlflow/artifacts"):
                for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"new": root, "old": old},
                    )
