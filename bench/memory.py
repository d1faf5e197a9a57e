"""How much memory this process may use. Past a container's or a cluster job's limit, it is killed without a word."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def usable_memory() -> int:
    """In bytes: the machine's memory, or the lowest limit of this process's control groups."""
    return min([psutil.virtual_memory().total, *_limits()])


def _limits() -> Iterator[int]:
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):  # versions 2 and 1
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                    yield int((_CONTROL_GROUPS / controllers / folder / name).read_text())
