"""Where runs are tracked: the workspace's SQLite file, or the server in MLFLOW_TRACKING_URI."""

import os
from pathlib import Path
from urllib.parse import quote

from bench.files import workspace_folder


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
