"""The leaderboard's front page: the findings, the top of the main ranking, and links to all else."""

from collections.abc import Iterator, Sequence

from bench.report import figures
from bench.report.glossary import key, method_text
from bench.report.markdown import bullets, escape, page
from bench.report.phrases import credit, why_this_metric
from bench.report.ranking import Table
from bench.report.table_page import path_of, protocol_note, ranking_blocks
from bench.results.number_phrases import counted, score_text, span
from bench.results.rows import Row, latest_data

_ROWS_SHOWN = 10
_FIGURE = "figures/best-intervals.svg"


def front_page(
    rows: Sequence[Row], tables: Sequence[Table], study: Sequence[str], links: Sequence[str]
) -> dict[str, str]:
    """Returns the README and its figure, by their paths. `study` has blocks on the papers, and `links` list items."""
    data, files = latest_data(run for row in rows for run in row.runs), {}
    blocks = [f"# Leaderboard: {escape(data.name)}"]
    if tables:
        main = tables[0]
        intro = f"{data.images:,} images in {len(rows[0].classes)} classes, ranked by {main.metric.title} over"
        blocks += [f"{intro} the same folds. A row is a method and its augmentation. {credit(data)}".strip()]
        blocks += [bullets([*_findings(tables), why_this_metric(rows, main.metric)]), *study]
        blocks += [f"## The best under {escape(main.title)}", protocol_note(main)]
        blocks += [key(row.spec for row in main.rows[:_ROWS_SHOWN]), *ranking_blocks(main, "", _ROWS_SHOWN)]
        if main.ranking:
            files[_FIGURE] = figures.intervals_figure(main, _ROWS_SHOWN)
            blocks.append(f"![Scores with intervals]({_FIGURE})")
    pages = [
        f"[{escape(one.title)}]({path_of(one)}): {counted(len(one.rows), 'row')}, "
        f"by {one.rows[0].protocol.description}."
        for one in tables
    ]
    downloads = (
        "For a paper: [the tables in LaTeX](table.tex), [a methods paragraph](methods.md), "
        "[every row as CSV](leaderboard.csv) and [every prediction](results)."
    )
    return files | {"README.md": page(*blocks, "## All the results", bullets([*pages, *links, downloads]))}


def _findings(tables: Sequence[Table]) -> Iterator[str]:
    """Yields sentences on the main ranking, on its protocol under other groupings, and on other sites."""
    main = tables[0].rows[0].spec
    for one in tables:
        spec, metric = one.rows[0].spec, one.metric
        is_alike = (spec.protocol, spec.split_seed) == (main.protocol, main.split_seed)
        if not one.ranking or not (is_alike or (spec.data.about and spec.data.about.test_name)):
            continue
        best, tied = one.ranking[0], sum(entry.tied for entry in one.ranking)
        text = (
            f"Under [{escape(one.title)}]({path_of(one)}), the best of {counted(len(one.ranking), 'row')} is "
            f"**{escape(best.row.name)}**, {escape(method_text(best.row.spec))}. Its {metric.title} is "
            f"**{score_text(best.score, metric, '%')}** (95% interval {span(best.interval, metric)})."
        )
        if len(one.ranking) > 1:
            text += (
                f" It is not distinguished from {counted(tied, 'other row')}." if tied else " It beats every other row."
            )
        if baseline := next((entry for entry in one.ranking[1:] if entry.row.spec.method == "majority"), None):
            text += f" Always naming the commonest class gives {score_text(baseline.score, metric, '%')}."
        if is_alike and one.rows[0].groups > tables[0].rows[0].groups:
            text += " These folds keep fewer patients or copies together, which can flatter a score."
        yield text
