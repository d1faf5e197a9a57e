"""Figures that set rows side by side."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bench.report.canvas import BLUE, GREY, ORANGE, Label, label_points, short, styled, to_svg
from bench.report.ranking import Ranked, Table
from bench.results.comparison import ALPHA, estimate_difference
from bench.results.metrics import METRICS, Metric, roc
from bench.results.number_phrases import score_text
from bench.results.rows import Row

_UNITS = {"s": 1, "min": 60, "h": 3600}
MOST_PAIRED = 10
MOST_CURVES = 5


def _scale(metric: Metric) -> int:
    return 100 if metric.is_share else 1


def _axis(metric: Metric) -> str:
    return f"{metric.title}, %" if metric.is_share else metric.title


def _names(ranking: Sequence[Ranked]) -> list[str]:
    return [f"{entry.rank}. {short(entry.row.name)}" for entry in ranking]


@styled()
def intervals_figure(table: Table, most: int | None = None) -> str:
    """Returns an SVG of each row's score, or of the `most` best rows', with its 95% interval."""
    ranking, scale = table.ranking[:most], _scale(table.metric)
    figure = Figure(figsize=(6.5, 0.7 + 0.24 * len(ranking)))
    axes = figure.add_subplot()
    colours = [BLUE if entry.with_best else GREY for entry in ranking]
    lows, highs = scale * np.array([entry.interval for entry in ranking]).T
    axes.hlines(range(len(ranking)), lows, highs, colors=colours, linewidth=2)
    axes.scatter([scale * entry.score for entry in ranking], range(len(ranking)), 24, colours, zorder=3)
    axes.set_yticks(range(len(ranking)), _names(ranking))
    axes.set(ylim=(len(ranking) - 0.4, -0.6), xlabel=f"{_axis(table.metric)}, with its 95% interval")
    if any(entry.p is not None for entry in ranking):
        kinds = {"the best, or not distinguished from it": BLUE, "worse than the best": GREY}
        handles = [Line2D([], [], color=colour, marker="o", label=label) for label, colour in kinds.items()]
        axes.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    axes.grid(axis="x")
    return to_svg(figure)


@styled()
def pairwise_figure(table: Table) -> str:
    """Returns an SVG grid that shows, for every pair of the best rows, whether one is significantly better."""
    ranking = table.ranking[:MOST_PAIRED]
    size = len(ranking)
    outcome = np.full((size, size), np.nan)
    for above, below in itertools.combinations(range(size), 2):
        p = estimate_difference(ranking[above].row, ranking[below].row, table.metric).test.p
        outcome[above, below], outcome[below, above] = (2, 0) if p < ALPHA else (1, 1)
    side = 1.6 + 0.17 * size
    figure = Figure(figsize=(side, side))
    axes = figure.add_subplot()
    colours = {"worse": ORANGE, "not distinguished": "#e6e8eb", "better": BLUE}
    edges, palette = np.arange(size + 1) - 0.5, ListedColormap(list(colours.values()))
    axes.pcolormesh(edges, edges, outcome, cmap=palette, vmin=0, vmax=2, edgecolors="white", linewidth=0.5)
    axes.set_yticks(range(size), _names(ranking), fontsize=8)
    axes.set_xticks(range(size), [str(entry.rank) for entry in ranking], fontsize=8)
    axes.invert_yaxis()
    patches = [Patch(color=colour, label=label) for label, colour in reversed(colours.items())]
    axes.legend(handles=patches, title="Row against column", loc="upper left", bbox_to_anchor=(1, 1))
    return to_svg(figure)


@styled()
def roc_figure(table: Table, positive: int) -> str:
    """Returns an SVG of the best rows' ROC curves, for two classes. A row's curve pools its folds and seeds."""
    figure = Figure(figsize=(4.2, 4.2))
    axes = figure.add_subplot(aspect="equal")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for entry in [entry for entry in table.ranking if entry.row.predictions.probabilities is not None][:MOST_CURVES]:
        given, auc = entry.row.predictions, score_text(entry.row.metric("macro_auc"), METRICS["macro_auc"])
        assert given.probabilities is not None
        curve = roc(given.labels == positive, given.probabilities[:, positive])
        axes.plot(*curve, linewidth=1.4, label=f"{_names([entry])[0]} (AUC {auc})")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xlabel="1 − specificity", ylabel="sensitivity")
    axes.set_title(f"Positive class: {short(table.rows[0].classes[positive])}", loc="left")
    axes.grid()
    return to_svg(figure)


@styled()
def cost_figure(ranking: Sequence[Ranked], metric: Metric) -> str:
    """Returns an SVG of score against cost, which highlights the rows that no cheaper row beats."""
    figure = Figure(figsize=(6.5, 4 if len(ranking) < 16 else 5.5))
    axes = figure.add_subplot()
    costs, labels = [max(entry.row.cost[0], 1) for entry in ranking], []
    for number, (entry, seconds) in enumerate(zip(ranking, costs, strict=True), 1):
        unbeaten = seconds <= min(costs[:number])
        place, colour = (seconds, _scale(metric) * entry.score), BLUE if unbeaten else GREY
        marker = "o" if entry.row.cost[1] == "CPU" else "^"
        axes.scatter(*place, 24, colour, marker=marker, label=_names([entry])[0] if unbeaten else None)
        labels.append(Label(str(entry.rank), place, colour))
    axes.legend(title="No cheaper row is better", loc="upper left", bbox_to_anchor=(1, 1))
    counts = (1, 2, 5, 10, 20) if max(costs) < 30 * min(costs) else (1, 10)
    ticks = {count * size: f"{count} {unit}" for unit, size in _UNITS.items() for count in counts} | {360_000: "100 h"}
    axes.set_xscale("log")
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()
    axes.set_xlim(min(costs) / 2, max(costs) * 2)
    axes.set(xlabel="cost: time of a core (●) or a GPU (▲)", ylabel=_axis(metric))
    axes.set_title("Numbers are ranks. A grey row is beaten by a cheaper one", loc="left")
    label_points(axes, labels)
    axes.grid()
    return to_svg(figure)


@styled()
def learning_figure(curves: Mapping[str, Sequence[Row]], metric: Metric) -> str:
    """Returns an SVG of score against the number of training images, with a line for each named curve."""
    figure = Figure(figsize=(6.5, 4))
    axes = figure.add_subplot()
    for name, rows in curves.items():
        sizes = [row.train_images for row in rows]
        (line,) = axes.plot(
            sizes,
            _scale(metric) * np.array([row.metric(metric.name) for row in rows], float),
            marker="o",
            label=short(name),
        )
        lows, highs = _scale(metric) * np.array([row.sample.interval(metric) for row in rows]).T
        axes.fill_between(sizes, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="training images", ylabel=f"{_axis(metric)}, with its 95% interval", xlim=(0, None))
    axes.legend(loc="lower right")
    axes.grid()
    return to_svg(figure)


@styled()
def critical_difference_figure(names: Sequence[str], mean_ranks: Sequence[float], critical: float) -> str:
    """Returns an SVG of recipes' mean ranks, best first, with a bar along each run of them that is not told apart."""
    figure = Figure(figsize=(6.5, 1.2 + 0.28 * len(names)))
    axes = figure.add_subplot()
    ranks, count = np.array(mean_ranks), len(names)
    axes.scatter(ranks, range(count), 28, BLUE, zorder=3, label="mean rank")
    last_within = {
        int(np.searchsorted(ranks, rank + critical)) - 1: at for at, rank in reversed(list(enumerate(ranks)))
    }
    runs = [(first, last) for last, first in sorted(last_within.items()) if last > first]
    for number, (first, last) in enumerate(runs):
        place, label = count * (1.04 + 0.025 * number), None if number else "not distinguished (Nemenyi, 5%)"
        axes.plot([place, place], [first, last], color=ORANGE, linewidth=3, label=label)
    axes.plot([1, 1 + critical], [-1, -1], color=GREY, marker="|", label=f"critical difference, {critical:.2f}")
    axes.set_yticks(range(count), list(map(short, names)))
    axes.set(ylim=(count - 0.5, -1.6), xlabel="mean rank over the datasets; 1 is best")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    axes.grid(axis="x")
    return to_svg(figure)
