"""The one error that users are meant to see, and helpers that turn other failures into it."""

import contextlib
import errno
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# torch has a class only for CUDA's own allocator. The CPU's, MPS, CUDA's libraries and XGBoost say so in words.
_NO_MEMORY = re.compile(
    r"out of memory|can't allocate memory|not enough memory|bad_alloc|_ALLOC(ATION)?_FAILED|cudaErrorMemoryAllocation"
    r"|Invalid buffer size"
)


class BenchError(Exception):
    """A mistake or a missing resource. The message names the fix."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> BenchError:
    """Returns the error for an unknown name. It suggests the closest choice, and lists them all."""
    choices = list(choices)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return BenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices) or '(none)'}.")


def explain(error: "ValidationError") -> str:
    """Returns the first three of Pydantic's complaints, as one line."""
    complaints = []
    for item in error.errors()[:3]:
        place, message = ".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")
        complaints.append(f"{place}: {message}" if place else message)
    return "; ".join(complaints)


def is_out_of_memory(error: BaseException) -> bool:
    """Tells whether an error, from any library, means that the machine or the GPU has no memory left."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, RuntimeError | ValueError) and bool(_NO_MEMORY.search(str(error)))


@contextlib.contextmanager
def if_out_of_memory(message: str) -> Iterator[None]:
    """Turns running out of memory into a BenchError with this message. It also works as a decorator."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise BenchError(message) from error
        raise
