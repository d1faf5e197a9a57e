"""A dataset card to start from, for a dataset that can be read in several ways."""

from pathlib import Path

import yaml

from bench.data.cards import Card
from bench.data.sources.entries import UnclearError
from bench.data.sources.lookup import Source, card_for

_ALTERNATIVES_SHOWN = 8


def starter_card(source: Source, question: UnclearError) -> str:
    """Returns a card of what is known so far, with the most cautious answer, and the other answers as comments."""
    known = card_for(source).model_dump(mode="json", include=set(Card.model_fields), exclude_defaults=True)
    answer, *others = question.answers
    fields = {"name": known.get("name", ""), "credit": ""} | known | answer
    for name in fields.keys() & {"images", "table"}:
        if Path(fields[name]).exists():
            fields[name] = str(Path(fields[name]).resolve())
    settled = {name: value for name, value in fields.items() if name not in answer}
    lines = ["# Check this, save it as card.yaml, and give --data card.yaml.", _as_yaml(settled)]
    lines.append(_as_yaml({name: fields[name] for name in answer}))
    for other in others[:_ALTERNATIVES_SHOWN]:
        lines += ["# or:", *(f"# {line}" for line in _as_yaml(other).splitlines())]
    return "\n".join(lines)


def _as_yaml(fields: dict[str, str]) -> str:
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1000).rstrip()
