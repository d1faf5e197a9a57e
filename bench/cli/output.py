"""Plain columns and JSON, on standard output."""

import dataclasses
import json
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def print_answer(answer: T, show: Callable[[T], None], as_json: bool) -> None:
    """Prints a command's answer as JSON if that was asked for, and otherwise with `show`."""
    if as_json:
        print_json(answer)
    else:
        show(answer)


def print_json(value: object) -> None:
    print(json.dumps(_plain(value), indent=1))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [["".join(filter(str.isprintable, str(cell))) for cell in line] for line in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())


def _plain(value: Any) -> Any:
    """Dataclasses and named tuples become objects with their fields' names."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
