"""Which rows are ranked together, and how each stands to the best."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bench.data.protocols import DEFAULT_PROTOCOL
from bench.hashing import digest
from bench.results.bootstrap import Interval, accuracy_interval
from bench.results.comparison import ALPHA, adjusted_p
from bench.results.rows import Row


@dataclass(frozen=True)
class Ranked:
    rank: int
    row: Row
    interval: Interval
    p: float | None
    """Against the best row, Holm-adjusted over the table."""

    @property
    def tied(self) -> bool:
        return self.p is not None and self.p >= ALPHA

    @property
    def with_best(self) -> bool:
        return self.rank == 1 or self.tied

    @property
    def place(self) -> str:
        return f"{'≈ ' * self.tied}{self.rank}"


@dataclass(frozen=True)
class Table:
    title: str
    ranking: list[Ranked]

    @property
    def rows(self) -> list[Row]:
        return [entry.row for entry in self.ranking]


def tables_of(rows: Sequence[Row]) -> list[Table]:
    """One for each protocol, and one more for any other folds that several rows share."""
    groups = _grouped((row for row in rows if row.spec.train_share == 1), lambda row: row.split)
    in_spreads = {row for spread in spreads_of(rows) for row in spread}
    tables: list[Table] = []
    for group in sorted(
        groups,
        key=lambda g: (g[0].spec.protocol != DEFAULT_PROTOCOL, g[0].spec.protocol, g[0].spec.split_seed, g[0].split),
    ):
        spec, titles = group[0].spec, {table.title for table in tables}
        if spec.protocol in titles and len(group) == 1 and group[0] in in_spreads:
            continue
        title = f"{spec.protocol}, split seed {spec.split_seed}" if spec.protocol in titles else spec.protocol
        tables.append(Table(f"{title}, folds {group[0].split[:6]}" if title in titles else title, _rank(group)))
    return tables


def spreads_of(rows: Sequence[Row]) -> list[list[Row]]:
    """Rows that differ only in their split seed."""
    whole = (row for row in rows if row.spec.train_share == 1)
    groups = _grouped(whole, lambda row: _all_but(row, {"seed": True, "split_seed": True, "data": {"folds"}}))
    return [group for group in groups if len(group) > 1]


def learning_curves_of(rows: Sequence[Row]) -> list[list[Row]]:
    """Rows that differ only in their share of the training images."""
    groups = _grouped(rows, lambda row: _all_but(row, {"seed": True, "train_share": True}))
    curves = [sorted(group, key=lambda row: row.spec.train_share) for group in groups]
    return [curve for curve in curves if curve[0].spec.train_share < 1]


def _rank(rows: list[Row]) -> list[Ranked]:
    tested = rows[0].protocol.tests
    p_values = [None, *(adjusted_p([(rows[0], row) for row in rows[1:]]) if tested else [None] * len(rows[1:]))]
    return [
        Ranked(rank, row, accuracy_interval(row), p)
        for rank, (row, p) in enumerate(zip(rows, p_values, strict=True), 1)
    ]


def _all_but(row: Row, left_out: dict) -> str:
    return digest(row.spec.model_dump(exclude=left_out | {"attempt": True}))


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> list[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())
