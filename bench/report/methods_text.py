"""The methods paragraph of a paper, written from the results."""

from collections.abc import Iterator, Sequence

from bench.report.markdown import escape, page
from bench.report.phrases import caveat, credit
from bench.report.ranking import Table
from bench.results.comparison import DELONG, FLOORED_T, PAIRED, deciding_test
from bench.results.data_phrases import data_sentences
from bench.results.intervals import RESAMPLES
from bench.results.metrics import METRICS
from bench.results.rows import Row

_TESTS = {
    FLOORED_T: "a t-test with the correction of Nadeau and Bengio (2003), whose variance between folds was not allowed "
    "below that expected from resampling the groups",
    PAIRED: "a paired t-test whose standard error came from the same resamples",
    DELONG: "the test of DeLong et al. (1988)",
}


def methods_page(tables: Sequence[Table], positive: int | None) -> str:
    """Returns a Markdown page with a paragraph for each ranking."""
    blocks = ["# Methods", "A draft, written from the stored results. Add how the images were collected and labelled."]
    for table in tables:
        sentences = [
            *_data(table, positive),
            *_training(table.rows),
            _statistics(table, positive),
            _versions(table.rows),
        ]
        blocks += [f"## {escape(table.title)}", " ".join(filter(None, sentences))]
    return page(*blocks)


def _data(table: Table, positive: int | None) -> Iterator[str]:
    first, data = table.rows[0], table.data
    classes = f"{len(first.classes)} classes"
    if len(first.classes) <= 12:
        classes += f" ({_listed(first.classes)})"
    grouping, *shortcuts = data_sentences(data)
    yield f"The dataset, {escape(data.name)}, has {classes}. We used {escape(grouping)}"
    yield from map(escape, shortcuts)
    yield credit(data)
    if positive is not None:
        yield f"The positive class was {escape(first.classes[positive])}."
    yield f"Each method was evaluated by {first.protocol.description}, on the same test images."
    yield f"These numbered {len(set(first.sample.images)):,}, and no group was divided between training and testing."


def _training(rows: Sequence[Row]) -> Iterator[str]:
    by_recipe: dict[str, list[str]] = {}
    for row in rows:
        by_recipe.setdefault(_recipe(row), []).append(row.name)
    yield from (f"{_listed(names)} {recipe}." for recipe, names in by_recipe.items())
    yield from sorted({caveat(row.spec) for row in rows})


def _recipe(row: Row) -> str:
    spec = row.spec
    recipe = f"used fixed hyperparameters, at the {spec.budget} budget"
    if spec.imported:
        recipe = "came from predictions made outside the benchmark"
    elif spec.trials:
        recipe = (
            f"had hyperparameters chosen within each training part, from {spec.trials} Optuna trials scored by "
            f"{METRICS[spec.inner_metric].title} on inner validation splits, at the {spec.budget} budget"
        )
    if spec.fixed:
        recipe += f" but for {escape(', '.join(f'{name} {value}' for name, value in sorted(spec.fixed.items())))}"
    return recipe + (f", with figures averaged over {len(row.runs)} training seeds" if len(row.runs) > 1 else "")


def _statistics(table: Table, positive: int | None) -> str:
    text = (
        f"The primary metric was {table.metric.title}, over the pooled test predictions, with a 95% percentile "
        f"interval from {RESAMPLES:,} bootstrap resamples of whole groups."
    )
    if len(table.ranking) > 1:
        text += (
            f" Each method was compared with the best by {_TESTS[deciding_test(table.rows[0], table.metric)]}, "
            "two-sided at the 5% level; Holm-adjusted p-values are given as well."
        )
    if positive is not None:
        text += " Sensitivity, specificity and predictive values have Wilson intervals at the effective sample size."
        if any(row.thresholds is not None for row in table.rows):
            text += " Thresholds were chosen within each training part, by Youden's index on inner validation."
    return text


def _versions(rows: Sequence[Row]) -> str:
    versions: dict[str, set[str]] = {}
    for name, version in (item for row in rows for fold in row.folds for item in fold.provenance.versions.items()):
        versions.setdefault(name, set()).add(version)
    listed = [f"{name} {' and '.join(sorted(found))}" for name, found in sorted(versions.items())]
    return f"The software was {escape('; '.join(listed))}." if listed else ""


def _listed(names: Sequence[str]) -> str:
    *others, last = map(escape, names)
    return f"{', '.join(others)} and {last}" if others else last
