"""How figures and rows are worded, on pages and in the terminal."""

import re

from bench.console import duration
from bench.data.cards import card_named
from bench.results.bootstrap import Interval
from bench.results.rows import Row
from bench.results.schema import Spec

NOTHING = "–"


def percent(value: float | None, decimals: int = 1) -> str:
    return NOTHING if value is None or value != value else f"{100 * value:.{decimals}f}"


def span(interval: Interval, between: str = "–") -> str:
    return f"{percent(interval.low)}{between}{percent(interval.high)}"


def cost(row: Row) -> str:
    seconds, where = row.cost
    return f"{duration(seconds)} {where}"


def budget_text(row: Row) -> str:
    spec = row.spec
    parts = [
        spec.budget,
        "changed" * bool(spec.fixed or spec.own_space),
        f"{spec.trials} trials" * bool(spec.trials),
        f"{len(row.runs)} seeds" * (len(row.runs) > 1),
    ]
    return ", ".join(filter(None, parts))


def caveat(spec: Spec) -> str:
    """Returns what a reader must know of how the run's dataset shaped its method, if anything."""
    card = card_named(spec.data.name)
    return card.caveats.get(spec.method, "") if card else ""


def credit(spec: Spec) -> str:
    """Returns who made the run's dataset, in Markdown, if its card says."""
    card = card_named(spec.data.name)
    return card.credit if card else ""


def page_name(row: Row) -> str:
    spec = row.spec
    return "-".join([re.sub(r"[^A-Za-z0-9_]+", "-", spec.name)[:80], spec.protocol, spec.budget, row.id[:8]])
