"""The leaderboard's README, with its figures, and its CSV."""

import re
from collections.abc import Sequence

import numpy as np

from bench.report import figures
from bench.report.markdown import escape, page, table
from bench.report.phrases import NOTHING, budget_text, caveat, cost, credit, data_note, page_name, percent, span
from bench.report.ranking import Table, learning_curves_of, spreads_of
from bench.report.spreadsheet import to_csv
from bench.results.bootstrap import accuracy_interval
from bench.results.comparison import p_text
from bench.results.rows import Row, latest_data

_AUGS = ("none", "random", "ria", "shift", "affine")
CSV_HEADER = re.compile(r"row,method,aug,protocol,budget,[a-z0-9_,]+,cost_seconds,cost_on,results\r?\n")
"""The first line of `leaderboard.csv`, which tells it from a user's file of that name."""


def front_page(rows: Sequence[Row], tables: Sequence[Table], appendix: Sequence[str]) -> dict[str, str]:
    """Returns the contents of the README, its figures and the CSV, by their paths in the leaderboard's folder."""
    data, files = latest_data(run for row in rows for run in row.runs), {}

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
        credit(data),
    ]
    for one in tables:
        intervals = show(f"{one.title} intervals", "Accuracy with intervals", figures.intervals_figure(one.ranking))
        blocks += [f"## {escape(one.title)}", data_note(one.data), *_ranking(one), intervals, *_grid(one.rows)]
        if len(one.ranking) > 1:
            if one.rows[0].protocol.tests:
                blocks += ["### Every pair", "The same test at the 5% level, Holm-adjusted over all pairs."]
                blocks.append(show(f"{one.title} pairs", "Pairwise significance", figures.pairwise_figure(one.ranking)))
            blocks += ["### Cost", show(f"{one.title} cost", "Accuracy against cost", figures.cost_figure(one.ranking))]
    blocks += _spreads(rows)
    if curves := learning_curves_of(rows):
        named = {f"{curve[-1].name}, {curve[0].spec.protocol}, {curve[0].spec.budget}": curve for curve in curves}
        figure = show("learning curves", "Accuracy against training images", figures.learning_figure(named))
        blocks += ["## Learning curves", figure]
    return files | {"README.md": page(*blocks, *appendix), "leaderboard.csv": _csv(rows)}


def _ranking(one: Table) -> list[str]:
    lines = []
    for entry in one.ranking:
        row = entry.row
        mark = " †" if caveat(row.spec) else ""
        link = f"[{escape(row.name)}](rows/{page_name(row)}.md){mark}"
        accuracy = f"**{percent(row.accuracy)}**" if entry.with_best else percent(row.accuracy)
        scores = accuracy, span(entry.interval), percent(row.metric("macro_f1"))
        p = NOTHING if entry.p is None else p_text(entry.p)
        lines.append([entry.place, link, *scores, p, budget_text(row), cost(row)])
    legend = "No test suits this protocol; `bench compare` gives an interval for a difference."
    if tests := one.rows[0].protocol.tests:
        criterion = f"{tests[0]} at the 5% level, Holm-adjusted over the table"
        legend = f"≈ marks a row not distinguished from the best: {criterion}."
    caveats = sorted({caveat(row.spec) for row in one.rows} - {""})
    header = ["rank", "row", "accuracy", "95% interval", "macro F1", "p against best", "budget", "cost"]
    return [table(header, lines, left=(1, 6)), legend, _hardware_note(one.rows), *(f"† {text}" for text in caveats)]


def _hardware_note(rows: Sequence[Row]) -> str:
    sources = [fold.provenance for row in rows for fold in row.folds]
    hardware, precisions = {source.hardware for source in sources}, {source.precision for source in sources} - {None}
    if len(hardware) <= 1 and len(precisions) <= 1:
        return ""
    return (
        "These rows ran on different hardware or in different precisions, which their pages name. "
        "That changes cost, and can change a few predictions."
    )


def _grid(rows: Sequence[Row]) -> list[str]:
    """Returns the blocks of the table of methods by augmentations, if there are several augmentations."""
    augs = sorted({row.spec.aug for row in rows}, key=lambda aug: ((*_AUGS, aug).index(aug), aug))
    if len(augs) < 2:
        return []
    cells: dict[tuple[str, str], dict[str, list[str]]] = {}
    for row in rows:
        line = cells.setdefault((row.spec.method, row.spec.budget), {})
        accuracy = percent(row.accuracy)
        line.setdefault(row.spec.aug, []).append(f"{accuracy} untuned" if row.spec.untuned else accuracy)
    lines = [
        [escape(method), budget, *(", ".join(line.get(aug, [NOTHING])) for aug in augs)]
        for (method, budget), line in cells.items()
    ]
    return ["### Method × augmentation", table(["method", "budget", *map(escape, augs)], lines, left=(0, 1))]


def _spreads(rows: Sequence[Row]) -> list[str]:
    """Returns the blocks of the table of rows that were run on several splits, if there are any."""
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
    header = ["row", *settings, "seeds", "accuracy_low", "accuracy_high", *metrics]
    header += ["cost_seconds", "cost_on", "results"]
    lines = []
    for row in rows:
        values = [*accuracy_interval(row), *map(row.metric, metrics)]
        rounded = [None if value is None else round(value, 6) for value in values]
        described = [row.name, *(getattr(row.spec, name) for name in settings), len(row.runs)]
        files = " ".join(f"{run.id}.json" for run in row.runs)
        lines.append([*described, *rounded, round(row.cost[0], 1), row.cost[1], files])
    return to_csv(header, lines)
