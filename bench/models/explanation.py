"""The figure that shows what an answer rests on."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bench.models.occlusion import Evidence, painted_over
from bench.models.predictor import Answer
from bench.report.canvas import BLUE, ORANGE, short, styled, to_png

_COLOURS = LinearSegmentedColormap.from_list(
    "evidence", [(0, (BLUE, 0.8)), (0.5, (BLUE, 0)), (0.5, (ORANGE, 0)), (1, (ORANGE, 0.8))]
)
_LEAST_RANGE = 0.1
"""The key reaches at least this far, in log-odds, so that effects too small to matter stay faint."""
_WHOLE = (0, 1, 1, 0)
"""The extent of every picture and map: left, right, bottom and top."""


@styled()
def explanation(picture: np.ndarray, answer: Answer, evidence: Evidence) -> bytes:
    """Returns a PNG of the image, of the evidence for its predicted class, and of the image without the strongest."""
    name = short(answer.predicted, 20)
    figure = Figure(figsize=(10, 5), layout="constrained")
    doubt = f" (unsure: {answer.unsure})" if answer.unsure else ""
    figure.suptitle(f"Why the model answers “{short(answer.predicted)}”{doubt}", fontsize=12)
    original, mapped, hidden = panels = figure.subplots(1, 3)
    _show(original, picture, f"The image\n{name}: {answer.confidence:.0%}")

    _show(mapped, picture.mean(axis=0, keepdims=True).astype(np.uint8), "The parts that the answer rests on")
    reach = max(np.abs(evidence.map).max(), _LEAST_RANGE)
    key = ScalarMappable(Normalize(-reach, reach), _COLOURS)
    mapped.imshow(evidence.map, cmap=key.cmap, norm=key.norm, extent=_WHOLE, interpolation="bilinear")
    bar = figure.colorbar(key, ax=panels, location="bottom", shrink=0.4)
    bar.set_label(f"How far the log-odds of {name} fall when a part is hidden")
    bar.set_ticks(
        [-reach, 0, reach], labels=[f"−{reach:.1f}\nspeaks against", "0\nno effect", f"{reach:.1f}\nspeaks for"]
    )

    if evidence.strongest is None:
        _show(hidden, picture, f"No one part is needed:\nhiding any leaves {name} as likely")
    else:
        title = f"With the part that matters most hidden\n{name}: {evidence.probability_without:.0%}"
        _show(hidden, painted_over(picture, evidence.strongest), title)
        _outline(hidden, evidence.strongest)
    return to_png(figure, dpi=110)


def _show(axes: Axes, picture: np.ndarray, title: str) -> None:
    axes.imshow(np.broadcast_to(picture, (3, *picture.shape[1:])).transpose(1, 2, 0), extent=_WHOLE)
    axes.set_title(title)
    axes.set_axis_off()


def _outline(axes: Axes, square: np.ndarray) -> None:
    cells = np.argwhere(square)
    (top, left), (height, width) = cells.min(axis=0) / len(square), (np.ptp(cells, axis=0) + 1) / len(square)
    axes.add_patch(Rectangle((left, top), width, height, fill=False, edgecolor=ORANGE, linewidth=1.5))
