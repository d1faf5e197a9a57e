"""One result in MLflow, logged through its client as it grows. Logging the same thing twice adds nothing."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from bench.errors import BenchError
from bench.results.document import merge, parse_result, serialise
from bench.results.schema import Fold, Result, Spec
from bench.runner.locks import running_folds
from bench.tracking.client import connect, search_all
from bench.tracking.contents import Value
from bench.tracking.database import RESULT_FILE
from bench.tracking.experiments import DESCRIPTION_TAG, SPLIT_TAG, experiments_of
from bench.tracking.layout import (
    FOLD_TAG,
    ID_TAG,
    LOGGED_TAG,
    PARENT,
    Draw,
    Entry,
    Layout,
    period_of_fold,
    period_of_result,
    progress_of,
)
from bench.workspace import Workspace


def stored_result(client: MlflowClient, parent: Run) -> Result | None:
    """Returns the verified result that is attached to a parent run, or None if it has none yet."""
    if RESULT_FILE not in {item.path for item in client.list_artifacts(parent.info.run_id)}:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(client.download_artifacts(parent.info.run_id, RESULT_FILE, folder))
        return parse_result(path.read_bytes(), f"MLflow run {parent.info.run_id}")


def delete_runs(workspace: Workspace, ids: list[str]) -> None:
    """Deletes the runs of these results."""
    client = connect(workspace)
    for result_id in ids:
        for run in _runs_of(client, result_id):
            _delete(client, run)


def end_abandoned_runs(workspace: Workspace, result_id: str) -> None:
    """Marks as killed what a command left running when it died in its first fold."""
    client = connect(workspace)
    for run in _runs_of(client, result_id):
        if run.info.status == "RUNNING":
            client.set_terminated(run.info.run_id, "KILLED")


class Mirror:
    """The MLflow runs of one spec, which are created when they are first needed."""

    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        self.workspace, self.client, self.spec = workspace, connect(workspace), spec
        self._runs: dict[str, Run] = {}
        self._is_new = False
        """Whether this object created the parent, and not a command that was running folds."""
        self._inherited: dict[str, dict[str, str]] = {}
        with self.workspace.lock("mlflow"):
            self._layout = Layout(spec, *experiments_of(self.client, workspace, spec))
            self._refresh()
            self._earlier = self._retire_earlier_layout()

    def start(self, fold: int) -> None:
        """Marks a fold's run and its parent as running."""
        for key in (PARENT, str(fold)):
            self.client.update_run(self._run(key).info.run_id, "RUNNING")

    def log_values(self, fold: int, values: Sequence[Value]) -> None:
        """Adds metrics to a fold's run."""
        self._log(self._run(str(fold)), Entry(values))

    def log_fold(self, fold: Fold) -> None:
        """Logs all of a finished fold and ends its run, unless that was done before."""
        started, ended = period_of_fold(fold)
        run = self._run(str(fold.fold), started)
        if LOGGED_TAG not in run.data.tags:
            self._log(run, self._layout.fold_entry(fold))
            self._end(run, "FINISHED", ended)

    def log_result(self, result: Result, draw: Draw, *, has_just_stopped: bool = False) -> None:
        """Brings MLflow up to the result, and ends what an earlier command left running.

        `has_just_stopped` says that a command ran all the folds that it was asked for, so that none was killed.
        """
        self._refresh()
        result = merge(self._earlier, result)
        parent = self._run(PARENT, period_of_result(result).started)
        known = self._stored(parent)  # other machines may have logged other folds
        merged = merge(known, result)
        for fold in merged.folds:
            self.log_fold(fold)
        if merged is not known:
            self.client.log_text(parent.info.run_id, serialise(merged), RESULT_FILE)
        if parent.data.tags.get(LOGGED_TAG) != progress_of(merged):
            if not merged.missing:  # a part's metrics would stand in the table beside those of whole runs
                is_ours = parent.data.tags.get(DESCRIPTION_TAG) == self._layout.description(None)
                self._log(parent, self._layout.final_entry(merged, draw, with_description=is_ours))
            self.client.set_tag(parent.info.run_id, LOGGED_TAG, progress_of(merged))
        self._end_runs(merged, has_just_stopped=has_just_stopped)

    def _end_runs(self, result: Result, *, has_just_stopped: bool) -> None:
        """Ends every run that no command in this workspace is still working on. A part's parent is left scheduled."""
        self._refresh()
        live = self._runs.keys() & set(map(str, running_folds(self.workspace, self.spec.id)))
        for key, run in self._runs.items():
            status = "FINISHED" if LOGGED_TAG in run.data.tags else "KILLED"
            if key == PARENT and result.missing:
                was_begun = run.info.status == "KILLED" or (run.info.status == "RUNNING" and not self._is_new)
                status = "KILLED" if was_begun and not has_just_stopped else "SCHEDULED"
            if run.info.status != status and not (live if key == PARENT else key in live):
                self._end(run, status, period_of_result(result).ended)

    def _end(self, run: Run, status: str, ended: int) -> None:
        self.client.set_terminated(run.info.run_id, status, max(ended, run.info.start_time))

    def _stored(self, parent: Run) -> Result | None:
        try:
            return stored_result(self.client, parent)
        except BenchError:  # a writer was killed midway
            return None

    def _log(self, run: Run, entry: Entry) -> None:
        for name, text in entry.files.items():
            self.client.log_text(run.info.run_id, text, name)
        metrics, params, tags = entry.batch(run.info.start_time)
        new_params = [param for param in params if param.key not in run.data.params]
        self.client.log_batch(run.info.run_id, metrics, new_params, tags)

    def _refresh(self, key: str | None = None) -> None:
        """Reads all of this result's runs again, or only one."""
        condition = f"tags.`{ID_TAG}` = '{self.spec.id}'" + (f" AND tags.`{FOLD_TAG}` = '{key}'" if key else "")
        found = search_all(
            self.client, [self._layout.experiment, self._layout.folds_experiment], condition, ViewType.ALL
        )
        runs = {run.data.tags[FOLD_TAG]: run for run in reversed(list(found))}
        self._runs = self._runs | runs if key else runs
        for run in runs.values():
            if run.info.lifecycle_stage == "deleted":  # it is wanted again, and a new one would be its twin
                self.client.restore_run(run.info.run_id)

    def _retire_earlier_layout(self) -> Result | None:
        """Deletes the runs that version 0.2 made, since a run's experiment and start cannot change.

        It returns the result that they held. The tags and descriptions that people gave them pass to the new runs.
        """
        earlier = {key: run for key, run in self._runs.items() if SPLIT_TAG not in run.data.tags}
        result = self._stored(earlier[PARENT]) if PARENT in earlier else None
        for key, run in earlier.items():
            tags = run.data.tags.items()
            self._inherited[key] = {
                k: v for k, v in tags if k == DESCRIPTION_TAG or not k.startswith(("bench.", "mlflow."))
            }
            _delete(self.client, self._runs.pop(key))
        return result

    def _run(self, key: str, started: int | None = None) -> Run:
        """Returns the run of a fold's number or of PARENT. If MLflow has none, it is created as begun at `started`."""
        if key not in self._runs:
            parent = None if key == PARENT else self._run(PARENT)
            with self.workspace.lock("mlflow"):
                self._refresh(key)
                if key not in self._runs:
                    self._runs[key] = self._create(key, parent, started)
        return self._runs[key]

    def _create(self, key: str, parent: Run | None, started: int | None) -> Run:
        layout = self._layout
        heading = layout.fold_heading(key, parent.info.run_id) if parent else layout.parent_heading()
        run = self.client.create_run(
            heading.experiment, started, heading.tags | self._inherited.get(key, {}), heading.name
        )
        if not parent:
            self._log(run, layout.first_entry())
            self.client.log_inputs(run.info.run_id, layout.inputs())
            self._is_new = True
        return run


def _runs_of(client: MlflowClient, result_id: str) -> list[Run]:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return list(search_all(client, experiments, f"tags.`{ID_TAG}` = '{result_id}'"))


def _delete(client: MlflowClient, run: Run) -> None:
    """Moves a run to MLflow's bin. It gives up its id, so that a later run of that id is a new one."""
    client.set_tag(run.info.run_id, ID_TAG, f"removed {run.data.tags[ID_TAG]}")
    client.delete_run(run.info.run_id)
