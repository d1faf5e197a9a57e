"""`remove`, which takes a row out of the workspace, MLflow and a leaderboard."""

import contextlib
import shutil
from pathlib import Path

from bench.api.leaderboards import published_in, write_pages
from bench.api.rows import RowLike, as_row
from bench.console import say
from bench.errors import BenchError
from bench.files import user_path
from bench.report.folder import check_destination, ranked_by, withdraw
from bench.results.rows import row_id_of, rows_of
from bench.results.schema import Result
from bench.results.store import Store
from bench.runner.locks import running_folds
from bench.tracking.tracker import remove_results, rerank
from bench.workspace import Workspace


def remove(row: RowLike, *, leaderboard: str | Path = "leaderboard", yes: bool = False) -> list[str]:
    """Deletes a row with all its seeds, attempts and versions, and returns the ids of its runs.

    It asks first, unless `yes` is set. `leaderboard` is the folder whose copies and pages go too.
    """
    workspace, folder = Workspace.from_environment(), user_path(leaderboard)
    published = published_in(workspace, folder)
    own = Store(workspace)
    stored = {own: own.all()}
    stored |= {Store(workspace, place / "results"): results for place, results in published.items()}
    found = as_row(row, rows_of({run.id: run for runs in stored.values() for run in runs if not run.missing}.values()))
    to_remove = {store: [run for run in runs if row_id_of(run.spec) == found.id] for store, runs in stored.items()}
    runs = {run.id: run for of_store in to_remove.values() for run in of_store}
    is_published = any(run.id in runs for results in published.values() for run in results)
    if not runs:
        raise BenchError(f"Neither the workspace nor {folder} holds {found.name}.")
    if any(running_folds(workspace, run_id) for run_id in runs):
        raise BenchError(f"{found.name} is being run. Stop that command first.")
    if is_published:
        check_destination(folder)
    places = f"the workspace, MLflow and {folder}" if is_published else "the workspace and MLflow"
    spec = found.spec
    question = f"Remove {found.name} ({spec.data.name}, {spec.protocol}; {len(runs)} run(s)) from {places}, for good?"
    if not (yes or _is_agreed(question)):
        raise BenchError("Nothing was removed. Answer y, or give --yes.")
    remove_results(workspace, list(runs.values()))
    for store, of_store in to_remove.items():
        for run in of_store:
            store.remove(run.id)
    for run in runs.values():
        _remove_scratch(workspace, run)
    rerank(workspace, found.spec.data.key)
    if is_published:
        _rewrite(workspace, folder, list(published))
    say(f"Removed {found.name} from {places}.")
    return list(runs)


def _is_agreed(question: str) -> bool:
    with contextlib.suppress(EOFError):
        return input(f"{question} [y/N] ").strip().casefold() in ("y", "yes")
    return False


def _remove_scratch(workspace: Workspace, run: Result) -> None:
    for fold in (*map(str, run.missing), "all"):
        shutil.rmtree(workspace.scratch(run.id, fold), ignore_errors=True)


def _rewrite(workspace: Workspace, folder: Path, places: list[Path]) -> None:
    """Writes the pages of what is left, each dataset's by the metric that it had."""
    left, metrics = published_in(workspace, folder), {place: ranked_by(place) for place in places}
    for place, results in left.items():
        if all(result.metrics.get(str(metrics[place])) is None for result in results):
            metrics[place] = None
    for place in set(places) - left.keys():
        withdraw(place)
    if left:
        write_pages(folder, left, metrics)
    else:
        withdraw(folder)
