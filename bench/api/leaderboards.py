"""`leaderboard`, which ranks the complete runs and writes the ranking to a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bench.console import say
from bench.errors import BenchError, unknown
from bench.files import user_path
from bench.report.folder import check_destination, publish
from bench.report.ranking import Table
from bench.results.comparison import why_undefined
from bench.results.metrics import metric_named
from bench.results.number_phrases import score_text
from bench.results.rows import Row, dataset_names, find_row, ranking_metric, rows_of
from bench.results.store import Store
from bench.studies import study_sections
from bench.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """A written leaderboard: its dataset's name, the path of its main page, and its rankings."""

    dataset: str
    page: Path
    tables: list[Table]

    def __repr__(self) -> str:
        lines = [f"<Leaderboard of {self.dataset}: {len(self.tables)} table(s), in {self.page}>"]
        for table in self.tables[:1]:
            lines.append(f"{table.title}, by {table.metric.title}:")
            for entry in table.ranking[:_ROWS_SHOWN]:
                lines.append(f"{entry.place:>5}  {score_text(entry.score, table.metric)}  {entry.row.name}")
        return "\n".join(lines)

    def __getitem__(self, which: int | str) -> Row:
        """Returns a row by its name, or by its place in the first table, from 0."""
        if isinstance(which, str):
            return find_row([row for table in self.tables for row in table.rows], which)
        return self.tables[0].rows[which]

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each ranked row of each table."""
        import pandas as pd

        return pd.concat([table.to_frame() for table in self.tables], ignore_index=True)


def leaderboard(
    out: str | Path = "leaderboard", *, dataset: str | None = None, metric: str | None = None
) -> Leaderboard:
    """Adds the workspace's complete runs to the folder `out`, rewrites its pages, and returns the rankings.

    `dataset` names the dataset to rank, if the workspace has several. `metric` is by default the last that a run asked
    for, or else accuracy, or balanced accuracy where one class dominates.
    """
    workspace, folder = Workspace.from_environment(), user_path(out)
    check_destination(folder)
    wanted = metric and metric_named(metric).name
    store = Store(workspace, folder / "results")
    published, own = store.all(), Store(workspace).all()
    names = dataset_names([*published, *own])
    finished = {result.spec.data.key for result in own if not result.missing}
    key = _choose_dataset({result.spec.data.key for result in published}, finished, dataset, folder, names)
    complete = {result.id: result for result in published if not result.missing}
    of_dataset = [result for result in own if result.spec.data.key == key]
    for result in of_dataset:
        if result.missing:
            say(f"Left out {result.spec.name} ({result.id}): {len(result.missing)} fold(s) are missing.")
    if others := sorted({names[result.spec.data.key] for result in own} - {names[key]}):
        say(f"{folder} is of {names[key]}. For {', '.join(others)}, give --dataset and another --out.")
    for result in of_dataset:
        if not result.missing and (result.id not in complete or result.requested != complete[result.id].requested):
            complete[result.id] = store.add(result)[0]
    if not complete:
        raise BenchError(f"{store.folder} holds no complete run. `bench status` shows what is missing.")
    rows = rows_of(complete.values())
    return Leaderboard(names[key], folder / "README.md", write_pages(rows, folder, wanted))


def write_pages(rows: list[Row], folder: Path, metric: str | None = None) -> list[Table]:
    """Writes the leaderboard of these rows, and returns its rankings."""
    chosen = ranking_metric(rows, metric)
    if metric and all(row.metric(chosen.name) is None for row in rows):
        raise BenchError(f"No row has {chosen.title}: {why_undefined(chosen)}. Give another --metric.")
    return publish(rows, folder, chosen, study_sections(rows))


def _choose_dataset(published: set[str], own: set[str], name: str | None, folder: Path, names: dict[str, str]) -> str:
    """Returns the key of the one dataset to rank, given the keys of the folder's and the workspace's datasets."""
    wanted = next((key for key in names if name in (key, names[key])), name)
    if len(published | ({wanted} if wanted else set())) > 1:
        held = ", ".join(sorted(map(names.__getitem__, published)))
        raise BenchError(f"A leaderboard is of one dataset, and {folder} holds {held}. Give another --out.")
    keys = sorted(published or own)
    candidates = sorted(names[key] for key in keys)
    if not candidates:
        raise BenchError("There is no complete run to rank. Start with `bench run` or `bench demo`.")
    if wanted and wanted not in keys:
        raise unknown("dataset", wanted, candidates)
    if not wanted and len(candidates) > 1:
        raise BenchError(f"The workspace has several datasets. Give --dataset one of: {', '.join(candidates)}.")
    return wanted or keys[0]
