"""The overview of several datasets' leaderboards."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bench.report import figures
from bench.report.glossary import key
from bench.report.markdown import bullets, escape, page, table
from bench.report.phrases import changes_text, data_note
from bench.report.ranking import Table
from bench.results.across_datasets import AcrossDatasets, across_datasets, recipe_of
from bench.results.comparison import ALPHA
from bench.results.number_phrases import NOTHING, counted, p_text, score_text, span
from bench.results.rows import Row

_FIGURE = "figures/critical-difference.svg"
_DATASETS_ACROSS = 4


class Part(NamedTuple):
    """One dataset: its name, the path of its leaderboard from the overview, and its main ranking."""

    name: str
    link: str
    table: Table


def overview_files(parts: Sequence[Part], name: str) -> dict[str, str]:
    """Returns the overview page, which is called `name`, and its figure, by their paths."""
    listed = (
        f"[{escape(part.name)}]({part.link}), by {part.table.metric.title} under {escape(part.table.title)}: "
        f"{data_note(part.table.data)}"
        for part in parts
    )
    rows = [[entry.row for entry in part.table.ranking] for part in parts]
    compared = _on_several(rows)
    names = _recipe_names(compared)
    blocks, files = [f"# Overview of {counted(len(parts), 'dataset')}", bullets(listed)], {}
    blocks.append(key(row.spec for row in compared))
    if across := across_datasets([(part.table.metric, ranked) for part, ranked in zip(parts, rows, strict=True)]):
        shown = [names[recipe_of(one.rows[0])] for one in across.standings]
        ranks = [one.mean_rank for one in across.standings]
        files[_FIGURE] = figures.critical_difference_figure(shown, ranks, across.critical_difference)
        blocks += ["## Over all the datasets", *_standings(across, shown, parts), f"![Mean ranks]({_FIGURE})"]
    else:
        blocks.append("Fewer than two recipes have been run on every dataset, so there are no mean ranks.")
    blocks.append("## On each dataset")
    if len(compared) < sum(map(len, rows)):
        blocks.append("A recipe that was run on only one dataset is on that dataset's leaderboard alone.")
    for start in range(0, len(parts), _DATASETS_ACROSS):
        blocks.append(_scores(parts[start : start + _DATASETS_ACROSS], names))
    return files | {name: page(*blocks)}


def _on_several(rankings: list[list[Row]]) -> list[Row]:
    """Returns the rows whose recipe is in more than one ranking, or all the rows if none is."""
    counts = Counter(recipe for ranked in rankings for recipe in set(map(recipe_of, ranked)))
    rows = [row for ranked in rankings for row in ranked]
    return [row for row in rows if counts[recipe_of(row)] > 1] or rows


def _recipe_names(rows: list[Row]) -> dict[str, str]:
    """Returns a name for each recipe, with its budget and changes where others have its method and augmentation."""
    recipes, names = {recipe_of(row): row.spec for row in rows}, {}
    for recipe, spec in recipes.items():
        details = [spec.budget, "untuned" if spec.untuned else "", changes_text(spec)]
        is_shared = sum(other.name == spec.name for other in recipes.values()) > 1
        names[recipe] = ", ".join(filter(None, [spec.name, *details])) if is_shared else spec.name
    return names


def _standings(across: AcrossDatasets, names: list[str], parts: Sequence[Part]) -> list[str]:
    metric = next((part.table.metric for part in parts if not part.table.metric.is_share), parts[0].table.metric)
    lines = [
        [
            escape(name),
            f"{one.mean_rank:.2f}",
            "{:.2f}–{:.2f}".format(*one.rank_interval),
            score_text(one.mean_distance, metric),
            span(one.distance_interval, metric),
        ]
        for name, one in zip(names, across.standings, strict=True)
    ]
    note = (
        "These recipes were run on every dataset. The distance is from the best of them, in each dataset's own metric. "
        "Intervals are at 95%, from resampling each dataset's groups, and so say nothing of other datasets."
    )
    test = "Friedman's test needs three recipes."
    if across.friedman_p is not None:
        finding = "finds that they differ" if across.friedman_p < ALPHA else "does not show that they differ"
        test = f"Friedman's test {finding} (p {p_text(across.friedman_p)}). It needs many datasets to have power."
    return [f"{note} {test}", table(["recipe", "mean rank", "interval", "mean distance", "interval"], lines)]


def _scores(parts: Sequence[Part], names: dict[str, str]) -> str:
    columns = [
        {recipe_of(entry.row): score_text(entry.score, part.table.metric) for entry in reversed(part.table.ranking)}
        for part in parts
    ]
    lines = [[escape(name), *(column.get(recipe, NOTHING) for column in columns)] for recipe, name in names.items()]
    return table(["recipe", *(escape(part.name) for part in parts)], lines)
