"""The clock that a fit's cost is read from. It stops for work that is done once for all folds and methods.

So a cost does not depend on which run happened to fill the cache. That work is charged to every run alike.
"""

import contextlib
import time
from collections.abc import Iterator

_seconds_stopped = 0.0


def now() -> float:
    """Returns the clock's reading, in seconds from an arbitrary start."""
    return time.perf_counter() - _seconds_stopped


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    """Leaves the time that passes within it out of every cost."""
    global _seconds_stopped
    reading = now()
    try:
        yield
    finally:
        _seconds_stopped = time.perf_counter() - reading
