"""Figures that set rows side by side."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.report.canvas import BLUE, GREY, ORANGE, Label, label_points, short, styled, to_svg
from bench.report.ranking import Ranked
from bench.results.bootstrap import accuracy_interval
from bench.results.comparison import ALPHA, adjusted_p
from bench.results.rows import Row

_UNITS = {"s": 1, "min": 60, "h": 3600}


def _names(ranking: Sequence[Ranked]) -> list[str]:
    return [f"{entry.rank}. {short(entry.row.name)}" for entry in ranking]


@styled()
def intervals_figure(ranking: Sequence[Ranked]) -> str:
    """Returns an SVG of each row's accuracy, with its 95% interval."""
    figure = Figure(figsize=(6.5, 0.7 + 0.24 * len(ranking)))
    axes = figure.add_subplot()
    colours = [BLUE if entry.with_best else GREY for entry in ranking]
    lows, highs = 100 * np.array([entry.interval for entry in ranking]).T
    axes.hlines(range(len(ranking)), lows, highs, colors=colours, linewidth=2)
    axes.scatter([100 * entry.row.accuracy for entry in ranking], range(len(ranking)), 24, colours, zorder=3)
    axes.set_yticks(range(len(ranking)), _names(ranking))
    axes.set(ylim=(len(ranking) - 0.4, -0.6), xlabel="accuracy, %, with its 95% interval")
    if any(entry.p is not None for entry in ranking):
        axes.set_title("Blue: the best, and rows not distinguished from it", loc="left")
    axes.grid(axis="x")
    return to_svg(figure)


@styled()
def pairwise_figure(ranking: Sequence[Ranked]) -> str:
    """Returns an SVG grid that shows, for every pair of rows, whether one is significantly more accurate."""
    size = len(ranking)
    pairs = list(itertools.combinations(range(size), 2))
    outcome = np.full((size, size), np.nan)
    for (above, below), p in zip(pairs, adjusted_p([(ranking[a].row, ranking[b].row) for a, b in pairs]), strict=True):
        outcome[above, below], outcome[below, above] = (2, 0) if p < ALPHA else (1, 1)
    side = 1.6 + 0.17 * size
    figure = Figure(figsize=(side, side))
    axes = figure.add_subplot()
    colours = {"less accurate": ORANGE, "not distinguished": "#e6e8eb", "more accurate": BLUE}
    edges, palette = np.arange(size + 1) - 0.5, ListedColormap(list(colours.values()))
    axes.pcolormesh(edges, edges, outcome, cmap=palette, vmin=0, vmax=2, edgecolors="white", linewidth=0.5)
    axes.set_yticks(range(size), _names(ranking), fontsize=8)
    axes.set_xticks(range(size), [str(entry.rank) for entry in ranking], fontsize=8 if size < 12 else 6)
    axes.invert_yaxis()
    patches = [Patch(color=colour, label=label) for label, colour in reversed(colours.items())]
    axes.legend(handles=patches, title="Row against column", loc="upper left", bbox_to_anchor=(1, 1))
    return to_svg(figure)


@styled()
def cost_figure(ranking: Sequence[Ranked]) -> str:
    """Returns an SVG of accuracy against cost, which highlights the rows that no cheaper row beats."""
    figure = Figure(figsize=(6.5, 4 if len(ranking) < 16 else 5.5))
    axes = figure.add_subplot()
    costs, labels = [max(entry.row.cost[0], 1) for entry in ranking], []
    for entry, seconds in zip(ranking, costs, strict=True):
        unbeaten = seconds <= min(costs[: entry.rank])
        place, colour = (seconds, 100 * entry.row.accuracy), BLUE if unbeaten else GREY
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
    axes.set(xlabel="cost: time of a core (●) or a GPU (▲)", ylabel="accuracy, %")
    axes.set_title("Numbers are ranks", loc="left")
    label_points(axes, labels)
    axes.grid()
    return to_svg(figure)


@styled()
def learning_figure(curves: Mapping[str, Sequence[Row]]) -> str:
    """Returns an SVG of accuracy against the number of training images, with a line for each named curve."""
    figure = Figure(figsize=(6.5, 4))
    axes = figure.add_subplot()
    for name, rows in curves.items():
        sizes = [row.train_images for row in rows]
        (line,) = axes.plot(sizes, [100 * row.accuracy for row in rows], marker="o", label=short(name))
        lows, highs = 100 * np.array([accuracy_interval(row) for row in rows]).T
        axes.fill_between(sizes, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="training images", ylabel="accuracy, %, with its 95% interval", xlim=(0, None))
    axes.legend(loc="lower right")
    axes.grid()
    return to_svg(figure)
