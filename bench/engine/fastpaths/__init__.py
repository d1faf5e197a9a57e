"""Faster ways to the same result, but for rounding. They run only on a CPU. docs/speed.md has the gain of each.

The last two are in `bench.methods.hybrids`, beside the heads that they serve.
"""

import os

from bench.errors import unknown

ALL = frozenset({"winograd", "fully_connected", "gradient_buffers", "sorted_stumps", "span"})


def chosen() -> frozenset[str]:
    """Returns the fast paths that are on: all but those in BENCH_PLAIN, which takes `all` or names and commas."""
    names = set(os.environ.get("BENCH_PLAIN", "").replace(",", " ").split())
    if strangers := names - ALL - {"all"}:
        raise unknown("fast path in BENCH_PLAIN", min(strangers), ["all", *sorted(ALL)])
    return frozenset() if "all" in names else ALL - names
