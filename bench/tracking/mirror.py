"""One result in MLflow: a run, and a child run for each fold. Logging the same thing twice adds nothing."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag, ViewType

from bench.errors import BenchError
from bench.results.command import command_for
from bench.results.document import merge, parse_result, serialise
from bench.results.rows import Row, finished_at, rows_of, split_of
from bench.results.schema import Fold, Result, Spec
from bench.runner.locks import running_folds
from bench.tracking import contents
from bench.tracking.client import connect, search_all
from bench.tracking.contents import Value
from bench.tracking.experiments import DESCRIPTION_TAG, SPLIT_TAG, experiments_of, runs_page
from bench.workspace import Workspace

ID_TAG, FOLD_TAG, LOGGED_TAG = "bench.id", "bench.fold", "bench.logged"
PARENT = "all"
_TRIALS = "trials.json"
_TABLES_TAG = {"mlflow.loggedArtifacts": json.dumps([{"path": _TRIALS, "type": "table"}])}
Draw = Callable[[Result], dict[str, str]]
"""Returns a complete result's figures, by file name."""


def stored_result(client: MlflowClient, parent: Run) -> Result | None:
    """Returns the verified result that is attached to a parent run, or None if it has none yet."""
    if "result.json" not in {item.path for item in client.list_artifacts(parent.info.run_id)}:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(client.download_artifacts(parent.info.run_id, "result.json", folder))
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
            self._experiment, self._folds_experiment = experiments_of(self.client, workspace, spec)
            self._refresh()
            self._earlier = self._retire_earlier_layout()

    def start(self, fold: int) -> None:
        """Marks a fold's run and its parent as running."""
        for key in (PARENT, str(fold)):
            self.client.update_run(self._run(key).info.run_id, "RUNNING")

    def log_values(self, fold: int, values: Iterable[Value]) -> None:
        """Adds metrics to a fold's run."""
        self._log(self._run(str(fold)), values)

    def log_fold(self, fold: Fold) -> None:
        """Logs all of a finished fold and ends its run, unless that was done before."""
        ended = fold.provenance.finished.timestamp()
        run = self._run(str(fold.fold), started=ended - fold.seconds)
        if LOGGED_TAG in run.data.tags:
            return
        values = [*contents.curve_values(fold.curves, None), *contents.summary_values(fold.metrics, fold.seconds)]
        values += contents.tuning_values(fold.trials, self.spec)
        values += [value for trial in fold.trials for value in contents.curve_values(trial.curves, trial.number)]
        tags = {f"bench.{name}": value for name, value in fold.provenance.model_dump(mode="json").items()}
        if fold.trials:
            self.client.log_text(run.info.run_id, contents.trials_table([fold], self.spec), _TRIALS)
            tags |= _TABLES_TAG
        self._log(run, values, fold.params, tags | {LOGGED_TAG: "yes"})
        self._end(run, "FINISHED", ended)

    def log_result(self, result: Result, draw: Draw, *, has_just_stopped: bool = False) -> None:
        """Brings MLflow up to the result, and ends what an earlier command left running.

        `has_just_stopped` says that a command ran all the folds that it was asked for, so that none was killed.
        """
        self._refresh()
        result = merge(self._earlier, result)
        ended, seconds = finished_at(result).timestamp(), sum(fold.seconds for fold in result.folds)
        parent = self._run(PARENT, started=ended - seconds)
        known = self._stored(parent)  # other machines may have logged other folds
        merged = merge(known, result)
        for fold in merged.folds:
            self.log_fold(fold)
        state = f"{len(merged.folds)} of {len(self.spec.data.folds)} folds"
        if merged is not known:
            self.client.log_text(parent.info.run_id, serialise(merged), "result.json")
        if parent.data.tags.get(LOGGED_TAG) != state:
            if not merged.missing:  # a part's metrics would stand in the table beside those of whole runs
                self._log_complete(parent, merged, draw)
            self.client.set_tag(parent.info.run_id, LOGGED_TAG, state)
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
                self._end(run, status, finished_at(result).timestamp())

    def _end(self, run: Run, status: str, ended: float) -> None:
        self.client.set_terminated(run.info.run_id, status, max(round(1000 * ended), run.info.start_time))

    def _stored(self, parent: Run) -> Result | None:
        try:
            return stored_result(self.client, parent)
        except BenchError:  # a writer was killed midway
            return None

    def _log_complete(self, parent: Run, result: Result, draw: Draw) -> None:
        (row,), files, tags = rows_of([result]), draw(result), {}
        if any(fold.trials for fold in result.folds):
            files, tags = files | {_TRIALS: contents.trials_table(result.folds, self.spec)}, dict(_TABLES_TAG)
        for name, text in files.items():
            self.client.log_text(parent.info.run_id, text, name)
        if parent.data.tags.get(DESCRIPTION_TAG) == self._description(None):  # or else someone has written their own
            tags[DESCRIPTION_TAG] = self._description(row)
        if commit := result.folds[0].provenance.commit:
            tags["mlflow.source.git.commit"] = commit
        values = contents.summary_values(result.metrics, sum(fold.seconds for fold in result.folds))
        self._log(parent, [*values, *contents.interval_values(row)], tags=tags)

    def _description(self, row: Row | None) -> str:
        link = runs_page(self._folds_experiment, searchFilter=f"tags.`{ID_TAG}` = '{self.spec.id}'")
        return contents.description(self.spec, row, link)

    def _log(
        self, run: Run, values: Iterable[Value], params: Mapping[str, object] = {}, tags: Mapping[str, object] = {}
    ) -> None:
        # MLflow drops a value that it already has only if the timestamp is the same too.
        metrics = [Metric(_key(name), float(value), run.info.start_time + step, step) for name, step, value in values]
        new = [Param(_key(name), _text(value)) for name, value in params.items() if _key(name) not in run.data.params]
        self.client.log_batch(run.info.run_id, metrics, new, [RunTag(name, _text(tag)) for name, tag in tags.items()])

    def _refresh(self, key: str | None = None) -> None:
        """Reads all of this result's runs again, or only one."""
        condition = f"tags.`{ID_TAG}` = '{self.spec.id}'" + (f" AND tags.`{FOLD_TAG}` = '{key}'" if key else "")
        found = search_all(self.client, [self._experiment, self._folds_experiment], condition, ViewType.ALL)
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

    def _run(self, key: str, started: float | None = None) -> Run:
        """Returns the run of a fold's number or of PARENT. If MLflow has none, it is created as begun at `started`."""
        if key not in self._runs:
            parent = None if key == PARENT else self._run(PARENT)
            with self.workspace.lock("mlflow"):
                self._refresh(key)
                if key not in self._runs:
                    self._runs[key] = self._create(key, parent, None if started is None else round(1000 * started))
        return self._runs[key]

    def _create(self, key: str, parent: Run | None, started: int | None) -> Run:
        spec, name = self.spec, contents.run_name(self.spec)
        tags = {ID_TAG: spec.id, FOLD_TAG: key, SPLIT_TAG: split_of(spec)}
        tags |= {"mlflow.source.type": "LOCAL", "mlflow.source.name": "bench import" if spec.imported else "bench run"}
        if parent:
            tags |= {"mlflow.parentRunId": parent.info.run_id} | self._inherited.get(key, {})
            return self.client.create_run(self._folds_experiment, started, tags, f"fold {key} of {name}"[:250])
        tags |= {"bench.command": command_for(spec), DESCRIPTION_TAG: self._description(None)}
        run = self.client.create_run(self._experiment, started, tags | self._inherited.get(key, {}), name)
        self._log(run, [], contents.run_params(spec))
        dataset = Dataset(
            spec.data.name, spec.data.digest, "code", "{}", profile=json.dumps({"num_rows": spec.data.images})
        )
        self.client.log_inputs(run.info.run_id, [DatasetInput(dataset)])
        self._is_new = True
        return run


def _runs_of(client: MlflowClient, result_id: str) -> list[Run]:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return list(search_all(client, experiments, f"tags.`{ID_TAG}` = '{result_id}'"))


def _delete(client: MlflowClient, run: Run) -> None:
    """Moves a run to MLflow's bin. It gives up its id, so that a later run of that id is a new one."""
    client.set_tag(run.info.run_id, ID_TAG, f"removed {run.data.tags[ID_TAG]}")
    client.delete_run(run.info.run_id)


def _key(name: str) -> str:
    return re.sub(r"[^\w\-./ ]", "_", name)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
