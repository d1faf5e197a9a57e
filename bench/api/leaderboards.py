"""`leaderboard`, which ranks the complete runs and writes the ranking to a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bench.console import say
from bench.errors import BenchError, unknown
from bench.files import user_path
from bench.report.folder import check_destination, publish, replace_pages
from bench.report.overview import Part, overview_files
from bench.report.ranking import Table
from bench.results.comparison import why_undefined
from bench.results.metrics import metric_named
from bench.results.number_phrases import score_text
from bench.results.rows import Row, dataset_names, find_row, ranking_metric, rows_of
from bench.results.schema import Result
from bench.results.store import DATASETS_FOLDER, Store
from bench.studies import study_of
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
    others: list["Leaderboard"] = field(default_factory=list)
    """Those of the folder's other datasets."""
    overview: Path | None = None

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

        frames = [table.to_frame().assign(dataset=one.dataset) for one in (self, *self.others) for table in one.tables]
        return pd.concat(frames, ignore_index=True)


def leaderboard(
    out: str | Path = "leaderboard", *, dataset: str | None = None, metric: str | None = None
) -> Leaderboard:
    """Adds the workspace's complete runs to the folder `out`, rewrites its pages, and returns the rankings.

    Several datasets get a leaderboard each, and an overview, unless `dataset` names one. `metric` is by default the
    last that a run asked for, or else accuracy, or balanced accuracy where one class dominates.
    """
    workspace, folder = Workspace.from_environment(), user_path(out)
    wanted = metric_named(metric).name if metric else None
    check_destination(folder)
    own, published = Store(workspace).all(), published_in(workspace, folder)
    names = dataset_names([*own, *(result for results in published.values() for result in results)])
    keys = {result.spec.data.key for result in own if not result.missing}
    places = {results[0].spec.data.key: place for place, results in published.items()}
    if not (keys or places):
        raise BenchError("There is no complete run to rank. Start with `bench run` or `bench demo`.")
    if dataset:
        keys = {_key_of(dataset, names, keys | places.keys())}
        if places and not keys <= places.keys():
            held = ", ".join(sorted(map(names.__getitem__, places)))
            raise BenchError(f"--dataset ranks one dataset, and {folder} holds {held}. Give another --out.")
    for key in sorted(keys - places.keys()):
        places[key] = _new_place(folder, names[key], key, is_alone=len(keys) == 1 and not places)
    for key in keys:
        check_destination(places[key])
        published[places[key]] = _copied(workspace, key, own, published.get(places[key], []), places[key])
    return write_pages(folder, published, dict.fromkeys(published, wanted))


def published_in(workspace: Workspace, folder: Path) -> dict[Path, list[Result]]:
    """Returns the results of each dataset's leaderboard in a folder, by where it lies. One may be the folder itself."""
    found = {}
    for place in (folder, *sorted((folder / DATASETS_FOLDER).glob("*/"))):
        if results := [result for result in Store(workspace, place / "results").all() if not result.missing]:
            if len({result.spec.data.key for result in results}) > 1:
                raise BenchError(f"A leaderboard is of one dataset, and {place / 'results'} holds several.")
            found[place] = results
    return found


def write_pages(folder: Path, published: dict[Path, list[Result]], metrics: Mapping[Path, str | None]) -> Leaderboard:
    """Writes each dataset's leaderboard, by its metric or else the usual one, and an overview of several."""
    names = dataset_names(result for results in published.values() for result in results)
    overview = folder / ("overview.md" if folder in published else "README.md")
    has_overview, boards = list(published) != [folder], []
    for place in sorted(published):
        rows = rows_of(published[place])
        metric = ranking_metric(rows, metrics.get(place))
        if metrics.get(place) and all(row.metric(metric.name) is None for row in rows):
            raise BenchError(f"No row has {metric.title}: {why_undefined(metric)}. Give another --metric.")
        extras = study_of(rows)
        if has_overview:
            extras.links.append(
                f"[The overview]({'' if place == folder else '../../'}{overview.name}) of all datasets."
            )
        tables = publish(rows, place, metric, extras)
        boards.append(Leaderboard(names[rows[0].spec.data.key], place / "README.md", tables))
    if not has_overview:
        return boards[0]
    parts = [Part(one.dataset, one.page.relative_to(folder).as_posix(), one.tables[0]) for one in boards if one.tables]
    replace_pages(folder, overview.name, overview_files(parts, overview.name))
    return replace(boards[0], others=boards[1:], overview=overview)


def _key_of(name: str, names: dict[str, str], ranked: set[str]) -> str:
    if not (keys := [key for key in ranked if name in (key, names[key])]):
        raise unknown("dataset", name, sorted(names[key] for key in ranked))
    return keys[0]


def _new_place(folder: Path, name: str, key: str, *, is_alone: bool) -> Path:
    place = folder / DATASETS_FOLDER / name
    if is_alone:
        return folder
    return place.with_name(key) if any(place.glob("results/*.json")) else place


def _copied(workspace: Workspace, key: str, own: list[Result], published: list[Result], place: Path) -> list[Result]:
    """Copies one dataset's complete runs into its leaderboard, and returns all that are then there."""
    store, complete = Store(workspace, place / "results"), {result.id: result for result in published}
    for result in own:
        if result.spec.data.key != key:
            continue
        if result.missing:
            say(f"Left out {result.spec.name} ({result.id}): {len(result.missing)} fold(s) are missing.")
        elif result.id not in complete or result.requested != complete[result.id].requested:
            complete[result.id] = store.add(result)[0]
    return list(complete.values())
