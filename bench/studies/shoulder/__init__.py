"""The two papers on the shoulder X-rays: their claims, their own metrics, and the questions that we ask of them."""

from collections.abc import Sequence

from bench.results.rows import Row
from bench.studies.shoulder.contrasts import contrasts_section
from bench.studies.shoulder.papers import published_section


def sections(rows: Sequence[Row]) -> list[str]:
    """Returns the Markdown blocks that this study adds to the leaderboard."""
    return contrasts_section(rows) + published_section(rows)
