"""Plain columns and JSON, on standard output."""

import dataclasses
import json
import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def print_answer[T](answer: T, show: Callable[[T], None], as_json: bool) -> None:
    """Prints a command's answer as JSON if that was asked for, and otherwise with `show`."""
    if as_json:
        print_json(answer)
    else:
        show(answer)


def print_json(value: object) -> None:
    """Prints a value as indented JSON. It may hold dataclasses and named tuples."""
    print(json.dumps(_plain(value), indent=1))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints the header and the rows in left-aligned columns."""
    lines = [["".join(filter(str.isprintable, str(cell))) for cell in line] for line in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())


def _plain(value: Any) -> Any:
    """Returns the value with its dataclasses and named tuples turned into dictionaries."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no NaN
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _width(text: str) -> int:
    """Returns the number of terminal columns that the text fills."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
