"""The two papers on the shoulder X-rays: their claims, their own metrics, and the questions that we ask of them."""

from collections.abc import Sequence

from bench.report.folder import Extras
from bench.report.markdown import page
from bench.results.rows import Row
from bench.studies.shoulder.contrasts import contrasts_blocks
from bench.studies.shoulder.papers import headlines, sivari_blocks, sultan_blocks


def extras(rows: Sequence[Row]) -> Extras:
    """Returns this study's part of the front page, and its own pages."""
    pages = {
        "sultan": ("Sultan et al. 2021", "each of its figures beside ours", sultan_blocks(rows)),
        "sivari": ("Sivari et al. 2022", "likewise, and the claims of six other studies", sivari_blocks(rows)),
        "contrasts": ("Planned contrasts", "seven questions, each with its test", contrasts_blocks(rows)),
    }
    added = Extras(headlines(rows))
    for name, (title, summary, blocks) in pages.items():
        if blocks:
            added.pages[f"papers/{name}.md"] = page(f"# {title}", "[Leaderboard](../README.md)", *blocks)
            added.links.append(f"[{title}](papers/{name}.md): {summary}.")
    return added
