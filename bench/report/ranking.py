"""Which rows are ranked together, and how each stands to the best."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bench.data.protocols import DEFAULT_PROTOCOL, EXTERNAL
from bench.hashing import digest
from bench.results.comparison import ALPHA, estimate_difference
from bench.results.intervals import Interval
from bench.results.metrics import Metric
from bench.results.number_phrases import NOTHING, p_text, span
from bench.results.rows import Row, latest_data
from bench.results.schema import DataSpec
from bench.results.significance import Estimate, holm

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Ranked:
    """A row in a table, with its rank, its score and how it stands to the best."""

    rank: int
    row: Row
    score: float
    interval: Interval
    against_best: Estimate | None
    """Its score minus the best row's."""
    adjusted_p: float | None
    """Its `p`, Holm-adjusted over the table."""

    def __repr__(self) -> str:
        return f"<Ranked {self.place}: {self.row.name}, {self.score:.3f}>"

    @property
    def p(self) -> float | None:
        """The deciding test's p-value against the best row, as `compare` gives it."""
        return self.against_best.test.p if self.against_best else None

    @property
    def tied(self) -> bool:
        """Whether the row was tested against the best, and not distinguished from it."""
        return self.p is not None and self.p >= ALPHA

    @property
    def with_best(self) -> bool:
        """Whether the row is the best, or tied with it."""
        return self.rank == 1 or self.tied

    @property
    def place(self) -> str:
        """The rank as it is printed, with ≈ before it if the row is tied with the best."""
        return f"≈ {self.rank}" if self.tied else str(self.rank)


@dataclass(frozen=True, repr=False)
class Table:
    """A ranking of rows that share their folds."""

    title: str
    metric: Metric
    ranking: list[Ranked]
    unranked: list[Row]
    """Those that lack the metric."""

    def __repr__(self) -> str:
        return f"<Table {self.title}: {len(self.ranking)} row(s) by {self.metric.title}>"

    @property
    def rows(self) -> list[Row]:
        """The rows alone, best first, and then the unranked."""
        return [entry.row for entry in self.ranking] + self.unranked

    @property
    def data(self) -> DataSpec:
        """Its rows' dataset, as the latest run describes it."""
        return latest_data(run for row in self.rows for run in row.runs)

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each ranked row."""
        import pandas as pd

        lines = []
        for entry in self.ranking:
            row, tests = entry.row, {"p": entry.p, "adjusted_p": entry.adjusted_p, "tied": entry.tied}
            score = {self.metric.name: entry.score, **entry.interval._asdict()}
            others = {name: row.metric(name) for name in row.runs[0].metrics if name not in score}
            lines.append({"table": self.title, "rank": entry.rank, "row": row.name} | score | tests | others)
        return pd.DataFrame(lines)


def cells_against_best(entry: Ranked, metric: Metric) -> list[str]:
    """Returns the interval of a row's difference from the best, its p and its adjusted p. The best has dashes."""
    if not entry.against_best or entry.adjusted_p is None:
        return [NOTHING] * 3
    gap = span(entry.against_best.interval, metric, " to ")
    return [gap, p_text(entry.against_best.test.p), p_text(entry.adjusted_p)]


def tables_of(rows: Sequence[Row], metric: Metric) -> list[Table]:
    """Returns a table for each protocol, and one more for any other folds that several rows share."""
    groups = _grouped((row for row in rows if row.spec.train_share == 1), lambda row: row.split)
    in_spreads = {row for spread in spreads_of(rows) for row in spread}
    tables: list[Table] = []
    for group in sorted(groups, key=lambda group: _table_order(group[0])):
        spec, titles = group[0].spec, {table.title for table in tables}
        title = _title(group[0], best=min(row.reading for row in rows if row.spec.data.digest == spec.data.digest))
        if title in titles and len(group) == 1 and group[0] in in_spreads:
            continue
        if title in titles:
            title += f", split seed {spec.split_seed}"
        tables.append(_table(f"{title}, folds {group[0].split[:6]}" if title in titles else title, group, metric))
    return tables


def spreads_of(rows: Sequence[Row]) -> list[list[Row]]:
    """Returns the groups of rows that differ only in their split seed."""
    whole = (row for row in rows if row.spec.train_share == 1)
    groups = _grouped(whole, lambda row: _digest_without(row, {"seed": True, "split_seed": True, "data": {"folds"}}))
    return [group for group in groups if len(group) > 1]


def learning_curves_of(rows: Sequence[Row]) -> list[list[Row]]:
    """Returns the groups of rows that differ only in their share of the training images, smallest share first."""
    groups = _grouped(rows, lambda row: _digest_without(row, {"seed": True, "train_share": True}))
    curves = [sorted(group, key=lambda row: row.spec.train_share) for group in groups]
    return [curve for curve in curves if curve[0].spec.train_share < 1]


def _table_order(row: Row) -> tuple[object, ...]:
    protocol = row.spec.protocol
    return protocol != DEFAULT_PROTOCOL, protocol == EXTERNAL, protocol, row.reading, row.spec.split_seed, row.split


def _title(row: Row, best: tuple[int, int]) -> str:
    """Returns a row's protocol, and how its reading of the dataset falls short of the best, if it does."""
    title, data = row.spec.protocol, row.spec.data
    if data.about and data.about.test_name:
        title += f", tested on {data.about.test_name}"
    if row.groups > best[0]:
        return f"{title}, ungrouped" if data.is_ungrouped else f"{title}, {row.groups:,} groups"
    return f"{title}, earlier decoding" if row.reading > best else title


def _table(title: str, rows: list[Row], metric: Metric) -> Table:
    scores = {row: score for row in rows if (score := row.metric(metric.name)) is not None}
    ranked = sorted(scores, key=lambda row: -metric.sign * scores[row])
    estimates = {row: estimate_difference(row, ranked[0], metric) for row in ranked[1:]}
    adjusted = dict(zip(estimates, holm([estimate.test.p for estimate in estimates.values()]), strict=True))
    ranking = [
        Ranked(rank, row, scores[row], row.sample.interval(metric), estimates.get(row), adjusted.get(row))
        for rank, row in enumerate(ranked, 1)
    ]
    return Table(title, metric, ranking, [row for row in rows if row not in scores])


def _digest_without(row: Row, left_out: dict) -> str:
    return digest(row.spec.essence.model_dump(exclude=left_out | {"attempt": True}))


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> list[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())
