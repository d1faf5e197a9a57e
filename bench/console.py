"""Standard error, where notes and progress go."""

from collections.abc import Iterable

from rich.console import Console

# Markup is off because messages quote users' file and class names.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """Prints a note to standard error."""
    console.print(message)


def say_notes(notes: Iterable[str], problems: Iterable[str]) -> None:
    """Prints the notes on how some images were read, and then what was left out of them."""
    for note in notes:
        say(note)
    for problem in problems:
        say(f"Left out: {problem}")


def duration(seconds: float) -> str:
    """Returns a length of time as text, in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
