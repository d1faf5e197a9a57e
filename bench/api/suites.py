"""Commands that take a list of runs: `suite`, `demo`, and `fetch`, which gathers what they need."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from bench.api.leaderboards import Leaderboard, leaderboard
from bench.api.results import Results
from bench.api.runs import dry_run_request, run_request
from bench.console import duration, say
from bench.data.cards import card_of_source
from bench.data.scan import scan
from bench.data.sources.download import DownloadError, archive
from bench.data.sources.in_memory import as_path
from bench.data.sources.lookup import Source, card_for, chosen_source, list_source
from bench.engine.backbones.weights import Weights, parse_weights
from bench.errors import BenchError
from bench.methods.lookup import create_method, find_method
from bench.results.schema import Budget
from bench.runner.plan import usual_space
from bench.runner.request import SHIPPED, Request, read_suite
from bench.workspace import CacheFolders, Workspace


@dataclass(frozen=True)
class SuiteReport:
    """The results of a suite's finished runs, and each failed run with its reason."""

    results: Results = field(default_factory=Results)
    failures: list[tuple[Request, str]] = field(default_factory=list)


def suite(name: str | Path, *, dry_run: bool = False, **options: Any) -> SuiteReport:
    """Runs a shipped suite or a YAML file, going on past any run that fails, and returns results and failures.

    `options` are those of `run`, and override the file's. With `dry_run`, it only prints the plans and their
    total time.
    """
    workspace, requests, report = Workspace.from_environment(), read_suite(name, _with_paths(options)), SuiteReport()
    scanner = lru_cache(maxsize=1)(scan)  # runs in a row on the same images decode them once
    seconds = 0.0
    shared: dict[str, float] = {}
    for number, request in enumerate(requests, 1):
        say(f"\n[{number}/{len(requests)}] {request.method}")
        try:
            if dry_run:
                _, schedule = dry_run_request(workspace, request, scanner)
                if schedule:
                    seconds += schedule.own_seconds
                    shared |= {key: max(one, shared.get(key, 0)) for key, one in schedule.shared.items()}
            else:
                report.results.append(run_request(workspace, request, scanner))
        except Exception as error:
            reason = str(error) if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
            say(f"Failed: {reason}")
            report.failures.append((request, reason))
    if dry_run:
        from bench.runner.preflight import START_SECONDS

        total = duration(START_SECONDS + seconds + sum(shared.values()))
        say(f"\nIn all, roughly {total}, or less if runs share trained networks or the cache holds their features.")
    return report


def fetch(*names: str, data: str | Path | None = None, label: str | None = None, patient: str | None = None) -> None:
    """Downloads the data and weights of the named suites or methods to the cache, for machines without a network."""
    from bench.engine.backbones import weight_files

    requests, given = [], _data_options(data, label, patient)
    for name in names:
        if name in SHIPPED or name.lower().endswith((".yaml", ".yml")):
            requests += read_suite(name, given)
        else:
            requests.append(Request(name, **given))
    sources = [chosen_source(one.data, one.label) for one in requests] or [chosen_source(data, label)]
    cache = Workspace.from_environment().cache
    steps: dict[str, Callable[[], object]] = {one.data: partial(_list, one, cache) for one in sources}
    for request in requests:
        for weights in _weights_of(request):
            steps[weights.identity] = partial(weight_files.fetch, weights, cache)
    failures = []
    for name, step in steps.items():
        try:
            step()
            say(f"Ready: {name}")
        except BenchError as error:
            failures.append(str(error))
    if failures:
        raise BenchError("\n".join(failures))


def demo(*, data: str | Path | None = None, label: str | None = None, patient: str | None = None) -> Leaderboard:
    """Runs a small tuned benchmark on `data`, and returns its leaderboard.

    If the dataset cannot be downloaded, it uses generated phantoms.
    """
    workspace, source = Workspace.from_environment(), chosen_source(data).data
    if (card := card_of_source(source)) and card.download:
        try:
            archive(card.download, workspace.cache)
        except DownloadError as error:
            say(f"{error}\nThe demo goes on with generated phantoms. Its scores say nothing about real images.")
            source = "phantoms"
    results = [run_request(workspace, request) for request in read_suite("demo", _data_options(source, label, patient))]
    key = results[0].spec.data.key
    return leaderboard(workspace.folder / "demo" / key, dataset=key)


def _weights_of(request: Request) -> list[Weights]:
    """Returns the weights that a request loads at its budget or, if it names none, at either default one."""
    from bench.runner.preflight import weights_needed

    info = find_method(request.method)
    if not info.backbones:
        return []
    method, needed = create_method(info), set()
    budgets: list[Budget] = [request.budget] if request.budget else ["quick", "standard"]
    for budget in budgets:
        space = usual_space(info, budget).overridden(request.set)
        needed |= weights_needed(method, space, parse_weights(info.backbones, space.defaults["weights"]))
    return sorted(needed, key=lambda weights: weights.identity)


def _with_paths(options: dict[str, Any]) -> dict[str, Any]:
    return {name: as_path(value) if name in ("data", "test") else value for name, value in options.items()}


def _data_options(data: str | Path | None, label: str | None, patient: str | None) -> dict[str, Any]:
    return {name: value for name, value in {"data": as_path(data), "label": label, "patient": patient}.items() if value}


def _list(source: Source, cache: CacheFolders) -> None:
    list_source(source, card_for(source), cache, need_labels=False)
