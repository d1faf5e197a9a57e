"""`status`, `import_results` and `ui`, which read a workspace's results or add to them."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.console import say
from bench.errors import BenchError
from bench.files import user_path
from bench.results.document import parse_result, read_result, serialise
from bench.results.schema import Result
from bench.results.store import DATASETS_FOLDER, Store
from bench.tracking.database import set_aside_if_damaged
from bench.tracking.ledger import Ledger
from bench.tracking.tracker import log_results
from bench.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_RESULTS_SHOWN = 10
_CHECK_SECONDS = 5


class Results(list[Result]):
    """A list of results that prints briefly."""

    def __repr__(self) -> str:
        more = [f"and {len(self) - _RESULTS_SHOWN:,} more; to_frame() has all"] if len(self) > _RESULTS_SHOWN else []
        return "[" + ",\n ".join([*map(repr, self[:_RESULTS_SHOWN]), *more]) + "]"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each run, with its metrics."""
        import pandas as pd

        lines = []
        for result in self:
            spec = result.spec
            settings = spec.model_dump(include={"protocol", "budget", "seed", "split_seed", "train_share"})
            names = {"id": result.id, "row": spec.name, "dataset": spec.data.name}
            lines.append(names | settings | {"missing_folds": len(result.missing)} | result.metrics)
        return pd.DataFrame(lines)


@dataclass(frozen=True)
class ImportReport:
    """The runs that `import_results` read, and how many of their folds were new to the workspace."""

    results: list[Result]
    new_folds: int


def status() -> Results:
    """Returns every run in the workspace that has a finished fold. A result's `missing` lists its other folds."""
    ordered = sorted(
        Store(Workspace.from_environment()).all(),
        key=lambda r: (r.spec.data.name, r.spec.protocol, r.spec.name, r.spec.budget, r.spec.split_seed, r.spec.seed),
    )
    return Results(ordered)


def import_results(*sources: Any, track: bool = True, **options: Any) -> ImportReport:
    """Adds results to the workspace from files, folders, workspaces or MLflow URIs, and returns what was read.

    If any is invalid, none is added. With `track`, they are also logged to MLflow. A source may also be a result, or
    one table of predictions, for which `options` are those of `import_predictions`.
    """
    if options or any(map(_is_table, sources)):
        from bench.api.outside import import_predictions

        if len(sources) != 1 or not _is_table(sources[0]):
            raise BenchError("--name, --data and --protocol go with one CSV or Excel table of predictions.")
        return import_predictions(sources[0], track=track, **options)
    if not sources:
        raise BenchError("Give at least one result file, folder, workspace or MLflow URI.")
    found, refusals = [], []
    for source in sources:
        if isinstance(source, Result):
            found.append(parse_result(serialise(source).encode(), source.id))
            continue
        if "://" in str(source):
            from bench.tracking.pull import pull_results

            found += pull_results(str(source))
            continue
        for path in _result_files(user_path(source)):
            try:
                found.append(read_result(path))
            except BenchError as error:
                refusals.append(str(error))
    if refusals:
        raise BenchError("\n".join([*refusals, "Nothing was imported."]))
    return add_results(Workspace.from_environment(), found, track=track)


def add_results(workspace: Workspace, found: list[Result], *, track: bool) -> ImportReport:
    """Merges sound results into the workspace, and with `track` logs them."""
    added = [Store(workspace).add(result) for result in found]
    merged = Results({result.id: result for result, _ in added}.values())
    if track:
        log_results(workspace, merged)
    return ImportReport(merged, sum(new for _, new in added))


def ui(*, port: int = 5000, browser: bool = True) -> None:
    """Serves MLflow for the workspace on `port` until interrupted, and opens it if `browser` is set.

    If a tracking server is set, it only prints that server's address.
    """
    import webbrowser

    from bench.tracking.server import first_page, serving

    workspace = Workspace.from_environment()
    if server := workspace.tracking_server:
        log_results(workspace, [])
        say(f"Runs are tracked at {server}. Unset MLFLOW_TRACKING_URI to serve this workspace instead.")
        return
    set_aside_if_damaged(workspace, thoroughly=True)
    ledger = Ledger(workspace)
    log_results(workspace, [result for result in Store(workspace).all() if not ledger.is_settled(result)])
    page = first_page(workspace)
    with serving(workspace, port) as (address, process):
        say(f"MLflow is at {address}{page}\nPress Ctrl-C to stop it.")
        if browser:
            webbrowser.open(address + page)
        while process.poll() is None:
            time.sleep(_CHECK_SECONDS)
            log_results(workspace, [])  # so that a run whose command is killed does not go on showing as running


def _is_table(source: Any) -> bool:
    return hasattr(source, "to_csv") or str(source).lower().endswith((".csv", ".tsv", ".xlsx"))


def _result_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    folders = [*source.glob("results/"), *source.glob(f"{DATASETS_FOLDER}/*/results/")] or [source]
    if not (paths := sorted(path for folder in folders for path in folder.glob("[!.]*.json"))):
        raise BenchError(
            f"{source} holds no results. Give a results folder, a leaderboard, a workspace, or result files."
        )
    return paths
