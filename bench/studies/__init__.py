"""What has been published about a dataset, set beside its results. A dataset's card names its study."""

import importlib
from collections.abc import Sequence

from bench.data.cards import card_named
from bench.report.folder import Extras
from bench.results.rows import Row


def study_of(rows: Sequence[Row]) -> Extras:
    """Returns what the study of these rows' dataset adds to its leaderboard, if it has one."""
    card = card_named(rows[0].spec.data.key)
    if card is None or card.study is None:
        return Extras()
    return importlib.import_module(f"{__name__}.{card.study}").extras(rows)
