"""Rows: the complete runs that differ only in their training seed, or in the version of the code."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from bench.data.protocols import Protocol, protocol_named
from bench.errors import BenchError, unknown
from bench.hashing import digest
from bench.results.command import own_options
from bench.results.metrics import Predictions
from bench.results.schema import Fold, Result, Spec

_OF_THE_CODE = {"engine_version", "method_version", "space", "trials", "metric"}
_UNTUNED = "untuned"


@dataclass(frozen=True, eq=False)
class Row:
    id: str
    name: str
    runs: tuple[Result, ...]
    """Those of the current version, one a seed."""
    older: tuple[Result, ...]
    """Those of other versions, and those that `--force` has since made again."""

    @property
    def spec(self) -> Spec:
        return self.runs[0].spec

    @property
    def protocol(self) -> Protocol:
        """The protocol that its runs followed."""
        return protocol_named(self.spec.protocol)

    @property
    def classes(self) -> list[str]:
        return self.runs[0].classes

    @property
    def folds(self) -> list[Fold]:
        return [fold for run in self.runs for fold in run.folds]

    @cached_property
    def split(self) -> str:
        """Equal for rows on identical folds."""
        return digest(self.spec.protocol, self.spec.data.model_dump(exclude={"name"}))

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions.of(self.folds, len(self.classes))

    def metric(self, name: str) -> float | None:
        """The mean over seeds."""
        values = [run.metrics[name] for run in self.runs]
        return None if None in values else float(np.mean(np.array(values)))

    @cached_property
    def accuracy(self) -> float:
        return self.metric("accuracy") or 0.0

    def fold_scores(self, name: str = "accuracy") -> np.ndarray:
        return np.array([[fold.metrics[name] for fold in run.folds] for run in self.runs], dtype=float).mean(axis=0)

    @property
    def train_images(self) -> float:
        return float(np.mean([fold.train_images for fold in self.folds]))

    @property
    def cost(self) -> tuple[float, str]:
        """One run's seconds of a core, or of a GPU."""
        on_cpu = [fold.provenance.device == "cpu" for fold in self.folds]
        seconds = sum(
            f.seconds * (f.provenance.threads if cpu else 1) for f, cpu in zip(self.folds, on_cpu, strict=True)
        )
        return seconds / len(self.runs), "CPU" if all(on_cpu) else "CPU and GPU" if any(on_cpu) else "GPU"


_USUAL: tuple[Callable[[Row], bool], ...] = (
    lambda row: row.spec.train_share == 1,
    lambda row: not row.spec.untuned,
    lambda row: row.spec.split_seed == 0,
    lambda row: not row.protocol.tests_unseen_classes,
)
"""What a name means, where it fits a row and that row's variations."""


def finished_at(result: Result) -> datetime:
    return max(fold.provenance.finished for fold in result.folds)


def same_code(one: Spec, other: Spec) -> bool:
    return one.model_dump(include=_OF_THE_CODE) == other.model_dump(include=_OF_THE_CODE)


def _recency(result: Result) -> tuple[object, ...]:
    """Numbered versions decide first. A user's method has a digest instead, so the version asked for last wins."""
    version = result.spec.method_version
    numbers = tuple(map(int, version.split("."))) if re.fullmatch(r"\d{1,6}(\.\d{1,6})?", version) else ()
    asked_for = max(filter(None, (finished_at(result), result.requested)))
    return result.spec.engine_version, numbers, asked_for, result.id


def rows_of(results: Iterable[Result]) -> list[Row]:
    """Best first. A name is `method+aug`, with as much more as tells it from the others on its folds."""
    grouped: dict[str, list[Result]] = {}
    for result in sorted(results, key=_recency):
        if not result.missing:
            left_out = _OF_THE_CODE | {"seed", "skip_bad", "group_copies", "attempt"}
            grouped.setdefault(digest(result.spec.model_dump(exclude_defaults=True, exclude=left_out)), []).append(
                result
            )
    rows = []
    for row_id, runs in grouped.items():
        in_order = sorted(runs, key=lambda run: (run.spec.seed, run.spec.attempt))
        by_seed = {run.spec.seed: run for run in in_order if same_code(run.spec, runs[-1].spec)}
        older = tuple(run for run in runs if run is not by_seed.get(run.spec.seed))
        rows.append(Row(row_id, runs[0].spec.name, tuple(by_seed.values()), older))
    for extend in (lambda row: _UNTUNED * row.spec.untuned, lambda row: row.spec.budget, lambda row: row.id[:6]):
        uses = Counter((row.name, row.split, row.spec.train_share) for row in rows)
        rows = [
            replace(row, name=f"{row.name}@{extend(row)}")
            if uses[row.name, row.split, row.spec.train_share] > 1 and extend(row)
            else row
            for row in rows
        ]
    return sorted(rows, key=lambda row: (-row.accuracy, row.name, row.id))


def find_row(rows: Sequence[Row], name: str) -> Row:
    """By `method+aug` or `method`, narrowed by `@budget`, `@protocol`, `@untuned` or `@id`; or by an id alone."""

    def has_id(row: Row, start: str) -> bool:
        return len(start) >= 4 and any(known.startswith(start) for known in (row.id, *(run.id for run in row.runs)))

    def is_marked(row: Row, word: str) -> bool:
        return word in (row.spec.budget, row.spec.protocol) or (word == _UNTUNED and row.spec.untuned)

    base, *qualifiers = name.split("@")
    qualified = [row for row in rows if all(is_marked(row, word) or has_id(row, word) for word in qualifiers)]
    found = [row for row in qualified if base in (row.spec.name, row.spec.method) or has_id(row, base)]
    if not found:  # a method's file may be named without its folder
        found = [row for row in qualified if any(n.endswith(f"/{base}") for n in (row.spec.name, row.spec.method))]
    for is_usual in _USUAL:
        found = list(filter(is_usual, found)) or found
    if not found:
        raise unknown("complete row", name, sorted({row.name for row in rows}))
    if len(found) > 1:
        candidates = "".join(f"\n  {_told_apart(row)}" for row in found)
        raise BenchError(f"{name} could be any of these; add as much as tells them apart:{candidates}")
    return found[0]


def _told_apart(row: Row) -> str:
    spec = row.spec
    about = " ".join(["on", spec.data.name, *own_options(spec)])
    return f"{spec.name}@{spec.protocol}@{spec.budget}@{row.id[:6]}  ({about})"
