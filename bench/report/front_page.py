"""The leaderboard's README, with its figures, and its CSV."""

import re
from collections.abc import Sequence

import numpy as np

from bench.report import figures
from bench.report.markdown import escape, page, table
from bench.report.phrases import NOTHING, budget_text, caveat, cost, credit, page_name, percent, span
from bench.report.ranking import Table, learning_curves_of, spreads_of
from bench.report.spreadsheet import to_csv
from bench.results.bootstrap import accuracy_interval
from bench.results.comparison import p_text
from bench.results.rows import Row

_AUGS = ("none", "random", "ria", "shift", "affine")
CSV_HEADER = re.compile(r"row,method,aug,protocol,budget,[a-z0-9_,]+,cost_seconds,cost_on,results\r?\n")
"""By which `leaderboard.csv` is told from a user's file of that name."""


def front_page(rows: Sequence[Row], tables: Sequence[Table], appendix: Sequence[str]) -> dict[str, str]:
    """The files' contents, by their paths."""
    data, files = rows[0].spec.data, {}

    def show(name: str, caption: str, svg: str) -> str:
        path = f"figures/{re.sub('[^a-z0-9]+', '-', name.lower())}.svg"
        files[path] = svg
        return f"![{caption}]({path})"

    blocks = [
        f"# Leaderboard: {escape(data.name)}",
        f"{data.images:,} images in {len(rows[0].classes)} classes. Accuracy is over all test predictions, with a "
        "95% bootstrap interval. Cost is the time of one core or GPU, for all folds and their tuning; a frozen "
        "layer's outputs count only for the row that first computed them. Every row is in "
        "[leaderboard.csv](leaderboard.csv), and every prediction in [results/](results).",
        credit(rows[0].spec),
    ]
    for one in tables:
        blocks += [
            f"## {escape(one.title)}",
            *_ranking(one),
            show(f"{one.title} intervals", "Accuracy with intervals", figures.intervals_figure(one.ranking)),
        ]
        blocks += _grid(one.rows)
        if len(one.ranking) > 1:
            if one.rows[0].protocol.tests:
                blocks += ["### Every pair", "The same test at the 5% level, Holm-adjusted over all pairs."]
                blocks.append(show(f"{one.title} pairs", "Pairwise significance", figures.pairwise_figure(one.ranking)))
            blocks += ["### Cost", show(f"{one.title} cost", "Accuracy against cost", figures.cost_figure(one.ranking))]
    blocks += _spreads(rows)
    if curves := learning_curves_of(rows):
        named = {f"{curve[-1].name}, {curve[0].spec.protocol}, {curve[0].spec.budget}": curve for curve in curves}
        blocks += [
            "## Learning curves",
            show("learning curves", "Accuracy against training images", figures.learning_figure(named)),
        ]
    return files | {"README.md": page(*blocks, *appendix), "leaderboard.csv": _csv(rows)}


def _ranking(one: Table) -> list[str]:
    tests = one.rows[0].protocol.tests
    lines = [
        [
            entry.place,
            f"[{escape(entry.row.name)}](rows/{page_name(entry.row)}.md){' †' * bool(caveat(entry.row.spec))}",
            f"**{percent(entry.row.accuracy)}**" if entry.with_best else percent(entry.row.accuracy),
            span(entry.interval),
            percent(entry.row.metric("macro_f1")),
            NOTHING if entry.p is None else p_text(entry.p),
            budget_text(entry.row),
            cost(entry.row),
        ]
        for entry in one.ranking
    ]
    legend = "No test suits this protocol; `bench compare` gives an interval for a difference."
    if tests:
        legend = (
            f"≈ marks a row not distinguished from the best: {tests[0]} at the 5% level, Holm-adjusted over the table."
        )
    caveats = sorted({caveat(row.spec) for row in one.rows} - {""})
    header = ["rank", "row", "accuracy", "95% interval", "macro F1", "p against best", "budget", "cost"]
    return [table(header, lines, left=(1, 6)), legend, _unlike(one.rows), *(f"† {text}" for text in caveats)]


def _unlike(rows: Sequence[Row]) -> str:
    sources = [fold.provenance for row in rows for fold in row.folds]
    kinds = {source.hardware for source in sources}, {source.precision for source in sources} - {None}
    return (
        "These rows ran on different hardware or in different precisions, which their pages name. "
        "That changes cost, and can change a few predictions."
    ) * any(len(kind) > 1 for kind in kinds)


def _grid(rows: Sequence[Row]) -> list[str]:
    augs = sorted({row.spec.aug for row in rows}, key=lambda aug: ((*_AUGS, aug).index(aug), aug))
    if len(augs) < 2:
        return []
    cells: dict[tuple[str, str], dict[str, list[str]]] = {}
    for row in rows:
        line = cells.setdefault((row.spec.method, row.spec.budget), {})
        line.setdefault(row.spec.aug, []).append(percent(row.accuracy) + " untuned" * row.spec.untuned)
    lines = [
        [escape(method), budget, *(", ".join(line.get(aug, [NOTHING])) for aug in augs)]
        for (method, budget), line in cells.items()
    ]
    return ["### Method × augmentation", table(["method", "budget", *map(escape, augs)], lines, left=(0, 1))]


def _spreads(rows: Sequence[Row]) -> list[str]:
    lines = []
    for group in spreads_of(rows):
        scores, spec = np.array([row.accuracy for row in group]), group[0].spec
        summary = map(percent, (scores.mean(), scores.std(ddof=1), scores.min(), scores.max()))
        lines.append([escape(spec.name), spec.protocol, spec.budget, len(group), *summary])
    header = ["row", "protocol", "budget", "split seeds", "mean accuracy", "deviation", "lowest", "highest"]
    return ["## Over several splits", table(header, lines, left=(0, 1, 2))] if lines else []


def _csv(rows: Sequence[Row]) -> str:
    settings = ("method", "aug", "protocol", "budget", "trials", "split_seed", "train_share")
    metrics = list(rows[0].runs[0].metrics)
    header = [
        "row",
        *settings,
        "seeds",
        "accuracy_low",
        "accuracy_high",
        *metrics,
        "cost_seconds",
        "cost_on",
        "results",
    ]
    lines = []
    for row in rows:
        values = [*accuracy_interval(row), *map(row.metric, metrics)]
        rounded = [None if value is None else round(value, 6) for value in values]
        described = [row.name, *(getattr(row.spec, name) for name in settings), len(row.runs)]
        lines.append(
            [*described, *rounded, round(row.cost[0], 1), row.cost[1], " ".join(f"{run.id}.json" for run in row.runs)]
        )
    return to_csv(header, lines)
