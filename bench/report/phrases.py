"""How figures and rows are worded, on pages and in the terminal."""

import re

from bench.console import duration
from bench.data.cards import card_named
from bench.report.markdown import escape
from bench.results.bootstrap import Interval
from bench.results.data_phrases import data_sentences
from bench.results.rows import Row
from bench.results.schema import DataSpec, Spec

NOTHING = "–"


def percent(value: float | None, decimals: int = 1) -> str:
    """Returns a fraction as a percentage without the % sign, or a dash for None and NaN."""
    return NOTHING if value is None or value != value else f"{100 * value:.{decimals}f}"


def span(interval: Interval, between: str = "–") -> str:
    """Returns an interval in percent, such as 81.2–87.0."""
    return f"{percent(interval.low)}{between}{percent(interval.high)}"


def cost(row: Row) -> str:
    """Returns the time that one of a row's runs takes, and whether on a CPU or a GPU."""
    seconds, where = row.cost
    return f"{duration(seconds)} {where}"


def budget_text(row: Row) -> str:
    """Returns a row's budget with its changes, trials and seeds, such as "quick, 8 trials, 3 seeds"."""
    spec = row.spec
    parts: list[str] = [spec.budget]
    if spec.fixed or spec.own_space:
        parts.append("changed")
    if spec.trials:
        parts.append(f"{spec.trials} trials")
    if len(row.runs) > 1:
        parts.append(f"{len(row.runs)} seeds")
    return ", ".join(parts)


def caveat(spec: Spec) -> str:
    """Returns what a reader must know of how the run's dataset shaped its method, if anything."""
    card = card_named(spec.data.key)
    return card.caveats.get(spec.method, "") if card else ""


def credit(data: DataSpec) -> str:
    """Returns who made a dataset, in Markdown, if its card says."""
    if card := card_named(data.key):
        return card.credit
    return escape(data.about.credit) if data.about else ""


def data_note(data: DataSpec) -> str:
    """Returns what was grouped and any shortcuts, in Markdown."""
    return escape(" ".join(data_sentences(data)))


def page_name(row: Row) -> str:
    """Returns the file name of a row's page and figure, without the suffix."""
    spec = row.spec
    return "-".join([re.sub(r"[^A-Za-z0-9_]+", "-", spec.name)[:80], spec.protocol, spec.budget, row.id[:8]])
