"""How scores, intervals and p-values are written."""

from bench.results.intervals import Interval
from bench.results.metrics import Metric

NOTHING = "–"


def percent(value: float | None, decimals: int = 1) -> str:
    """Returns a fraction as a percentage without the % sign, or a dash for None and NaN."""
    return NOTHING if value is None or value != value else f"{100 * value:z.{decimals}f}"


def score_text(value: float | None, metric: Metric | None = None, unit: str = "") -> str:
    """Returns a value in percent, with `unit` after it, or to three decimals if its metric is no share."""
    if value is None or value != value:
        return NOTHING
    return percent(value) + unit if metric is None or metric.is_share else f"{value:z.3f}"


def span(interval: Interval, metric: Metric | None = None, between: str = "–") -> str:
    """Returns an interval such as 81.2–87.0, or −1.5 to 2.0 if a dash would read as a sign."""
    if interval.low != interval.low:
        return NOTHING
    return (" to " if interval.low < 0 else between).join(score_text(end, metric) for end in interval)


def p_text(p: float) -> str:
    """Returns a p-value to three decimals, or "< 0.001" if it is smaller. One under 0.05 is never rounded up to it."""
    return "< 0.001" if p < 0.001 else f"{0.049 if 0.049 < p < 0.05 else p:.3f}"


def counted(count: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
