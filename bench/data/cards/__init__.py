"""The datasets that ship with the product. All that is particular to one is on its card, a YAML file beside this."""

import functools
from pathlib import Path

from pydantic import BaseModel


class Download(BaseModel, frozen=True, extra="forbid"):
    """Where a dataset's zip comes from, and how it is known to be genuine."""

    what: str
    """How messages call it."""
    url: str
    mirror_variable: str
    """The environment variable that may give another address."""
    file: str
    images_sha256: str
    """Of the images' sorted SHA-256s, one a line: unlike the zip's own, it survives repacking."""


class Card(BaseModel, frozen=True, extra="forbid"):
    """What is known of a dataset besides its images."""

    name: str
    source: str
    """The word that `--data` takes for it."""
    is_default: bool = False
    credit: str = ""
    """In Markdown."""
    digest: str | None = None
    """Of its images and labels, by which it is recognised wherever its files lie."""
    download: Download | None = None
    open_world_halves: list[list[str]] | None = None
    """The training classes of the first and third open-world folds."""
    study: str | None = None
    """The package of `bench.studies` that compares its results with published ones."""
    caveats: dict[str, str] = {}
    """By method: how this dataset shaped it, which a reader of its figures must know."""


@functools.cache
def shipped_cards() -> list[Card]:
    """Returns every card, the default dataset's first."""
    from bench.yaml_files import read_yaml  # reading results can do without it

    cards = [Card(**read_yaml(path, "dataset card")) for path in sorted(Path(__file__).parent.glob("*.yaml"))]
    return sorted(cards, key=lambda card: not card.is_default)


def card_named(name: str) -> Card | None:
    """Returns the card of the dataset that results call by this name, if it has one."""
    return next((card for card in shipped_cards() if card.name == name), None)


def card_of_source(source: str) -> Card | None:
    """Returns the card that this value of `--data` names, if it names one."""
    return next((card for card in shipped_cards() if card.source == source), None)
