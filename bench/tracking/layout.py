"""How a result is laid out in MLflow: a parent run, and a child run for each fold. Nothing here writes anything."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from bench.results.command import command_for
from bench.results.rows import Row, finished_at, rows_of, split_of
from bench.results.schema import Fold, Result, Spec
from bench.tracking import contents
from bench.tracking.contents import Value
from bench.tracking.experiments import DESCRIPTION_TAG, SPLIT_TAG, runs_page

ID_TAG, FOLD_TAG, LOGGED_TAG = "bench.id", "bench.fold", "bench.logged"
PARENT = "all"
"""The parent's value of FOLD_TAG. A child's is its fold's number."""
_TRIALS = "trials.json"
_TABLES_TAG = {"mlflow.loggedArtifacts": json.dumps([{"path": _TRIALS, "type": "table"}])}
Draw = Callable[[Result], dict[str, str]]
"""Returns a complete result's figures, by file name."""


@dataclass(frozen=True)
class Entry:
    """What is added to a run at one time."""

    values: Sequence[Value] = ()
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Contents by name."""

    def batch(self, started: int) -> tuple[list[Metric], list[Param], list[RunTag]]:
        """Returns all but the files in MLflow's types, for a run that started at this time."""
        # MLflow drops a value that it already has only if the timestamp is the same too.
        metrics = [Metric(_key(name), float(value), started + step, step) for name, step, value in self.values]
        params = [Param(_key(name), _text(value)) for name, value in self.params.items()]
        return metrics, params, [RunTag(name, _text(value)) for name, value in self.tags.items()]


class Heading(NamedTuple):
    """What a run is created with."""

    experiment: str
    name: str
    tags: dict[str, str]


class Period(NamedTuple):
    """When a run started and ended, in milliseconds since 1970."""

    started: int
    ended: int


def period_of_fold(fold: Fold) -> Period:
    """Returns the period of a fold's run."""
    return _period(fold.provenance.finished, fold.seconds)


def period_of_result(result: Result) -> Period:
    """Returns the period of a parent run. It lasts as long as its folds together, and ends with the last."""
    return _period(finished_at(result), _seconds(result))


def progress_of(result: Result) -> str:
    """Returns the value of LOGGED_TAG for a parent that holds all of this result."""
    return f"{len(result.folds)} of {len(result.spec.data.folds)} folds"


@dataclass(frozen=True)
class Layout:
    """The runs of one spec, in the experiments with these ids."""

    spec: Spec
    experiment: str
    folds_experiment: str

    def parent_heading(self) -> Heading:
        """Returns what the parent is created with."""
        tags = self._tags(PARENT) | {"bench.command": command_for(self.spec), DESCRIPTION_TAG: self.description(None)}
        return Heading(self.experiment, contents.run_name(self.spec), tags)

    def fold_heading(self, fold: str, parent_id: str) -> Heading:
        """Returns what the run of the fold with this number is created with."""
        name = f"fold {fold} of {contents.run_name(self.spec)}"[:250]
        return Heading(self.folds_experiment, name, self._tags(fold) | {"mlflow.parentRunId": parent_id})

    def first_entry(self) -> Entry:
        """Returns what the parent holds before any fold is run."""
        return Entry(params=contents.run_params(self.spec))

    def inputs(self) -> list[DatasetInput]:
        """Returns the parent's dataset."""
        data = self.spec.data
        return [
            DatasetInput(Dataset(data.name, data.digest, "code", "{}", profile=json.dumps({"num_rows": data.images})))
        ]

    def fold_entry(self, fold: Fold) -> Entry:
        """Returns all that the run of a finished fold holds."""
        values = [*contents.curve_values(fold.curves, None), *contents.summary_values(fold.metrics, fold.seconds)]
        values += contents.tuning_values(fold.trials, self.spec)
        values += [value for trial in fold.trials for value in contents.curve_values(trial.curves, trial.number)]
        tags = {f"bench.{name}": value for name, value in fold.provenance.model_dump(mode="json").items()}
        files = {}
        if fold.trials:
            files[_TRIALS] = contents.trials_table([fold], self.spec)
            tags |= _TABLES_TAG
        return Entry(values, fold.params, tags | {LOGGED_TAG: "yes"}, files)

    def final_entry(self, result: Result, draw: Draw, *, with_description: bool = True) -> Entry:
        """Returns what the parent gains once the result is complete."""
        (row,), files = rows_of([result]), dict(draw(result))
        tags: dict[str, str] = {}
        if any(fold.trials for fold in result.folds):
            files[_TRIALS] = contents.trials_table(result.folds, self.spec)
            tags |= _TABLES_TAG
        if with_description:
            tags[DESCRIPTION_TAG] = self.description(row)
        if commit := result.folds[0].provenance.commit:
            tags["mlflow.source.git.commit"] = commit
        values = [*contents.summary_values(result.metrics, _seconds(result)), *contents.interval_values(row)]
        return Entry(values, tags=tags, files=files)

    def description(self, row: Row | None) -> str:
        """Returns the parent's description. `row` is the run alone, once it is complete."""
        link = runs_page(self.folds_experiment, searchFilter=f"tags.`{ID_TAG}` = '{self.spec.id}'")
        return contents.description(self.spec, row, link)

    def _tags(self, key: str) -> dict[str, str]:
        source = "bench import" if self.spec.imported else "bench run"
        tags = {ID_TAG: self.spec.id, FOLD_TAG: key, SPLIT_TAG: split_of(self.spec)}
        return tags | {"mlflow.source.type": "LOCAL", "mlflow.source.name": source}


def _period(finished: datetime, seconds: float) -> Period:
    return Period(round(1000 * (finished.timestamp() - seconds)), round(1000 * finished.timestamp()))


def _seconds(result: Result) -> float:
    return sum(fold.seconds for fold in result.folds)


def _key(name: str) -> str:
    return re.sub(r"[^\w\-./ ]", "_", name)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
