"""`ui`."""

import webbrowser

from bench.console import say
from bench.results.store import Store
from bench.tracking import ledger
from bench.tracking.health import set_aside_if_damaged
from bench.tracking.location import server_uri
from bench.tracking.server import latest_runs_page, serving
from bench.tracking.tracker import log_results


def ui(*, port: int = 5000, browser: bool = True) -> None:
    """Serve MLflow on the workspace until interrupted. With a tracking server set, only point to it."""
    if server := server_uri():
        log_results([])
        say(f"Runs are tracked at {server}. Unset MLFLOW_TRACKING_URI to serve this workspace instead.")
        return
    set_aside_if_damaged(thoroughly=True)
    log_results(result for result in Store().all() if not ledger.is_settled(result))
    page = latest_runs_page()
    with serving(port) as (address, process):
        say(f"MLflow is at {address}{page}\nPress Ctrl-C to stop it.")
        if browser:
            webbrowser.open(address + page)
        process.wait()
