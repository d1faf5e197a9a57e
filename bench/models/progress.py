"""The progress of `fit`, on standard error."""

import contextlib
import time
from collections.abc import Iterator

from rich.text import Text

from bench.console import console, duration, say
from bench.methods.base import Report


class Steps:
    """Numbers the steps of a piece of work, and says when each starts and how long it took."""

    def __init__(self, total: int) -> None:
        self._total, self._number = total, 0

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        """Announces the next step, which is the work inside the block."""
        self._number += 1
        say(f"Step {self._number} of {self._total}: {title}.")
        started = time.perf_counter()
        yield
        say(f"  done in {duration(time.perf_counter() - started)}")


@contextlib.contextmanager
def showing_epochs() -> Iterator[Report]:
    """Gives a fit's `Context.report`, which shows the latest epoch on a terminal."""
    with console.status("fitting") as status:
        yield lambda stage, epoch, values, watched: status.update(Text(f"{stage} epoch {epoch}"))
