"""Which rows are ranked together, and how each stands to the best."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bench.data.protocols import DEFAULT_PROTOCOL
from bench.hashing import digest
from bench.results.bootstrap import Interval, accuracy_interval
from bench.results.comparison import ALPHA, adjusted_p
from bench.results.rows import Row, latest_data
from bench.results.schema import DataSpec


@dataclass(frozen=True)
class Ranked:
    """A row in a table, with its rank and the interval of its accuracy."""

    rank: int
    row: Row
    interval: Interval
    p: float | None
    """The p-value against the best row, Holm-adjusted over the table."""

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


@dataclass(frozen=True)
class Table:
    """A ranking of rows that share their folds."""

    title: str
    ranking: list[Ranked]

    @property
    def rows(self) -> list[Row]:
        """The rows alone, best first."""
        return [entry.row for entry in self.ranking]

    @property
    def data(self) -> DataSpec:
        """Its rows' dataset, as the latest run describes it."""
        return latest_data(run for row in self.rows for run in row.runs)


def tables_of(rows: Sequence[Row]) -> list[Table]:
    """Returns a table for each protocol, and one more for any other folds that several rows share."""
    groups = _grouped((row for row in rows if row.spec.train_share == 1), lambda row: row.split)
    in_spreads = {row for spread in spreads_of(rows) for row in spread}
    tables: list[Table] = []
    for group in sorted(groups, key=lambda group: _table_order(group[0])):
        spec, titles = group[0].spec, {table.title for table in tables}
        title = _protocol_and_reading(group[0], best=min(row.reading for row in rows))
        if title in titles and len(group) == 1 and group[0] in in_spreads:
            continue
        if title in titles:
            title += f", split seed {spec.split_seed}"
        tables.append(Table(f"{title}, folds {group[0].split[:6]}" if title in titles else title, _rank(group)))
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
    return row.spec.protocol != DEFAULT_PROTOCOL, row.spec.protocol, row.reading, row.spec.split_seed, row.split


def _protocol_and_reading(row: Row, best: tuple[int, int]) -> str:
    """Returns a row's protocol, and how its reading of the dataset falls short of the best, if it does."""
    if row.groups > best[0]:
        return f"{row.spec.protocol}, " + ("ungrouped" if row.spec.data.is_ungrouped else f"{row.groups:,} groups")
    return f"{row.spec.protocol}, earlier decoding" if row.reading > best else row.spec.protocol


def _rank(rows: list[Row]) -> list[Ranked]:
    best, *others = rows
    p_values = adjusted_p([(best, row) for row in others]) if best.protocol.tests else []
    against_best = dict(zip(others, p_values, strict=False))
    return [Ranked(rank, row, accuracy_interval(row), against_best.get(row)) for rank, row in enumerate(rows, 1)]


def _digest_without(row: Row, left_out: dict) -> str:
    return digest(row.spec.essence.model_dump(exclude=left_out | {"attempt": True}))


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> list[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())
