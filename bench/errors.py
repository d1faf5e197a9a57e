"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class BenchError(Exception):
    """A mistake or a missing resource. The message names the fix."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> BenchError:
    choices = list(choices)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return BenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices) or '(none)'}.")


def explain(error: "ValidationError") -> str:
    """Pydantic's first complaints, as one line."""
    complaints = []
    for item in error.errors()[:3]:
        place, message = ".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")
        complaints.append(f"{place}: {message}" if place else message)
    return "; ".join(complaints)
