"""One run in MLflow: a parent, with a child for each fold. Logging the same thing twice adds nothing."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException

from bench.data.cards import card_named
from bench.errors import BenchError
from bench.report.phrases import data_note
from bench.results.command import command_for
from bench.results.document import merge, parse_result, serialise
from bench.results.schema import Curves, Fold, Result, Spec, Trial
from bench.runner.locks import running_folds
from bench.tracking.client import connect, search_all
from bench.tracking.database import artifact_root
from bench.workspace import Workspace

ID_TAG, FOLD_TAG, LOGGED_TAG = "bench.id", "bench.fold", "bench.logged"
_EXPERIMENT_TAG = "bench.dataset_and_protocol"
PARENT = "all"
_PARENT_PARAMS = {"method", "aug", "protocol", "budget", "seed", "split_seed", "trials", "metric", "train_share"}
Value = tuple[str, int, float]
"""A metric's name, step and value."""


def curve_values(curves: Curves, trial: int | None) -> Iterator[Value]:
    """Yields the points of a trial's training curves as metrics, or those of the final fit if `trial` is None."""
    prefix = "fit" if trial is None else f"trial_{trial}"
    return ((f"{prefix}/{name}", epoch, value) for name, curve in curves.items() for epoch, value in curve.items())


def trial_values(trial: Trial) -> Iterator[Value]:
    """Yields a trial's score and numeric parameters as metrics, with its number as the step."""
    for name, value in {**trial.params, f"{trial.state}_score": trial.value}.items():
        if isinstance(value, int | float):
            yield f"trials/{name}", trial.number, value


def stored_result(client: MlflowClient, parent: Run) -> Result | None:
    """Returns the verified result that is attached to a parent run, or None if it has none yet."""
    if "result.json" not in {item.path for item in client.list_artifacts(parent.info.run_id)}:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(client.download_artifacts(parent.info.run_id, "result.json", folder))
        return parse_result(path.read_bytes(), f"MLflow run {parent.info.run_id}")


def delete_runs(workspace: Workspace, ids: list[str]) -> None:
    """Deletes the runs of these results. MLflow keeps them in its bin, so they give up their ids to any later runs."""
    client = connect(workspace)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    for result_id in ids:
        for run in list(search_all(client, experiments, f"tags.`{ID_TAG}` = '{result_id}'")):
            client.set_tag(run.info.run_id, ID_TAG, f"removed {result_id}")
            client.delete_run(run.info.run_id)


class Mirror:
    """The MLflow runs of one spec, which are created when they are first needed."""

    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        self.workspace, self.client, self.spec = workspace, connect(workspace), spec
        self._runs: dict[str, Run] = {}
        with self.workspace.lock("mlflow"):
            self.experiment = self._experiment()

    def start(self, fold: int) -> None:
        """Marks a fold's run and its parent as running."""
        for key in (PARENT, str(fold)):
            self.client.update_run(self._run(key).info.run_id, "RUNNING")

    def log_values(self, fold: int, values: Iterable[Value]) -> None:
        """Adds metrics to a fold's run."""
        self._log(self._run(str(fold)), values)

    def log_fold(self, fold: Fold) -> None:
        """Logs all of a finished fold and ends its run, unless that was done before."""
        run = self._run(str(fold.fold))
        if LOGGED_TAG not in run.data.tags:
            values = [*curve_values(fold.curves, None), *_summary(fold.metrics, fold.seconds)]
            for trial in fold.trials:
                values += [*trial_values(trial), *curve_values(trial.curves, trial.number)]
            unset = {name: value for name, value in fold.params.items() if _key(name) not in run.data.params}
            self._log(run, values, unset, fold.provenance.model_dump(mode="json"))
            if fold.trials:
                trials = [trial.model_dump(exclude={"curves"}) for trial in fold.trials]
                self.client.log_text(run.info.run_id, json.dumps(trials, indent=1), "trials.json")
            self.client.set_tag(run.info.run_id, LOGGED_TAG, "yes")
            self.client.set_terminated(run.info.run_id)

    def log_result(self, result: Result, draw: Callable[[Result], str], *, interrupted: bool = False) -> None:
        """Brings MLflow up to the result, and ends what an earlier command left running."""
        self._refresh()
        parent = self._run(PARENT)
        try:
            known = stored_result(self.client, parent)  # other machines may have logged other folds
        except BenchError:  # a writer was killed midway
            known = None
        merged = merge(known, result)
        for fold in merged.folds:
            self.log_fold(fold)
        state = f"{len(merged.folds)} of {len(self.spec.data.folds)} folds"
        if merged is not known:
            self.client.log_text(parent.info.run_id, serialise(merged), "result.json")
        if parent.data.tags.get(LOGGED_TAG) != state:
            self._log_parent(parent, merged, draw)
        self.client.set_tag(parent.info.run_id, LOGGED_TAG, state)
        self.end_runs("KILLED" if interrupted and merged.missing else "FINISHED")

    def end_runs(self, parent_status: str) -> None:
        """Ends every run that no command in this workspace is still working on."""
        self._refresh()
        live = self._runs.keys() & set(map(str, running_folds(self.workspace, self.spec.id)))
        for key, run in self._runs.items():
            if key == PARENT:
                status, is_live = parent_status, bool(live)
            else:
                status, is_live = "FINISHED" if LOGGED_TAG in run.data.tags else "KILLED", key in live
            if run.info.status != status and not is_live:
                self.client.set_terminated(run.info.run_id, status)

    def _log_parent(self, parent: Run, result: Result, draw: Callable[[Result], str]) -> None:
        params = self.spec.model_dump(include=_PARENT_PARAMS)
        params |= {f"space.{name}": value for name, value in self.spec.space.items()}
        if result.missing:  # its metrics would stand in the table beside those of whole runs
            self._log(parent, [], params)
            return
        self._log(parent, _summary(result.metrics, sum(fold.seconds for fold in result.folds)), params)
        self.client.log_text(parent.info.run_id, draw(result), "figures.svg")

    def _log(
        self, run: Run, values: Iterable[Value], params: Mapping[str, object] = {}, tags: Mapping[str, object] = {}
    ) -> None:
        # MLflow drops a value that it already has only if the timestamp is the same too.
        metrics = [Metric(_key(name), float(value), run.info.start_time + step, step) for name, step, value in values]
        run_params = [Param(_key(name), _text(value)) for name, value in params.items()]
        run_tags = [RunTag(f"bench.{name}", _text(value)) for name, value in tags.items()]
        self.client.log_batch(run.info.run_id, metrics, run_params, run_tags)

    def _refresh(self, key: str | None = None) -> None:
        """Reads all of this result's runs again, or only one."""
        condition = f"tags.`{ID_TAG}` = '{self.spec.id}'" + (f" AND tags.`{FOLD_TAG}` = '{key}'" if key else "")
        found = search_all(self.client, [self.experiment], condition, ViewType.ALL)
        runs = {run.data.tags[FOLD_TAG]: run for run in reversed(list(found))}
        self._runs = self._runs | runs if key else runs
        for run in runs.values():
            if run.info.lifecycle_stage == "deleted":  # it is wanted again, and a new one would be its twin
                self.client.restore_run(run.info.run_id)

    def _run(self, key: str) -> Run:
        """Returns the run of a fold's number or of PARENT, and creates it if MLflow has none."""
        if key not in self._runs:
            tags = {ID_TAG: self.spec.id, FOLD_TAG: key}
            if key == PARENT:
                name, tags["bench.command"] = f"{self.spec.name} {self.spec.budget}", command_for(self.spec)
                tags["mlflow.note.content"] = data_note(self.spec.data)
            else:
                name, tags["mlflow.parentRunId"] = f"fold {key}", self._run(PARENT).info.run_id
            with self.workspace.lock("mlflow"):
                self._refresh(key)
                if key not in self._runs:
                    self._runs[key] = self.client.create_run(self.experiment, tags=tags, run_name=name)
        return self._runs[key]

    def _experiment(self) -> str:
        """Returns the id of the experiment for this dataset and protocol, which is created or restored if need be."""
        name = self._experiment_name()
        if self.client.get_experiment_by_name(name) is None:
            tags = {"mlflow.experimentKind": "custom_model_development", _EXPERIMENT_TAG: self._experiment_key()}
            location = None if self.workspace.tracking_server else artifact_root(self.workspace)
            try:
                self.client.create_experiment(name, location, tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another machine was first
                    raise
        experiment = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":  # its name cannot be used again
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _experiment_key(self) -> str:
        return f"{self.spec.data.key} {self.spec.protocol}"

    def _experiment_name(self) -> str:
        """Returns the name of this dataset's and protocol's experiment, whatever the dataset was called at first."""
        data, key = self.spec.data, self._experiment_key()
        tagged = self.client.search_experiments(ViewType.ALL, filter_string=f"tags.`{_EXPERIMENT_TAG}` = '{key}'")
        if tagged:
            return str(tagged[-1].name)
        if data.name == data.key or self.client.get_experiment_by_name(key):
            return key
        name = f"{data.name} {self.spec.protocol}"
        is_taken = card_named(data.name) or self.client.get_experiment_by_name(name)
        return f"{data.name}-{data.digest[:8]} {self.spec.protocol}" if is_taken else name


def _summary(metrics: Mapping[str, float | None], seconds: float) -> list[Value]:
    return [(name, 0, value) for name, value in {**metrics, "seconds": seconds}.items() if value is not None]


def _key(name: str) -> str:
    return re.sub(r"[^\w\-./ ]", "_", name)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
