"""`leaderboard.csv`, which has every row with all its metrics."""

import re
from collections.abc import Sequence

from bench.report.spreadsheet import to_csv
from bench.results.metrics import METRICS, Metric
from bench.results.rows import Row

CSV_HEADER = re.compile(r"row,method,aug,protocol,budget,[a-z0-9_,]+,cost_seconds,cost_on,results\r?\n")
"""The first line, which tells it from a user's file of that name."""


def rows_csv(rows: Sequence[Row], metric: Metric) -> str:
    """Returns a line for each row, with the intervals of its accuracy and of the ranking's metric."""
    settings = ("method", "aug", "protocol", "budget", "trials", "split_seed", "train_share")
    metrics = list(rows[0].runs[0].metrics)
    bounded = dict.fromkeys([METRICS["accuracy"], metric])
    header = [
        "row",
        *settings,
        "seeds",
        "groups",
        *(f"{one.name}_{end}" for one in bounded for end in ("low", "high")),
        *metrics,
    ]
    header += ["cost_seconds", "cost_on", "results"]
    lines = []
    for row in rows:
        values = [*(end for one in bounded for end in row.sample.interval(one)), *map(row.metric, metrics)]
        rounded = [None if value is None or value != value else round(value, 6) for value in values]
        described = [row.name, *(getattr(row.spec, name) for name in settings), len(row.runs), row.groups]
        files = " ".join(f"{run.id}.json" for run in row.runs)
        lines.append([*described, *rounded, round(row.cost[0], 1), row.cost[1], files])
    return to_csv(header, lines)
