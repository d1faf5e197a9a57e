"""One row's confusion matrix, ROC, calibration, training curves and tuning."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.report.canvas import BLUE, GREY, ORANGE, short, styled, to_svg
from bench.results.metrics import METRICS, Metric, ratio, reliability, roc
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
    columns = min(len(panels), 2)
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
    if len(counts) <= _MOST_NAMED:
        edges = np.arange(len(counts) + 1) - 0.5
        axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
        axes.invert_yaxis()
    else:  # a shape for each cell would make a huge file
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(title="Confusion (shade: share of the true class)", xlabel="predicted", ylabel="true")
    if len(counts) <= _MOST_NAMED:
        names = [short(name, 14) for name in row.classes]
        axes.set_xticks(range(len(names)), names, rotation=25 if len(names) <= 6 else 35, ha="right", fontsize=8)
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
    if len(present) > _MOST_NAMED:
        alarms = np.linspace(0, 1, 201)
        hits = np.mean([np.interp(alarms, *roc(labels == label, probabilities[:, label])) for label in present], axis=0)
        axes.plot(alarms, hits, linewidth=1.2, label=f"mean of {len(present)} classes")
        axes.legend(loc="lower right")
    elif present:
        lines = [axes.plot(*roc(labels == label, probabilities[:, label]), linewidth=1.2)[0] for label in present]
        legend = axes.legend(lines, ["class"] * len(lines), loc="lower right")
        for text, label in zip(legend.get_texts(), present, strict=True):  # a leading _ would hide a label
            text.set_text(short(row.classes[label], 20))
    axes.set(title="ROC, each class against the rest", xlabel="false positive rate", ylabel="true positive rate")


def _calibration(axes: Axes, row: Row) -> None:
    confidence, accuracy, count = reliability(row.predictions)
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="perfect calibration")
    axes.legend(loc="upper left")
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
    metric = METRICS[row.spec.inner_metric]
    values, scale = np.array(scores, dtype=float), _inner_scale(metric)
    numbers = np.arange(values.shape[1])
    axes.plot(
        np.tile(numbers, len(values)), scale * values.ravel(), ".", color=GREY, markersize=3, label="unpruned trials"
    )
    best_so_far = scale * np.fmax.accumulate(values, axis=1).mean(axis=0)
    axes.plot(numbers, best_so_far, color=ORANGE, label="best so far, mean of folds")
    axes.legend(loc="lower right")
    axes.margins(y=0.25)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(title="Tuning", xlabel="trial", ylabel=_inner_label(metric))


def _inner_scale(metric: Metric) -> int:
    """Returns the factor that turns a trial's stored value into the figure that is shown."""
    return metric.sign * (100 if metric.is_share else 1)


def _inner_label(metric: Metric) -> str:
    return f"inner {metric.title}, %" if metric.is_share else f"inner {metric.title}"


@styled()
def trials_figure(row: Row) -> str:
    """Returns an SVG of the trials' inner scores against each tuned parameter, with each fold's choice marked."""
    metric = METRICS[row.spec.inner_metric]
    tuned = {name: item for name, item in row.spec.space.items() if isinstance(item, dict)}
    trials = [
        (trial, trial is fold.best_trial) for fold in row.folds for trial in fold.trials if trial.value is not None
    ]
    kinds = {
        "pruned, at its last score": ([trial for trial, _ in trials if trial.state == "pruned"], "x", "#c4c8ce"),
        "finished": ([trial for trial, chosen in trials if trial.state == "complete" and not chosen], "o", BLUE),
        "chosen by its fold": ([trial for trial, chosen in trials if chosen], "*", ORANGE),
    }
    columns = min(len(tuned), 3)
    lines = math.ceil(len(tuned) / columns)
    figure = Figure(figsize=(3.2 * max(columns, 2), 2.8 * lines + 0.5))
    figure.subplots_adjust(0.1, 0.2 / lines, 0.98, 1 - 0.15 / lines, wspace=0.3, hspace=0.35)
    for number, (name, item) in enumerate(tuned.items(), 1):
        axes = figure.add_subplot(lines, columns, number, xscale="log" if item.get("log") else "linear")
        choices: Any = item.get("choices")
        for label, (members, marker, colour) in kinds.items():
            shown = [trial for trial in members if name in trial.params]
            places: list[Any] = [
                choices.index(trial.params[name]) if choices else trial.params[name] for trial in shown
            ]
            scores = [_inner_scale(metric) * (trial.value or 0) for trial in shown]
            axes.plot(places, scores, marker, color=colour, markersize=9 if marker == "*" else 4, label=label)
        if choices:
            axes.set_xticks(range(len(choices)), [short(str(choice), 12) for choice in choices])
            axes.set_xlim(-0.5, len(choices) - 0.5)
        if item.get("log"):
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        axes.set(xlabel=short(name), ylabel=_inner_label(metric))
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncols=3)
    return to_svg(figure, crop=False)
