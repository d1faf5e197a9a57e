"""Which command is running which fold. A command holds one lock, however many folds it has."""

import contextlib
import json
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from bench.console import say
from bench.files import write_atomically
from bench.runner.events import fold_name
from bench.workspace import Workspace


@contextlib.contextmanager
def claimed(workspace: Workspace, run_id: str, folds: list[int]) -> Iterator[None]:
    """Holds these folds against other commands. It takes all of them or waits, so commands cannot deadlock."""
    claim = workspace.folder / "locks" / f"{run_id}-{uuid.uuid4().hex}.claim"
    with contextlib.ExitStack() as held:
        waiting = False
        while folds:
            with workspace.lock(run_id):
                if not (taken := _folds_of_live_claims(workspace, run_id) & set(folds)):
                    held.callback(running_folds, workspace, run_id)  # which clears the claim away, once it is released
                    held.enter_context(_lock_of(claim))
                    write_atomically(claim, json.dumps(folds), durable=False)
                    break
            if not waiting:
                say(f"Another command is running {fold_name(min(taken))}; waiting for it.")
                waiting = True
            time.sleep(0.2)
        yield


def running_folds(workspace: Workspace, run_id: str) -> set[int]:
    """Returns the folds of this run that some command has claimed."""
    with workspace.lock(run_id):
        return _folds_of_live_claims(workspace, run_id)


def _folds_of_live_claims(workspace: Workspace, run_id: str) -> set[int]:
    """A claim whose lock can be taken belongs to a command that has ended or died, and is removed."""
    folds: set[int] = set()
    for claim in (workspace.folder / "locks").glob(f"{run_id}-*.claim"):
        try:
            with _lock_of(claim).acquire(blocking=False):
                claim.unlink()
            claim.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            folds.update(json.loads(claim.read_bytes()))
    return folds


def _lock_of(claim: Path) -> FileLock:
    return FileLock(claim.with_suffix(".lock"))
