"""A dataset's contact sheet: a line of pictures for each class, and for each set of near-copies."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from bench.data.scan import Picture
from bench.report.canvas import short, styled, to_png

_PER_LINE = 10
_MOST_LINES = 100


@styled()
def contact_sheet(lines: Mapping[str, Sequence[Picture]]) -> bytes:
    """Returns a PNG that shows the first pictures of each line, beside the line's name."""
    shown = list(lines.items())[:_MOST_LINES]
    side = shown[0][1][0].pixels.shape[-1]
    step = side + 4
    sheet = np.full((len(shown) * step, _PER_LINE * step, 3), 255, np.uint8)
    for line, (_, pictures) in enumerate(shown):
        for place, picture in enumerate(pictures[:_PER_LINE]):
            sheet[line * step :, place * step :][:side, :side] = picture.pixels.transpose(1, 2, 0)
    figure = Figure(figsize=(_PER_LINE * step / 100, len(shown) * step / 100))
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[])
    axes.imshow(sheet)
    axes.set_yticks((np.arange(len(shown)) + 0.5) * step, [short(name) for name, _ in shown])
    return to_png(figure, dpi=100)
