"""`demo`."""

from pathlib import Path

from bench.api.publishing import Leaderboard, leaderboard
from bench.api.running import run_request
from bench.console import say
from bench.data import uci
from bench.data.sources import chosen_source
from bench.files import workspace_folder
from bench.runner.suite_files import read_suite


def demo(*, data: str | Path | None = None) -> Leaderboard:
    """A small tuned benchmark and its leaderboard. If the X-rays cannot be downloaded, it uses phantoms."""
    source = chosen_source(data)
    if source == "uci":
        try:
            uci.archive()
        except uci.DownloadError as error:
            say(f"{error}\nThe demo goes on with generated phantoms. Its scores say nothing about real X-rays.")
            source = "phantoms"
    results = [run_request(request) for request in read_suite("demo", {"data": source})]
    dataset = results[0].spec.data.name
    return leaderboard(workspace_folder() / "demo" / dataset, dataset=dataset)
