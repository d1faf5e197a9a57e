"""Rows: the complete runs that differ only in their training seed, or in the version of the code."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from bench.data.protocols import EXTERNAL, Protocol, protocol_named
from bench.errors import BenchError, unknown
from bench.hashing import digest
from bench.results.command import own_options, settings_of
from bench.results.intervals import Sample
from bench.results.metrics import METRICS, Metric, Predictions, grades_of, metric_named, usual_metric
from bench.results.schema import DataSpec, Fold, Result, Spec

_OF_THE_CODE = {"engine_version", "method_version", "space", "trials", "metric", "trial_metric"}
_NOT_OF_THE_ROW = _OF_THE_CODE | {"seed", "skip_bad", "group_copies", "attempt"}
_UNTUNED = "untuned"


@dataclass(frozen=True, eq=False, repr=False)
class Row:
    """One line of a leaderboard: a configuration, with its complete runs."""

    id: str
    name: str
    runs: tuple[Result, ...]
    """The runs of the current version, one for each seed."""
    older: tuple[Result, ...]
    """The runs of other versions, and those that `--force` has since made again."""
    groups: int
    """How many groups its images were kept in. Of two groupings of one dataset, that with fewer is the better."""

    @property
    def spec(self) -> Spec:
        """The spec of its first run. The others differ in their seed."""
        return self.runs[0].spec

    @property
    def protocol(self) -> Protocol:
        """The protocol that its runs followed."""
        return protocol_named(self.spec.protocol)

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of their labels."""
        return self.runs[0].classes

    @property
    def folds(self) -> list[Fold]:
        """The folds of all its runs, one run after another."""
        return [fold for run in self.runs for fold in run.folds]

    @cached_property
    def split(self) -> str:
        """A digest of its protocol and data, which is equal for rows on identical folds."""
        return split_of(self.spec)

    @property
    def reading(self) -> tuple[int, int]:
        """A key that sorts the better reading of one dataset first: the better grouped, and then the later decoded."""
        return self.groups, -self.spec.data.decoding

    @cached_property
    def predictions(self) -> Predictions:
        """The test predictions of all its folds and seeds."""
        return Predictions.of(self.folds, len(self.classes))

    @cached_property
    def sample(self) -> Sample:
        """Each seed's test predictions, with their images, groups and folds."""
        grades, folds = grades_of(self.classes, self.spec.grades), self.runs[0].folds
        return Sample(
            seeds=[Predictions.of(run.folds, len(self.classes), grades) for run in self.runs],
            images=np.concatenate([fold.images for fold in folds]),
            groups=np.concatenate([fold.groups for fold in folds]),
            folds=np.concatenate([[at] * len(fold.images) for at, fold in enumerate(folds)]),
        )

    @property
    def thresholds(self) -> list[np.ndarray] | None:
        """For each seed, the threshold that applies to each prediction, if every fold chose one."""
        if any(fold.threshold is None or fold.probabilities is None for fold in self.folds):
            return None
        return [np.array([fold.threshold for fold in run.folds])[self.sample.folds] for run in self.runs]

    def __repr__(self) -> str:
        spec, metric = self.spec, ranking_metric([self])
        score = "undefined" if (value := self.metric(metric.name)) is None else f"{value:.3f}"
        return (
            f"<Row {self.name} on {spec.data.name}, {spec.protocol}, {len(self.runs)} seed(s), {metric.name} {score}>"
        )

    def metric(self, name: str) -> float | None:
        """Returns a metric's mean over the seeds, or None if a run has no value for it."""
        values = [run.metrics[name] for run in self.runs]
        return None if None in values else float(np.mean(np.array(values)))

    @cached_property
    def accuracy(self) -> float:
        """The accuracy over all test predictions, averaged over the seeds."""
        return self.metric("accuracy") or 0.0

    def fold_scores(self, name: str = "accuracy") -> np.ndarray:
        """Returns a metric's value in each fold, averaged over the seeds."""
        return np.array([[fold.metrics[name] for fold in run.folds] for run in self.runs], dtype=float).mean(axis=0)

    @property
    def train_images(self) -> float:
        """The mean number of training images in a fold."""
        return float(np.mean([fold.train_images for fold in self.folds]))

    @property
    def cost(self) -> tuple[float, str]:
        """The seconds that one run takes of one core or GPU, and which of those it ran on."""
        seconds, on_cpu = 0.0, []
        for fold in self.folds:
            made = fold.provenance
            on_cpu.append(made.device == "cpu" or not made.card_share)
            seconds += fold.seconds * (made.threads if on_cpu[-1] else made.card_share) / len(self.runs)
        if all(on_cpu):
            return seconds, "CPU"
        return seconds, "CPU and GPU" if any(on_cpu) else "GPU"


_USUAL: tuple[Callable[[Row], bool], ...] = (
    lambda row: row.spec.train_share == 1,
    lambda row: not row.spec.untuned,
    lambda row: row.spec.split_seed == 0,
    lambda row: not row.protocol.tests_unseen_classes,
    lambda row: row.spec.protocol != EXTERNAL,
)
"""Where a name fits several rows, it means the one that meets these conditions, taken in order."""
_SUFFIXES: tuple[Callable[[Row, list[Row]], str], ...] = (
    lambda row, namesakes: _UNTUNED if row.spec.untuned else "",
    lambda row, namesakes: row.spec.own_metric or "",
    lambda row, namesakes: row.spec.budget if len({one.spec.budget for one in namesakes}) > 1 else "",
    lambda row, namesakes: "@".join(_own_settings(row, namesakes)[:2]),
    lambda row, namesakes: row.id[:6],
)
"""What is added to a name, in order, for as long as rows on the same folds share it."""


def finished_at(result: Result) -> datetime:
    """Returns the time at which the run's last fold finished."""
    return max(fold.provenance.finished for fold in result.folds)


def groups_by_grouping(results: Iterable[Result]) -> dict[str, int]:
    """Returns how many groups each grouping has, by its digest. Format 1 shows only those up to the last tested."""
    counts: dict[str, int] = {}
    for result in results:
        data = result.spec.data
        if data.about or data.is_ungrouped:
            count = data.about.groups if data.about else data.images
        else:
            count = 1 + max(max(fold.groups) for fold in result.folds)
        counts[data.grouping] = max(count, counts.get(data.grouping, 0))
    return counts


def latest_data(results: Iterable[Result]) -> DataSpec:
    """Returns the dataset of these runs as the latest of them names and describes it."""
    return max(
        results, key=lambda run: (run.spec.protocol != EXTERNAL, bool(run.spec.data.about), _asked_at(run))
    ).spec.data


def dataset_names(results: Iterable[Result]) -> dict[str, str]:
    """Returns the name of each dataset, by its key. Datasets of one name are told apart by their digests."""
    by_key: dict[str, list[Result]] = {}
    for result in results:
        by_key.setdefault(result.spec.data.key, []).append(result)
    latest = [latest_data(runs) for runs in by_key.values()]
    uses = Counter(data.name for data in latest)
    return {
        data.key: f"{data.name}-{data.digest[:8]}" if uses[data.name] > 1 and data.name != data.key else data.name
        for data in latest
    }


def same_code(one: Spec, other: Spec) -> bool:
    """Tells whether two runs had the same versions of the engine and method, and the same tuning settings."""
    return one.model_dump(include=_OF_THE_CODE) == other.model_dump(include=_OF_THE_CODE)


def _recency(result: Result) -> tuple[object, ...]:
    """Returns a key that sorts the newest code last.

    Numbered versions decide first. A user's method has a digest instead, so the version asked for last wins.
    """
    version = result.spec.method_version
    numbers = tuple(map(int, version.split("."))) if re.fullmatch(r"\d{1,6}(\.\d{1,6})?", version) else ()
    return result.spec.engine_version, numbers, _asked_at(result), result.id


def _asked_at(result: Result) -> datetime:
    return max(filter(None, (finished_at(result), result.requested)))


def ranking_metric(rows: Sequence[Row], wanted: str | None = None) -> Metric:
    """Returns the wanted metric, or else the last that a run of these rows asked for, or else the usual one."""
    if wanted:
        return metric_named(wanted)
    if asking := [run for row in rows for run in row.runs if run.spec.own_metric]:
        return METRICS[str(max(asking, key=_asked_at).spec.own_metric)]
    widest = max(rows, key=lambda row: (row.spec.protocol != EXTERNAL, sum(len(f.labels) for f in row.runs[0].folds)))
    return usual_metric(widest.sample.seeds[0].labels)


def split_of(spec: Spec) -> str:
    """Returns a digest of a run's protocol and data, which is equal for runs on identical folds."""
    return digest(spec.protocol, spec.data.essence.model_dump(exclude={"name"}))


def row_id_of(spec: Spec) -> str:
    """Returns the id of the row that a run belongs to."""
    return digest(spec.essence.model_dump(exclude_defaults=True, exclude=_NOT_OF_THE_ROW))


def rows_of(results: Iterable[Result]) -> list[Row]:
    """Groups the complete results into rows, and returns them with the most accurate first.

    A row's name is `method+aug`, with as much more as tells it from the others on its folds.
    """
    grouped: dict[str, list[Result]] = {}
    for result in sorted(results, key=_recency):
        if not result.missing:
            grouped.setdefault(row_id_of(result.spec), []).append(result)
    rows, groups = [], groups_by_grouping([run for runs in grouped.values() for run in runs])
    for row_id, runs in grouped.items():
        in_order = sorted(runs, key=lambda run: (run.spec.seed, run.spec.attempt))
        by_seed = {run.spec.seed: run for run in in_order if same_code(run.spec, runs[-1].spec)}
        older = tuple(run for run in runs if run is not by_seed.get(run.spec.seed))
        rows.append(Row(row_id, runs[0].spec.name, tuple(by_seed.values()), older, groups[runs[0].spec.data.grouping]))
    for suffix_of in _SUFFIXES:
        sharing: dict[tuple[object, ...], list[Row]] = {}
        for row in rows:
            sharing.setdefault((row.name, row.split, row.spec.train_share), []).append(row)
        for at, row in enumerate(rows):
            namesakes = sharing[row.name, row.split, row.spec.train_share]
            if len(namesakes) > 1 and (suffix := suffix_of(row, namesakes)):
                rows[at] = replace(row, name=f"{row.name}@{suffix}")
    return sorted(rows, key=lambda row: (-row.accuracy, row.name, row.id))


def _own_settings(row: Row, namesakes: list[Row]) -> list[str]:
    """Returns the row's values from `--set` that its namesakes do not all share, and that can stand in a name."""
    shared = set.intersection(*(set(settings_of(one.spec)) for one in namesakes))
    return [setting for setting in settings_of(row.spec) if setting not in shared and "@" not in setting]


def by_reading(rows: Iterable[Row]) -> list[list[Row]]:
    """Returns the rows divided by how their dataset was grouped and decoded, the best reading first."""
    ordered = sorted(rows, key=lambda row: row.reading)
    return [list(same) for _, same in itertools.groupby(ordered, key=lambda row: row.reading)]


def find_row(rows: Sequence[Row], name: str) -> Row:
    """Returns the one row that a name means. Raises BenchError if it fits none, or several.

    A name is an id, or `method+aug` or `method`, narrowed by `@budget`, `@protocol`, `@metric`, `@untuned`,
    `@key=value` or `@id`.
    """
    return _only(_rows_named(rows, name), name)


def find_pair(rows: Sequence[Row], one: str, other: str) -> tuple[Row, Row]:
    """Returns the two rows that these names mean. Where a name fits rows of several readings, shared folds decide."""
    ones, others = _rows_named(rows, one), _rows_named(rows, other)
    shared = {row.split for row in ones} & {row.split for row in others}
    if shared and len({row.spec.data.digest for row in (*ones, *others)}) == 1:
        ones, others = ([row for row in found if row.split in shared] for found in (ones, others))
    return _only(ones, one), _only(others, other)


def _rows_named(rows: Sequence[Row], name: str) -> list[Row]:
    def has_id(row: Row, start: str) -> bool:
        return len(start) >= 4 and any(known.startswith(start) for known in (row.id, *(run.id for run in row.runs)))

    def is_marked(row: Row, word: str) -> bool:
        marks = (row.spec.budget, row.spec.protocol, row.spec.own_metric, *settings_of(row.spec))
        return word in marks or (word == _UNTUNED and row.spec.untuned)

    base, *qualifiers = name.split("@")
    qualified = [row for row in rows if all(is_marked(row, word) or has_id(row, word) for word in qualifiers)]
    found = [row for row in qualified if base in (row.spec.name, row.spec.method) or has_id(row, base)]
    if not found:  # a method's file may be named without its folder
        found = [row for row in qualified if any(n.endswith(f"/{base}") for n in (row.spec.name, row.spec.method))]
    for is_usual in _USUAL:
        found = list(filter(is_usual, found)) or found
    if not found:
        raise unknown("complete row", name, sorted({row.name for row in rows}))
    return found


def _only(found: list[Row], name: str) -> Row:
    """Returns the one row of these that is of its dataset's best reading."""
    if len({row.spec.data.digest for row in found}) == 1:
        found = by_reading(found)[0]
    if len({row.split for row in found}) == 1:
        found = [row for row in found if row.name == name] or found
    if len(found) > 1:
        candidates = "".join(f"\n  {_full_name(row)}" for row in found)
        raise BenchError(f"{name} could be any of these; add as much as tells them apart:{candidates}")
    return found[0]


def _full_name(row: Row) -> str:
    about = " ".join(["on", row.spec.data.name, *own_options(row.spec)])
    return f"{row.spec.name}@{row.spec.protocol}@{row.spec.budget}@{row.id[:6]}  ({about})"
