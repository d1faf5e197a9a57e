"""The page of rows that were run on several splits, or on several shares of the training images."""

from collections.abc import Sequence

import numpy as np

from bench.report import figures
from bench.report.markdown import escape, page, table
from bench.report.ranking import learning_curves_of, spreads_of
from bench.results.metrics import Metric
from bench.results.number_phrases import score_text
from bench.results.rows import Row

VARIATIONS = "tables/variations.md"
_FIGURE = "figures/learning-curves.svg"


def variations_files(rows: Sequence[Row], metric: Metric) -> dict[str, str]:
    """Returns the page and its figure by their paths, or nothing if no row was varied."""
    blocks, files = _spreads(rows, metric), {}
    if curves := [curve for curve in learning_curves_of(rows) if curve[0].metric(metric.name) is not None]:
        files[_FIGURE] = figures.learning_figure(_by_name(curves), metric)
        blocks += ["## Learning curves", f"![Score against training images](../{_FIGURE})"]
    if blocks:
        files[VARIATIONS] = page("# Other splits and sizes", "[Leaderboard](../README.md)", *blocks)
    return files


def _by_name(curves: Sequence[list[Row]]) -> dict[str, list[Row]]:
    """Returns the curves by their names in the legend. Those that would share a name get their last row's id too."""
    names = [f"{curve[0].spec.name}, {curve[0].spec.protocol}, {curve[0].spec.budget}" for curve in curves]
    return {
        name if names.count(name) == 1 else f"{name}, @{curve[-1].id[:6]}": curve
        for name, curve in zip(names, curves, strict=True)
    }


def _spreads(rows: Sequence[Row], metric: Metric) -> list[str]:
    lines = []
    for group in spreads_of(rows):
        scores, spec = np.array([row.metric(metric.name) for row in group], float), group[0].spec
        summary = [score_text(one, metric) for one in (scores.mean(), scores.std(ddof=1), scores.min(), scores.max())]
        lines.append([escape(spec.name), spec.protocol, spec.budget, len(group), *summary])
    header = ["row", "protocol", "budget", "splits", "mean", "SD", "lowest", "highest"]
    note = f"The same method's {metric.title}, as the seed of the split changes."
    return ["## Over several splits", note, table(header, lines, left=(0, 1, 2))] if lines else []
