"""The leaderboard's README, with its figures, and its CSV."""

import re
from collections.abc import Sequence

import numpy as np

from bench.report import figures
from bench.report.markdown import escape, page, table
from bench.report.phrases import budget_text, caveat, cost, credit, data_note, page_name, seed_range, why_this_metric
from bench.report.ranking import Table, learning_curves_of, spreads_of
from bench.report.spreadsheet import to_csv
from bench.results.comparison import deciding_test, why_undefined
from bench.results.metrics import METRICS, Metric
from bench.results.number_phrases import NOTHING, p_text, score_text, span
from bench.results.performance import clinical_lines
from bench.results.rows import Row, latest_data

_AUGS = ("none", "random", "ria", "shift", "affine")
CSV_HEADER = re.compile(r"row,method,aug,protocol,budget,[a-z0-9_,]+,cost_seconds,cost_on,results\r?\n")
"""The first line of `leaderboard.csv`, which tells it from a user's file of that name."""


def front_page(
    rows: Sequence[Row], tables: Sequence[Table], metric: Metric, positive: int | None, appendix: Sequence[str]
) -> dict[str, str]:
    """Returns the contents of the README, its figures and the CSV, by their paths in the leaderboard's folder."""
    data, files = latest_data(run for row in rows for run in row.runs), {}

    def show(name: str, caption: str, svg: str) -> str:
        path = f"figures/{re.sub('[^a-z0-9]+', '-', name.lower())}.svg"
        files[path] = svg
        return f"![{caption}]({path})"

    blocks = [
        f"# Leaderboard: {escape(data.name)}",
        f"{data.images:,} images in {len(rows[0].classes)} classes, ranked by {metric.title} over all test "
        "predictions, with a 95% bootstrap interval. "
        "Cost is the time of one core or GPU, for all folds and their tuning; a frozen "
        "layer's outputs count only for the row that first computed them. Every row is in "
        "[leaderboard.csv](leaderboard.csv), and every prediction in [results/](results). For a paper, there are "
        "[the tables in LaTeX](table.tex) and [a methods paragraph](methods.md).",
        why_this_metric(rows, metric),
        credit(data),
    ]
    for one in tables:
        blocks += [f"## {escape(one.title)}", data_note(one.data), *_ranking(one)]
        if one.ranking:
            blocks.append(show(f"{one.title} intervals", "Scores with intervals", figures.intervals_figure(one)))
        if one.ranking and positive is not None:
            blocks += ["### Sensitivity and specificity", *_clinical(one, positive)]
            if any(row.metric("macro_auc") is not None for row in one.rows):
                blocks.append(
                    show(f"{one.title} roc", "ROC curves of the best rows", figures.roc_figure(one, positive))
                )
        blocks += _grid(one.rows, metric)
        if len(one.ranking) > 1:
            blocks += ["### Every pair", f"The same test, not adjusted, among up to {figures.MOST_PAIRED} best rows."]
            blocks.append(show(f"{one.title} pairs", "Pairwise significance", figures.pairwise_figure(one)))
        if len(timed := [entry for entry in one.ranking if not entry.row.spec.imported]) > 1:
            blocks += ["### Cost", show(f"{one.title} cost", "Score against cost", figures.cost_figure(timed, metric))]
    blocks += _spreads(rows, metric)
    if curves := [curve for curve in learning_curves_of(rows) if curve[0].metric(metric.name) is not None]:
        named = {f"{curve[-1].name}, {curve[0].spec.protocol}, {curve[0].spec.budget}": curve for curve in curves}
        figure = show("learning curves", "Score against training images", figures.learning_figure(named, metric))
        blocks += ["## Learning curves", figure]
    return files | {"README.md": page(*blocks, *appendix), "leaderboard.csv": _csv(rows, metric)}


def _link(row: Row) -> str:
    return f"[{escape(row.name)}](rows/{page_name(row)}.md){' †' if caveat(row.spec) else ''}"


def _ranking(one: Table) -> list[str]:
    metric, second = one.metric, METRICS["macro_f1" if one.metric.name == "accuracy" else "accuracy"]
    header = ["rank", "row", metric.title, "95% interval", "over seeds", second.title]
    header += ["minus best, 95% interval", "p", "Holm-adjusted p", "budget", "cost"]
    lines: list[list[str]] = []
    for entry in one.ranking:
        row, score, tested = entry.row, score_text(entry.score, metric), [NOTHING] * 3
        if entry.against_best and entry.adjusted_p is not None:
            gap = span(entry.against_best.interval, metric, " to ")
            tested = [gap, p_text(entry.against_best.test.p), p_text(entry.adjusted_p)]
        scores = f"**{score}**" if entry.with_best else score, span(entry.interval, metric), seed_range(row, metric)
        others = score_text(row.metric(second.name)), *tested, budget_text(row), cost(row)
        lines.append([entry.place, _link(row), *scores, *others])
    for row in one.unranked:
        others = score_text(row.metric(second.name)), *[NOTHING] * 3, budget_text(row), cost(row)
        lines.append([NOTHING, _link(row), *[NOTHING] * 3, *others])
    if all(len(row.runs) == 1 for row in one.rows):
        for line in (header, *lines):
            del line[4]
    legend = (
        f"≈ marks a row not distinguished from the best at the 5% level, by the {deciding_test(one.rows[0], metric)}: "
        "the interval of its difference includes zero. Holm's adjustment is over the table."
    )
    if one.unranked:
        legend += f" A row without a rank has no {metric.title}: {why_undefined(metric)}."
    caveats = sorted({caveat(row.spec) for row in one.rows} - {""})
    ranking = table(header, lines, left=(1, len(header) - 2))
    return [ranking, legend, _hardware_note(one.rows), *(f"† {text}" for text in caveats)]


def _clinical(one: Table, positive: int) -> list[str]:
    header, lines = clinical_lines(one.rows, positive)
    note = (
        f"The positive class is {escape(one.rows[0].classes[positive])}. Figures have 95% intervals, and all but AUC "
        "are in percent. A chosen threshold is each fold's own, from inner validation, for balanced accuracy."
    )
    return [note, table(header, [[escape(name), *cells] for name, *cells in lines], left=(0, 1))]


def _hardware_note(rows: Sequence[Row]) -> str:
    sources = [fold.provenance for row in rows if not row.spec.imported for fold in row.folds]
    hardware, precisions = {source.hardware for source in sources}, {source.precision for source in sources} - {None}
    if len(hardware) <= 1 and len(precisions) <= 1:
        return ""
    return (
        "These rows ran on different hardware or in different precisions, which their pages name. "
        "That changes cost, and can change a few predictions."
    )


def _grid(rows: Sequence[Row], metric: Metric) -> list[str]:
    """Returns the blocks of the table of methods by augmentations, if there are several augmentations."""
    rows = [row for row in rows if not row.spec.imported]
    augs = sorted({row.spec.aug for row in rows}, key=lambda aug: ((*_AUGS, aug).index(aug), aug))
    if len(augs) < 2:
        return []
    cells: dict[tuple[str, str], dict[str, list[str]]] = {}
    for row in rows:
        line = cells.setdefault((row.spec.method, row.spec.budget), {})
        score = score_text(row.metric(metric.name), metric)
        line.setdefault(row.spec.aug, []).append(f"{score} untuned" if row.spec.untuned else score)
    lines = [
        [escape(method), budget, *(", ".join(line.get(aug, [NOTHING])) for aug in augs)]
        for (method, budget), line in cells.items()
    ]
    return ["### Method × augmentation", table(["method", "budget", *map(escape, augs)], lines, left=(0, 1))]


def _spreads(rows: Sequence[Row], metric: Metric) -> list[str]:
    """Returns the blocks of the table of rows that were run on several splits, if there are any."""
    lines = []
    for group in spreads_of(rows):
        scores, spec = np.array([row.metric(metric.name) for row in group], float), group[0].spec
        summary = [
            score_text(value, metric) for value in (scores.mean(), scores.std(ddof=1), scores.min(), scores.max())
        ]
        lines.append([escape(spec.name), spec.protocol, spec.budget, len(group), *summary])
    header = ["row", "protocol", "budget", "split seeds", f"mean {metric.title}", "deviation", "lowest", "highest"]
    return ["## Over several splits", table(header, lines, left=(0, 1, 2))] if lines else []


def _csv(rows: Sequence[Row], metric: Metric) -> str:
    settings = ("method", "aug", "protocol", "budget", "trials", "split_seed", "train_share")
    metrics = list(rows[0].runs[0].metrics)
    bounded = dict.fromkeys([METRICS["accuracy"], metric])
    header = ["row", *settings, "seeds", *(f"{one.name}_{end}" for one in bounded for end in ("low", "high")), *metrics]
    header += ["cost_seconds", "cost_on", "results"]
    lines = []
    for row in rows:
        values = [*(end for one in bounded for end in row.sample.interval(one)), *map(row.metric, metrics)]
        rounded = [None if value is None or value != value else round(value, 6) for value in values]
        described = [row.name, *(getattr(row.spec, name) for name in settings), len(row.runs)]
        files = " ".join(f"{run.id}.json" for run in row.runs)
        lines.append([*described, *rounded, round(row.cost[0], 1), row.cost[1], files])
    return to_csv(header, lines)
