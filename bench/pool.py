"""Computing results ahead of time, in other processes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

_WORTH_A_POOL = 16


@contextlib.contextmanager
def prefetch[T, U](function: Callable[[T], U], items: Sequence[T]) -> Iterator[Callable[[T], U]]:
    """Yields a stand-in for `function`, whose results for `items` are already being computed in other processes.

    Items are matched by identity. With only a few items, it yields `function` itself.
    """
    if len(items) < _WORTH_A_POOL:
        yield function
        return
    import loky

    pool = loky.ProcessPoolExecutor(min(8, loky.cpu_count()), env={"OPENBLAS_NUM_THREADS": "1"})
    futures = {id(item): pool.submit(function, item) for item in items}
    try:
        yield lambda item: futures[id(item)].result() if id(item) in futures else function(item)
    finally:
        pool.shutdown(kill_workers=True)
