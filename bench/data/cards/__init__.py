"""Dataset cards: short YAML files that say how a dataset is read. Those that ship with the product lie beside this."""

import functools
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from bench.errors import BenchError, explain

Texts = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class Card(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """How a dataset is read, and who made it. docs/data.md describes each field."""

    name: str = ""
    credit: str = ""
    images: str | None = None
    table: str | None = None
    path: str | None = None
    label: str | None = None
    patient: str | None = None
    patient_pattern: re.Pattern[str] | None = None
    blank_patients: Literal["above", "separate"] | None = None
    include: Texts | None = None
    exclude: Texts | None = None
    missing: Texts | None = None
    site: str | None = None
    positive: str | None = None
    grades: Texts | None = None
    metric: str | None = None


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


class ShippedCard(Card, frozen=True):
    """The card of a dataset that the product knows by name. Its credit is in Markdown."""

    source: str
    """The word that `--data` takes for it."""
    is_default: bool = False
    digest: str | None = None
    """Of its images and labels, by which it is recognised wherever its files lie."""
    download: Download | None = None
    open_world_halves: list[list[str]] | None = None
    """The training classes of the first and third open-world folds."""
    study: str | None = None
    """The package of `bench.studies` that compares its results with published ones."""
    caveats: dict[str, str] = {}
    """By method: how this dataset shaped it, which a reader of its figures must know."""


def read_card(path: Path) -> Card:
    """Returns the card in a user's file."""
    from bench.yaml_files import read_yaml

    try:
        card = Card.model_validate(read_yaml(path, "dataset card"))
    except ValidationError as error:
        fields = ", ".join(Card.model_fields)
        raise BenchError(f"{path} is not a dataset card ({explain(error)}). A card may have: {fields}.") from error
    if not (card.images or card.table):
        raise BenchError(f"{path} must say where its `images` lie, or its `table`, or both.")
    if card.patient and card.patient_pattern:
        raise BenchError(f"{path} gives both `patient` and `patient_pattern`. Keep one.")
    return card


@functools.cache
def shipped_cards() -> list[ShippedCard]:
    """Returns every card, the default dataset's first."""
    from bench.yaml_files import read_yaml  # reading results can do without it

    cards = [ShippedCard(**read_yaml(path, "dataset card")) for path in sorted(Path(__file__).parent.glob("*.yaml"))]
    return sorted(cards, key=lambda card: not card.is_default)


def card_named(name: str) -> ShippedCard | None:
    """Returns the card of the shipped dataset of this name, if there is one."""
    return next((card for card in shipped_cards() if card.name == name), None)


def card_of_source(source: str) -> ShippedCard | None:
    """Returns the card that this value of `--data` names, if it names one."""
    return next((card for card in shipped_cards() if card.source == source), None)
