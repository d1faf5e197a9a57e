"""Ranks and tests in MLflow. They depend on the other rows, so they are tags, which can change."""

from collections.abc import Sequence

from mlflow.entities import RunTag

from bench.data.protocols import protocol_named
from bench.report.phrases import data_note
from bench.report.ranking import Ranked, Table, tables_of
from bench.results.number_phrases import NOTHING, p_text, span
from bench.results.rows import ranking_metric, rows_of
from bench.results.schema import Result
from bench.tracking.client import connect, search_all
from bench.tracking.experiments import RANKING_TAGS, experiments_of, ranking_page, save_ranking_view
from bench.tracking.layout import ID_TAG
from bench.workspace import Workspace


def log_rankings(workspace: Workspace, results: Sequence[Result]) -> str | None:
    """Tags these results' runs with their places, and stores each experiment's view of its fullest ranking.

    It returns the path of the main view: the first protocol's, of the dataset with the most rows.
    """
    client = connect(workspace)
    pages: dict[int, str] = {}
    for key in sorted({result.spec.data.key for result in results if not result.missing}):
        rows = rows_of(result for result in results if result.spec.data.key == key)
        by_protocol: dict[str, list[Table]] = {}
        for table in tables_of(rows, ranking_metric(rows)):
            by_protocol.setdefault(table.rows[0].spec.protocol, []).append(table)
        for protocol, tables in by_protocol.items():
            with workspace.lock("mlflow"):
                experiment, _ = experiments_of(client, workspace, tables[0].rows[0].spec)
            wanted = {run_id: tags for table in tables for run_id, tags in _tags_of(table).items()}
            for run in search_all(client, [experiment], ""):
                tags = wanted.get(run.data.tags.get(ID_TAG), {})
                if not tags.items() <= run.data.tags.items():
                    client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in tags.items()])
            main = tables[0]
            summary = (
                f"`{protocol}` is {protocol_named(protocol).description}. {data_note(main.data)} "
                "≈ marks a run whose row is not distinguished from the best. "
                "Only runs on the same folds are ranked together."
            )
            save_ranking_view(client, experiment, main.metric, main.rows[0].split, summary)
            pages.setdefault(len(rows), ranking_page(experiment))
    return pages[max(pages)] if pages else None


def _tags_of(table: Table) -> dict[str, dict[str, str]]:
    tags = {run.id: _tags("superseded", NOTHING, NOTHING) for row in table.rows for run in row.older}
    for entry in table.ranking:
        tags |= {run.id: _tags(entry.place, span(entry.interval, table.metric), _p(entry)) for run in entry.row.runs}
    return tags


def _tags(*values: str) -> dict[str, str]:
    return dict(zip(RANKING_TAGS, values, strict=True))


def _p(entry: Ranked) -> str:
    return NOTHING if entry.p is None else p_text(entry.p)
