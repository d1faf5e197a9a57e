"""Complete results that are new to the workspace's own database, each written in one transaction.

MLflow's client takes several transactions for every fold, which makes it many times slower. The rows written here are
those that it would write: a test compares the two, and pyproject.toml bounds MLflow's version.
"""

import math
import sqlite3
import sys
import uuid
from collections.abc import Iterable, Sequence

from mlflow.utils.validation import _validate_batch_log_data

from bench.results.document import serialise
from bench.results.schema import Result, Spec
from bench.tracking.client import connect
from bench.tracking.database import RESULT_FILE, run_folder, transaction
from bench.tracking.experiments import experiments_of
from bench.tracking.layout import (
    ID_TAG,
    LOGGED_TAG,
    Draw,
    Entry,
    Heading,
    Layout,
    Period,
    period_of_fold,
    period_of_result,
    progress_of,
)
from bench.workspace import Workspace

_NEW_RUN = """
INSERT INTO runs (run_uuid, experiment_id, name, artifact_uri, start_time, end_time, status, lifecycle_stage, user_id,
                  source_type, source_name, source_version, entry_point_name)
VALUES (?, ?, ?, ?, ?, ?, 'FINISHED', 'active', 'unknown', 'UNKNOWN', '', '', '')
"""
_NEW_DATASET = """
INSERT OR IGNORE INTO datasets (dataset_uuid, experiment_id, name, digest, dataset_source_type, dataset_source,
                                dataset_profile)
VALUES (?, ?, ?, ?, ?, ?, ?)
"""
_NEW_INPUT = """
INSERT INTO inputs (input_uuid, destination_id, destination_type, source_id, source_type)
SELECT ?, ?, 'RUN', dataset_uuid, 'DATASET' FROM datasets WHERE experiment_id = ? AND name = ? AND digest = ?
"""
_METRIC_COLUMNS = ("run_uuid", "key", "step", "timestamp", "value", "is_nan")


class BulkWriter:
    """Writes results to the workspace's own database."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._client = workspace, connect(workspace)
        self._experiments: dict[tuple[str, str], tuple[str, str]] = {}

    def write_if_new(self, result: Result, draw: Draw) -> bool:
        """Logs a complete result, unless the database has any run of it. Returns whether it did."""
        with self._workspace.lock("mlflow"), transaction(self._workspace) as connection:
            if connection.execute("SELECT 1 FROM tags WHERE key = ? AND value = ?", (ID_TAG, result.id)).fetchone():
                return False
            layout = self._layout(result.spec)
            document = Entry(tags={LOGGED_TAG: progress_of(result)}, files={RESULT_FILE: serialise(result)})
            entries = [layout.first_entry(), layout.final_entry(result, draw), document]
            parent = self._write_run(connection, layout.parent_heading(), period_of_result(result), entries)
            _write_inputs(connection, layout, parent)
            for fold in result.folds:
                heading = layout.fold_heading(str(fold.fold), parent)
                self._write_run(connection, heading, period_of_fold(fold), [layout.fold_entry(fold)])
        return True

    def _layout(self, spec: Spec) -> Layout:
        key = spec.data.key, spec.protocol
        if key not in self._experiments:
            self._experiments[key] = experiments_of(self._client, self._workspace, spec)
        return Layout(spec, *self._experiments[key])

    def _write_run(self, connection: sqlite3.Connection, heading: Heading, period: Period, entries: list[Entry]) -> str:
        """Writes a finished run with its files, and returns its id."""
        run_id = uuid.uuid4().hex
        folder = run_folder(self._workspace, run_id)
        connection.execute(_NEW_RUN, (run_id, heading.experiment, heading.name, folder.as_uri(), *period))
        for entry in (Entry(tags=heading.tags | {"mlflow.runName": heading.name}), *entries):
            metrics, params, tags = _validate_batch_log_data(*entry.batch(period.started))  # it shortens long texts
            for table, pairs in (("params", params), ("tags", tags)):
                rows = [(run_id, one.key, one.value) for one in pairs]
                _insert(connection, table, ("run_uuid", "key", "value"), rows)
            points = sorted((run_id, one.key, one.step, one.timestamp, *_stored(one.value)) for one in metrics)
            _insert(connection, "metrics", _METRIC_COLUMNS, points)
            _insert(connection, "latest_metrics", _METRIC_COLUMNS, {point[1]: point for point in points}.values())
            for name, text in entry.files.items():
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, "utf-8")
        return run_id


def _write_inputs(connection: sqlite3.Connection, layout: Layout, run_id: str) -> None:
    for one in layout.inputs():
        data = one.dataset
        key = layout.experiment, data.name, data.digest
        connection.execute(_NEW_DATASET, (uuid.uuid4().hex, *key, data.source_type, data.source, data.profile))
        connection.execute(_NEW_INPUT, (uuid.uuid4().hex, run_id, *key))


def _insert(connection: sqlite3.Connection, table: str, columns: Sequence[str], rows: Iterable[tuple]) -> None:
    places = ", ".join("?" * len(columns))
    connection.executemany(f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({places})", rows)


def _stored(value: float) -> tuple[float, bool]:
    """Returns a metric's `value` and `is_nan`. MLflow stores neither NaN nor infinity as it is."""
    if math.isnan(value):
        return 0.0, True
    return max(-sys.float_info.max, min(value, sys.float_info.max)), False
