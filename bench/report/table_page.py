"""The page of one ranking: all its rows, with their tests, costs and figures."""

from collections.abc import Sequence

from bench.report import figures
from bench.report.earlier import EARLIER_RECIPE, has_earlier_recipe
from bench.report.glossary import key
from bench.report.markdown import bullets, escape, page, table
from bench.report.phrases import (
    budget_text,
    caveat,
    changes_text,
    cost,
    data_note,
    page_name,
    second_metric,
    seed_range,
    slug,
)
from bench.report.ranking import Table, cells_against_best
from bench.results.comparison import deciding_test, why_undefined
from bench.results.metrics import Metric
from bench.results.number_phrases import NOTHING, score_text, span
from bench.results.performance import clinical_lines
from bench.results.rows import Row

_AUGS = ("none", "random", "ria", "shift", "affine")


def table_files(one: Table, positive: int | None) -> dict[str, str]:
    """Returns the contents of a ranking's page and figures, by their paths in the leaderboard's folder."""
    files = {}

    def show(name: str, caption: str, svg: str) -> str:
        files[path := f"figures/{slug(one.title)}-{name}.svg"] = svg
        return f"![{caption}](../{path})"

    metric, timed = one.metric, [entry for entry in one.ranking if not entry.row.spec.imported]
    blocks = [
        f"# {escape(one.data.name)}: {escape(one.title)}",
        "[Leaderboard](../README.md)",
        protocol_note(one),
        key(row.spec for row in one.rows),
        *ranking_blocks(one, "../"),
    ]
    if one.ranking:
        blocks.append(show("intervals", "Scores with intervals", figures.intervals_figure(one)))
    if one.ranking and positive is not None:
        blocks += ["## Sensitivity and specificity", *_clinical(one, positive)]
        if any(row.metric("macro_auc") is not None for row in one.rows):
            blocks.append(show("roc", "ROC curves of the best rows", figures.roc_figure(one, positive)))
    if len(one.ranking) > 1:
        blocks += ["## Every pair", f"The same test, not adjusted, among up to {figures.MOST_PAIRED} best rows."]
        blocks.append(show("pairs", "Pairwise significance", figures.pairwise_figure(one)))
    blocks += [*_grid(one.rows, metric), "## Recipes and costs", *_recipes(one)]
    if len(timed) > 1:
        blocks.append(show("cost", "Score against cost", figures.cost_figure(timed, metric)))
    return files | {path_of(one): page(*blocks)}


def path_of(one: Table) -> str:
    """Returns the path of a ranking's page in the leaderboard's folder."""
    return f"tables/{slug(one.title)}.md"


def protocol_note(one: Table) -> str:
    """Returns what a ranking's protocol is, what was grouped, and any shortcuts."""
    protocol = one.rows[0].protocol
    return f"`{protocol.name}` is {protocol.description}. {data_note(one.data)}"


def ranking_blocks(one: Table, root: str, most: int | None = None) -> list[str]:
    """Returns a ranking's key, table and footnotes. `root` leads to the leaderboard's folder.

    With `most`, it has only the best rows, and no p-values.
    """
    metric, lines = one.metric, []
    for entry in one.ranking[:most]:
        score, tested = score_text(entry.score, metric), cells_against_best(entry, metric)
        scores = f"**{score}**" if entry.with_best else score, span(entry.interval, metric)
        lines.append([entry.place, _link(entry.row, root), *scores, *tested])
    lines += [[NOTHING, _link(row, root), *[NOTHING] * 5] for row in one.unranked if not most]
    header = ["rank", "row", "score", "interval", "minus best", "p", "Holm p"]
    if most:
        header[-2:] = ["budget"]
        for line, entry in zip(lines, one.ranking, strict=False):
            line[-2:] = [NOTHING if entry.row.spec.imported else entry.row.spec.budget]
    legend = (
        f"The score is {metric.title}{', in percent,' if metric.is_share else ''} over all test predictions, and "
        "intervals are at 95%. ≈ marks a row not distinguished from the best, by the "
        f"{deciding_test(one.rows[0], metric)}: the interval of its difference includes zero."
    )
    if not most:
        legend += " Holm's p is adjusted over the table."
    if one.unranked:
        legend += (
            f" {len(one.unranked)} row(s) have no rank, as {metric.title} {why_undefined(metric).removeprefix('it ')}."
        )
    notes = [f"† {text}" for text in sorted({caveat(row.spec) for row in one.rows[:most]} - {""})]
    if any(has_earlier_recipe(row.spec) for row in one.rows[:most]):
        notes.append(f"‡ {EARLIER_RECIPE}")
    return [legend, table(header, lines, left=(1,)), *notes]


def _link(row: Row, root: str) -> str:
    marks = (" †" if caveat(row.spec) else "") + (" ‡" if has_earlier_recipe(row.spec) else "")
    return f"[{escape(row.name)}]({root}rows/{page_name(row)}.md){marks}"


def _recipes(one: Table) -> list[str]:
    metric, second = one.metric, second_metric(one.metric)
    header = ["row", "over seeds", second.title, "budget", "cost"]
    lines = [
        [escape(row.name), seed_range(row, metric), score_text(row.metric(second.name)), budget_text(row), cost(row)]
        for row in one.rows
    ]
    if all(len(row.runs) == 1 for row in one.rows):
        for line in (header, *lines):
            del line[1]
    note = (
        "Cost is the time of one core or GPU, for all folds and their tuning. A frozen layer's outputs are charged to "
        f"every row that uses them, even if they were cached. {_hardware_note(one.rows)}"
    )
    changed = (f"{escape(row.name)} has {escape(text)}." for row in one.rows if (text := changes_text(row.spec)))
    return [note.strip(), table(header, lines, left=(0, len(header) - 2)), bullets(changed)]


def _clinical(one: Table, positive: int) -> list[str]:
    header, lines = clinical_lines(one.rows, positive)
    note = (
        f"The positive class is {escape(one.rows[0].classes[positive])}. Figures have 95% intervals, and all but AUC "
        "are in percent. A chosen threshold is each fold's own, from inner validation, for balanced accuracy."
    )
    lines = [[escape(name), *cells] for name, *cells in lines]
    rates = table(header[:4], [line[:4] for line in lines], left=(0, 1))
    return [note, rates, table([header[0], *header[4:]], [[line[0], *line[4:]] for line in lines])]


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
    return ["## Method × augmentation", table(["method", "budget", *map(escape, augs)], lines, left=(0, 1))]
