"""Tracking that never costs a result. MLflow is imported only when there is something to log."""

import contextlib
import functools
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from bench.console import say
from bench.errors import BenchError
from bench.pool import prefetch
from bench.results.schema import Result, Spec, Trial
from bench.results.store import Store
from bench.runner.events import Event, Finished, Point, Started, TrialEnded
from bench.runner.locks import running_folds
from bench.tracking.database import database
from bench.tracking.ledger import Ledger
from bench.workspace import Workspace

if TYPE_CHECKING:
    from bench.tracking.bulk import BulkWriter
    from bench.tracking.contents import Value
    from bench.tracking.layout import Draw
    from bench.tracking.mirror import Mirror

_FLUSH_SECONDS = 5.0
_RETRY_SECONDS = 60.0
_MOST_DRAWN_AT_ONCE = 10


def _open_mirror(workspace: Workspace, spec: Spec) -> "Mirror":
    from bench.tracking.mirror import Mirror

    return Mirror(workspace, spec)


def _open_bulk_writer(workspace: Workspace) -> "BulkWriter":
    from bench.tracking.bulk import BulkWriter

    return BulkWriter(workspace)


def log_results(workspace: Workspace, results: Iterable[Result], *, has_just_stopped: bool = False) -> None:
    """Logs these results to MLflow, and any that earlier commands could not. A failure only prints a message.

    `has_just_stopped` says that a command has run all the folds of these results that it was asked for.
    """
    ledger = Ledger(workspace)
    due = {result.id: result for result in results}
    unlogged = [result for result in due.values() if not (result.missing or ledger.is_settled(result))]
    for run_id in due:
        ledger.owe(run_id)
    if len(unlogged) > 1:
        say(f"Logging {len(unlogged)} runs to MLflow.")
    try:
        changed, bulk = set(), functools.cache(lambda: _open_bulk_writer(workspace))
        with _drawing(workspace, unlogged) as draw:
            for run_id in sorted(ledger.owed(), key=lambda run_id: run_id not in due):
                if running_folds(workspace, run_id):  # its own command logs it, and if that dies it is still owed
                    continue
                with workspace.lock(f"mlflow-{run_id}"):
                    if result := due.get(run_id) or Store(workspace).get(run_id):
                        if workspace.tracking_server or result.missing or not bulk().write_if_new(result, draw):
                            mirror = _open_mirror(workspace, result.spec)
                            mirror.log_result(result, draw, has_just_stopped=has_just_stopped and run_id in due)
                        ledger.settle(result)
                        changed.add(result.spec.data.key)
                    else:
                        _end_abandoned_runs(workspace, run_id)
                        ledger.forget(run_id)
        if changed:
            _rank(workspace, changed, due)
    except Exception as error:  # whatever is wrong with MLflow, the results are stored
        say(f"Not logged to MLflow yet ({_reason(error)}). The results are safe, and the next run or import logs them.")


def _end_abandoned_runs(workspace: Workspace, run_id: str) -> None:
    from bench.tracking.mirror import end_abandoned_runs

    end_abandoned_runs(workspace, run_id)


def _rank(workspace: Workspace, datasets: set[str], at_hand: Mapping[str, Result] = {}) -> None:
    from bench.tracking.rankings import log_rankings

    log_rankings(workspace, [result for result in Store(workspace).all(at_hand) if result.spec.data.key in datasets])


def remove_results(workspace: Workspace, results: list[Result]) -> None:
    """Deletes these results' runs from MLflow. Raises BenchError if it does not answer, as they would come back."""
    if _is_tracked(workspace):
        from bench.tracking.mirror import delete_runs

        try:
            delete_runs(workspace, [result.id for result in results])
        except Exception as error:
            raise BenchError(f"MLflow is not answering ({_reason(error)}), so nothing was removed.") from error
    for result in results:
        Ledger(workspace).forget(result.id)


def rerank(workspace: Workspace, dataset: str) -> None:
    """Brings the ranks of a dataset's runs up to date, if runs are tracked."""
    if _is_tracked(workspace):
        _rank(workspace, {dataset})


def _is_tracked(workspace: Workspace) -> bool:
    return bool(workspace.tracking_server) or database(workspace).exists()


class LiveTracker:
    """A listener to a run's folds, which logs their curves as they grow."""

    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        self._workspace, self._spec, self._ledger = workspace, spec, Ledger(workspace)
        self._mirror: Mirror | None = None
        self._pending: dict[int, list[Value]] = {}
        self._trials: dict[int, list[Trial]] = {}
        self._flushed = self._failed = -_RETRY_SECONDS
        self._owing = False

    def __call__(self, event: Event) -> None:
        if not self._owing:
            self._ledger.owe(self._spec.id)
            self._owing = True
        if time.monotonic() - self._failed > _RETRY_SECONDS:
            with self._guarded():
                self._mirror = self._mirror or _open_mirror(self._workspace, self._spec)
                self._log(self._mirror, event)

    def close(self, *, interrupted: bool) -> None:
        """Logs the run's stored result, and ends its runs in MLflow."""
        result = Store(self._workspace).get(self._spec.id)
        unlogged = [result] if result and not self._ledger.is_settled(result) else []
        log_results(self._workspace, unlogged, has_just_stopped=not interrupted)

    def _log(self, mirror: "Mirror", event: Event) -> None:
        from bench.tracking.contents import curve_values, tuning_values

        match event:
            case Started(fold):
                mirror.start(fold)
            case Point(fold, trial, epoch, values):
                curves = {name: {epoch: value} for name, value in values.items()}
                self._pending.setdefault(fold, []).extend(curve_values(curves, trial))
            case TrialEnded(fold, trial):
                self._trials.setdefault(fold, []).append(trial)
                self._pending.setdefault(fold, []).extend(list(tuning_values(self._trials[fold], self._spec))[-1:])
            case Finished(fold, result):
                self._pending.pop(fold, None)
                mirror.log_fold(result)
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            while self._pending:
                mirror.log_values(*self._pending.popitem())
            self._flushed = time.monotonic()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """Catches any failure of MLflow, reports the first, and pauses logging for a while."""
        try:
            yield
        except Exception as error:
            if self._failed < 0:
                say(f"MLflow is not answering ({_reason(error)}). The run goes on, and is logged when it does.")
            self._failed, self._mirror = time.monotonic(), None


def _drawing(workspace: Workspace, results: list[Result]) -> contextlib.AbstractContextManager["Draw"]:
    """Returns what draws these results' figures. With many, the workspace's own server does, as each is opened."""
    if len(results) > _MOST_DRAWN_AT_ONCE and not workspace.tracking_server:
        return contextlib.nullcontext(lambda result: {})
    return prefetch(_figures, results)


def _figures(result: Result) -> dict[str, str]:
    from bench.tracking.figures import figures_of

    return figures_of(result)


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:100]}"
