"""Tracking that never costs a result. MLflow is imported only when there is something to log."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bench.console import say
from bench.errors import BenchError
from bench.pool import prefetch
from bench.results.schema import Result, Spec
from bench.results.store import Store
from bench.runner.events import Event, Finished, Point, Started, TrialEnded
from bench.tracking.database import database
from bench.tracking.ledger import Ledger
from bench.workspace import Workspace

if TYPE_CHECKING:
    from bench.tracking.mirror import Mirror, Value

_FLUSH_SECONDS = 5.0
_RETRY_SECONDS = 60.0


def _open_mirror(workspace: Workspace, spec: Spec) -> "Mirror":
    from bench.tracking.mirror import Mirror

    return Mirror(workspace, spec)


def log_results(workspace: Workspace, results: Iterable[Result], *, interrupted: bool = False) -> None:
    """Logs these results to MLflow, and any that earlier commands could not. A failure only prints a message."""
    ledger = Ledger(workspace)
    due = {result.id: result for result in results}
    unlogged = [result for result in due.values() if not (result.missing or ledger.is_settled(result))]
    for run_id in due:
        ledger.owe(run_id)
    if len(unlogged) > 1:
        say(f"Logging {len(unlogged)} runs to MLflow.")
    try:
        with prefetch(_figure, unlogged) as draw:
            for run_id in sorted(ledger.owed(), key=lambda run_id: run_id not in due):
                if result := due.get(run_id) or Store(workspace).get(run_id):
                    with workspace.lock(f"mlflow-{run_id}"):
                        mirror = _open_mirror(workspace, result.spec)
                        mirror.log_result(result, draw, interrupted=interrupted and run_id in due)
                        ledger.settle(result)
    except Exception as error:  # whatever is wrong with MLflow, the results are stored
        say(f"Not logged to MLflow yet ({_reason(error)}). The results are safe, and the next run or import logs them.")


def remove_results(workspace: Workspace, results: list[Result]) -> None:
    """Deletes these results' runs from MLflow. Raises BenchError if it does not answer, as they would come back."""
    if workspace.tracking_server or database(workspace).exists():
        from bench.tracking.mirror import delete_runs

        try:
            delete_runs(workspace, [result.id for result in results])
        except Exception as error:
            raise BenchError(f"MLflow is not answering ({_reason(error)}), so nothing was removed.") from error
    for result in results:
        Ledger(workspace).forget(result.id)


class LiveTracker:
    """A listener to a run's folds, which logs their curves as they grow."""

    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        self._workspace, self._spec, self._ledger = workspace, spec, Ledger(workspace)
        self._mirror: Mirror | None = None
        self._pending: dict[int, list[Value]] = {}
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
        if result is None and self._mirror:
            with self._guarded():
                self._mirror.end_runs("KILLED")
        unlogged = [result] if result and not self._ledger.is_settled(result) else []
        log_results(self._workspace, unlogged, interrupted=interrupted)

    def _log(self, mirror: "Mirror", event: Event) -> None:
        from bench.tracking.mirror import curve_values, trial_values

        match event:
            case Started(fold):
                mirror.start(fold)
            case Point(fold, trial, epoch, values):
                curves = {name: {epoch: value} for name, value in values.items()}
                self._pending.setdefault(fold, []).extend(curve_values(curves, trial))
            case TrialEnded(fold, trial):
                self._pending.setdefault(fold, []).extend(trial_values(trial))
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


def _figure(result: Result) -> str:
    from bench.report.row_figure import row_figure
    from bench.results.rows import rows_of

    return row_figure(rows_of([result])[0])


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:100]}"
