"""How figures and rows are worded, on pages and in the terminal."""

import re
from collections.abc import Sequence

import numpy as np

from bench.console import duration
from bench.data.cards import card_named
from bench.report.markdown import escape
from bench.results.command import settings_of
from bench.results.data_phrases import data_sentences
from bench.results.intervals import Interval
from bench.results.metrics import METRICS, Metric, usual_metric
from bench.results.number_phrases import NOTHING, span
from bench.results.rows import Row
from bench.results.schema import DataSpec, Spec


def cost(row: Row) -> str:
    """Returns the time that one of a row's runs takes, and whether on a CPU or a GPU."""
    seconds, where = row.cost
    return NOTHING if row.spec.imported else f"{duration(seconds)} {where}"


def budget_text(row: Row) -> str:
    """Returns a row's budget with its trials and seeds, such as "quick, 8 trials, 3 seeds"."""
    spec = row.spec
    parts: list[str] = ["made elsewhere" if spec.imported else spec.budget]
    if spec.trials:
        parts.append(f"{spec.trials} trials")
    if len(row.runs) > 1:
        parts.append(f"{len(row.runs)} seeds")
    return ", ".join(parts)


def changes_text(spec: Spec) -> str:
    """Returns how a run differs from its budget's usual recipe, such as "image_size=128", if it does."""
    return ", ".join([*settings_of(spec), *(["its own search space"] if spec.own_space else [])])


def seed_range(row: Row, metric: Metric) -> str:
    """Returns the lowest and highest of a metric over a row's seeds, or a dash if it has one seed."""
    values = [value for run in row.runs if (value := run.metrics[metric.name]) is not None]
    return span(Interval(min(values), max(values)), metric) if len(values) > 1 else NOTHING


def second_metric(metric: Metric) -> Metric:
    """Returns the metric that is shown beside the one that ranks."""
    return METRICS["macro_f1" if metric.name == "accuracy" else "accuracy"]


def why_this_metric(rows: Sequence[Row], metric: Metric) -> str:
    """Returns a sentence that says why balanced accuracy is used, if it is because one class dominates."""
    counts = np.bincount(rows[0].sample.seeds[0].labels)
    if metric.name != "balanced_accuracy" or usual_metric(rows[0].sample.seeds[0].labels) is not metric:
        return ""
    share = f"{counts.max() / counts.sum():.0%} of the images are of one class"
    return f"The figure is balanced accuracy, since {share}. --metric chooses another."


def caveat(spec: Spec) -> str:
    """Returns what a reader must know of how the run was made, if anything."""
    if spec.imported:
        return (
            "Imported predictions were made elsewhere. Their folds are checked, but not how they were trained or tuned."
        )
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


def slug(title: str) -> str:
    """Returns a title as a file name."""
    return re.sub(r"[\W_]+", "-", title.lower())


def page_name(row: Row) -> str:
    """Returns the file name of a row's page and figure, without the suffix."""
    spec = row.spec
    return "-".join([re.sub(r"[^A-Za-z0-9_]+", "-", spec.name)[:80], spec.protocol, spec.budget, row.id[:8]])
