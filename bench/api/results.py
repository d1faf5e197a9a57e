"""`status`, `import_results` and `ui`, which read a workspace's results or add to them."""

import webbrowser
from dataclasses import dataclass
from pathlib import Path

from bench.console import say
from bench.errors import BenchError
from bench.files import user_path
from bench.results.document import read_result
from bench.results.schema import Result
from bench.results.store import Store
from bench.tracking.database import set_aside_if_damaged
from bench.tracking.ledger import Ledger
from bench.tracking.tracker import log_results
from bench.workspace import Workspace


@dataclass(frozen=True)
class ImportReport:
    """The runs that `import_results` read, and how many of their folds were new to the workspace."""

    results: list[Result]
    new_folds: int


def status() -> list[Result]:
    """Returns every run in the workspace that has a finished fold. A result's `missing` lists its other folds."""
    return sorted(
        Store(Workspace.from_environment()).all(),
        key=lambda r: (r.spec.data.name, r.spec.protocol, r.spec.name, r.spec.budget, r.spec.split_seed, r.spec.seed),
    )


def import_results(*sources: str | Path, track: bool = True) -> ImportReport:
    """Adds results to the workspace from files, folders, workspaces or MLflow URIs, and returns what was read.

    If any is invalid, none is added. With `track`, they are also logged to MLflow.
    """
    if not sources:
        raise BenchError("Give at least one result file, folder, workspace or MLflow URI.")
    found, refusals = [], []
    for source in sources:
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
    workspace = Workspace.from_environment()
    added = [Store(workspace).add(result) for result in found]
    merged = list({result.id: result for result, _ in added}.values())
    if track:
        log_results(workspace, merged)
    return ImportReport(merged, sum(new for _, new in added))


def ui(*, port: int = 5000, browser: bool = True) -> None:
    """Serves MLflow for the workspace on `port` until interrupted, and opens it if `browser` is set.

    If a tracking server is set, it only prints that server's address.
    """
    from bench.tracking.server import latest_runs_page, serving

    workspace = Workspace.from_environment()
    if server := workspace.tracking_server:
        log_results(workspace, [])
        say(f"Runs are tracked at {server}. Unset MLFLOW_TRACKING_URI to serve this workspace instead.")
        return
    set_aside_if_damaged(workspace, thoroughly=True)
    ledger = Ledger(workspace)
    log_results(workspace, [result for result in Store(workspace).all() if not ledger.is_settled(result)])
    page = latest_runs_page(workspace)
    with serving(workspace, port) as (address, process):
        say(f"MLflow is at {address}{page}\nPress Ctrl-C to stop it.")
        if browser:
            webbrowser.open(address + page)
        process.wait()


def _result_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    folder = source / "results" if (source / "results").is_dir() else source
    if not (paths := sorted(folder.glob("[!.]*.json"))):
        raise BenchError(f"{source} holds no results. Give a results folder, a workspace, or result files.")
    return paths
