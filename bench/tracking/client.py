"""A connection to MLflow, with the workspace's database made, and mended after a move.

It uses a private function of MLflow's and two of its tables, so pyproject.toml bounds MLflow's version.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.store.db.utils import _initialize_tables
from sqlalchemy import NullPool, create_engine

from bench.files import write_atomically
from bench.tracking.database import artifact_root, database, is_mlflow_database, sqlite_uri, transaction
from bench.workspace import Workspace


def connect(workspace: Workspace) -> MlflowClient:
    """Returns a client of the workspace's tracking server, or of its own database, which is created if need be."""
    if workspace.tracking_server:
        return MlflowClient(workspace.tracking_server)
    with workspace.lock("mlflow"):
        if not database(workspace).exists():
            write_atomically(database(workspace), _empty_database(workspace))
        client = MlflowClient(sqlite_uri(database(workspace)))
        _follow_a_move(workspace)
    return client


def search_all(
    client: MlflowClient, experiments: list[str], condition: str, view: int = ViewType.ACTIVE_ONLY
) -> Iterator[Run]:
    """Yields every run that meets the condition, oldest first, through all of MLflow's pages."""
    token = None
    while True:
        page = client.search_runs(experiments, condition, view, order_by=["start_time ASC"], page_token=token)
        yield from page
        if not (token := page.token):
            return


def _empty_database(workspace: Workspace) -> bytes:
    """Returns the bytes of a new MLflow database.

    It is built aside, since a database whose creator is killed midway never opens, and cached, since it takes seconds.
    """
    name = f"mlflow/empty-{mlflow.__version__}.db"
    if not is_mlflow_database(workspace.cache.path(name), thoroughly=True):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "empty.db"
            _initialize_tables(create_engine(sqlite_uri(path), poolclass=NullPool))
            write_atomically(workspace.cache.path(name, to_write=True), path.read_bytes())
    return workspace.cache.path(name).read_bytes()


def _follow_a_move(workspace: Workspace) -> None:
    """Points the artifacts' absolute URIs at the workspace's present folder. MLflow has no call that does so."""
    root = artifact_root(workspace)
    with transaction(workspace) as connection:
        roots = connection.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall()
        for (old,) in roots:
            if old != root and old.endswith("/mlflow/artifacts"):
                for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"new": root, "old": old},
                    )
