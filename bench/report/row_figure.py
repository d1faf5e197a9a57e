"""One row's confusion matrix, ROC, calibration, training curves and tuning."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.report.canvas import BLUE, GREY, ORANGE, short, styled, to_svg
from bench.results.metrics import METRICS, ratio, reliability, roc
from bench.results.rows import Row

_MOST_NAMED = 12


@styled()
def row_figure(row: Row) -> str:
    """Returns an SVG of the row's confusion matrix, and of each other panel that it has data for."""
    panels = [_confusion]
    if row.predictions.probabilities is not None:
        panels += [_roc, _calibration]
    if any(fold.curves for fold in row.folds):
        panels.append(_curves)
    if any(fold.trials for fold in row.folds):
        panels.append(_tuning)
    columns = min(len(panels), 3)
    lines = math.ceil(len(panels) / columns)
    width, height = 3.6 * columns + 0.8, 3.6 * lines + 0.2
    figure = Figure(figsize=(width, height))
    # Fixed margins: fitting them to the text would double the time of a leaderboard.
    figure.subplots_adjust(1.4 / width, 0.9 / height, 1 - 0.15 / width, 1 - 0.35 / height, wspace=0.28, hspace=0.48)
    for number, draw in enumerate(panels, 1):
        draw(figure.add_subplot(lines, columns, number), row)
    return to_svg(figure, crop=False)


def _confusion(axes: Axes, row: Row) -> None:
    counts = row.predictions.confusion / (len(row.runs) / row.sample.shares.mean())  # each image counts once
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    edges = np.arange(len(counts) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    axes.invert_yaxis()
    axes.set(title="Confusion", xlabel="predicted", ylabel="true")
    if len(counts) <= _MOST_NAMED:
        names = [short(name, 14) for name in row.classes]
        axes.set_xticks(range(len(names)), names, rotation=25, ha="right", fontsize=8)
        axes.set_yticks(range(len(names)), names, fontsize=8)
        size = min(9, 60 / len(names))
        for (true, called), count in np.ndenumerate(counts):
            colour = "white" if shares[true, called] > 0.55 else "black"
            axes.text(
                called, true, f"{count:.1f}".removesuffix(".0"), ha="center", va="center", color=colour, fontsize=size
            )


def _roc(axes: Axes, row: Row) -> None:
    labels, probabilities = row.predictions.labels, row.predictions.probabilities
    assert probabilities is not None
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    present = [label for label in np.unique(labels) if (labels != label).any()]
    lines = [axes.plot(*roc(labels == label, probabilities[:, label]), linewidth=1.2)[0] for label in present]
    if 0 < len(lines) <= _MOST_NAMED:
        legend = axes.legend(lines, ["class"] * len(lines), loc="lower right")
        for text, label in zip(legend.get_texts(), present, strict=True):  # a leading _ would hide a label
            text.set_text(short(row.classes[label], 20))
    axes.set(title="ROC, each class against the rest", xlabel="false positive rate", ylabel="true positive rate")


def _calibration(axes: Axes, row: Row) -> None:
    confidence, accuracy, count = reliability(row.predictions)
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(confidence, accuracy, color=BLUE, linewidth=1)
    axes.scatter(confidence, accuracy, 8 + 200 * count / count.sum(), color=BLUE)
    axes.set(title="Calibration (area: images)", xlabel="confidence", ylabel="accuracy")


def _curves(axes: Axes, row: Row) -> None:
    names = list(dict.fromkeys(name for fold in row.folds for name in fold.curves))
    for name in [name for name in names if name.endswith("/loss")] or names:
        curves = [fold.curves[name] for fold in row.folds if name in fold.curves]
        epochs = sorted({epoch for curve in curves for epoch in curve})
        values = np.array([[curve.get(epoch, np.nan) for epoch in epochs] for curve in curves])
        (line,) = axes.plot(epochs, np.nanmean(values, axis=0), marker=".", label=short(name))
        lowest, highest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        axes.fill_between(epochs, lowest, highest, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.legend(loc="upper right")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(title="Final fit: mean and range of folds", xlabel="epoch", ylabel="training loss")


def _tuning(axes: Axes, row: Row) -> None:
    scores = [[trial.value if trial.state == "complete" else np.nan for trial in fold.trials] for fold in row.folds]
    metric = METRICS[row.spec.metric]
    values, scale = np.array(scores, dtype=float), metric.sign * (100 if metric.is_share else 1)
    numbers = np.arange(values.shape[1])
    axes.plot(
        np.tile(numbers, len(values)), scale * values.ravel(), ".", color=GREY, markersize=3, label="unpruned trials"
    )
    best_so_far = scale * np.fmax.accumulate(values, axis=1).mean(axis=0)
    axes.plot(numbers, best_so_far, color=ORANGE, label="best so far, mean of folds")
    axes.legend(loc="lower right")
    axes.margins(y=0.25)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(title="Tuning", xlabel="trial", ylabel=f"inner {metric.title}{', %' if metric.is_share else ''}")
