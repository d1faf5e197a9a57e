"""Rows that today's code would not give again: those of an earlier recipe, or of an earlier grouping."""

from collections.abc import Sequence

from bench.methods.registry import BUILT_IN
from bench.report.markdown import bullets, escape
from bench.report.phrases import page_name
from bench.results.across_datasets import recipe_of
from bench.results.number_phrases import percent
from bench.results.rows import Row
from bench.results.schema import Spec
from bench.tuning.space_files import shipped_space

EARLIER_RECIPE = "The earlier recipe of its budget. The same command now trains with other defaults."


def has_earlier_recipe(spec: Spec) -> bool:
    """Tells whether a built-in network's defaults, at the run's budget, have changed since the run."""
    info = BUILT_IN.get(spec.method)
    if not (info and info.is_network and info.space) or spec.own_space:
        return False
    today = shipped_space(info.space, spec.budget).defaults
    then = {name: item["default"] if isinstance(item, dict) else item for name, item in spec.space.items()}
    return any(then.get(name) != value for name, value in today.items() if name not in (*spec.fixed, "weights"))


def predecessors(row: Row, rows: Sequence[Row]) -> str:
    """Returns a section for a row's page that lists its rows on worse groupings of the dataset, if it has any."""

    def configuration(one: Row) -> tuple[object, ...]:
        return recipe_of(one), one.spec.protocol, one.spec.split_seed, one.spec.train_share

    lines = [
        f"[{escape(one.name)}]({page_name(one)}.md), in {one.groups:,} groups"
        f"{', by the earlier recipe' if has_earlier_recipe(one.spec) else ''}: accuracy {percent(one.accuracy)}%."
        for one in rows
        if one.reading > row.reading and configuration(one) == configuration(row)
    ]
    return f"\n## On other folds\n\n{bullets(lines)}\n" if lines else ""
