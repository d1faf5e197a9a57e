"""This process's memory: how much it may use before it is killed without a word, and how it is allocated."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def usable_memory() -> int:
    """Returns the machine's memory in bytes, or a container's or a cluster job's limit if that is lower."""
    import psutil  # every command imports this module, and help must be instant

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


def keep_freed_memory() -> None:
    """Stops glibc from handing each large tensor back to the kernel, only to fault it in again at the next step.

    This cannot be undone, so only our own processes call it: the command and its workers.
    """
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)
