"""Which command is running which fold."""

import contextlib
from collections.abc import Iterator

from filelock import FileLock, Timeout

from bench.console import say
from bench.files import workspace_lock
from bench.runner.events import fold_name


@contextlib.contextmanager
def claimed(run_id: str, folds: list[int]) -> Iterator[None]:
    """Holds these folds against other commands. Taken in order, the locks cannot deadlock."""
    with contextlib.ExitStack() as held:
        for fold in sorted(folds):
            if is_running(run_id, fold):
                say(f"Another command is running {fold_name(fold)}; waiting for it.")
            held.enter_context(_lock(run_id, fold))
        yield


def is_running(run_id: str, fold: int) -> bool:
    try:
        with _lock(run_id, fold).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock(run_id: str, fold: int) -> FileLock:
    return workspace_lock(f"{run_id}-{fold}")
