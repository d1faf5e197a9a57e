"""How figures and rows are worded, on pages and in the terminal."""

import re

from bench.console import duration
from bench.methods.registry import BUILT_IN
from bench.results.bootstrap import Interval
from bench.results.rows import Row
from bench.results.schema import Spec

NOTHING = "–"
XRAYS_CREDIT = (
    "The X-rays are [UCI dataset 517](https://doi.org/10.24432/C5F893) (CC BY 4.0), collected and labelled by "
    "Stark, Urban, Porhemmat, Feeley, Okada and Baldi."
)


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
    """What a reader must know of how the X-rays shaped this method."""
    info = BUILT_IN.get(spec.method)
    return info.caveat if info and spec.data.name == "shoulder-implants" else ""


def page_name(row: Row) -> str:
    spec = row.spec
    return "-".join([re.sub(r"[^A-Za-z0-9_]+", "-", spec.name)[:80], spec.protocol, spec.budget, row.id[:8]])
