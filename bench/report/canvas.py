"""What all figures share: their style, their export as SVG or PNG, and the placing of labels beside points."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report.markdown import SIGNATURE

BLUE, ORANGE, GREY = "#1f6fb4", "#d9730d", "#8a8f98"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bench",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # or each title is placed by laying out all the ticks once more
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "grid.color": "#e6e8eb",
    "axes.axisbelow": True,
}
_SPACING = np.array([9.0, 7.0])
"""The room that two digits or a marker need, across and up, in points from centre to centre."""
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_OFFSETS = np.concatenate([reach * _DIRECTIONS * _SPACING for reach in (1, 2, 3)])
"""The places that a label may take around its point, nearest first."""
_LABEL_STYLE: dict = {"ha": "center", "va": "center_baseline", "fontsize": 7, "bbox": {"pad": 0, "visible": False}}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Applies our style within a block or a decorated function, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def short(name: str, length: int = 34) -> str:
    """Returns a name's printable characters, with an ellipsis for the middle if there are more than `length`."""
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-(length // 2) :]}"


def to_svg(figure: Figure, *, crop: bool = True) -> str:
    """Returns a figure as SVG. Text stays text, so any script shows, and the same figure gives the same bytes."""
    file = io.StringIO()
    metadata = {"Creator": SIGNATURE, "Date": None}
    figure.savefig(file, format="svg", bbox_inches="tight" if crop else None, metadata=metadata)
    return file.getvalue()


def to_png(figure: Figure, dpi: int) -> bytes:
    """Returns a figure as PNG, cropped to what is drawn."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
    return file.getvalue()


class Label(NamedTuple):
    """A short text for the point at `place`, in the data's coordinates."""

    text: str
    place: tuple[float, float]
    colour: str


def label_points(axes: Axes, labels: Sequence[Label]) -> None:
    """Writes each label near its point, clear of the others. Call it once the axes' scales are set.

    A label that is not right beside its point gets a line to it.
    """
    axes.autoscale_view()
    points = np.round(axes.transData.transform([label.place for label in labels]) * 72 / axes.figure.dpi)
    taken = points
    for (text, place, colour), point in zip(labels, points, strict=True):
        clearance = (np.abs((point + _OFFSETS)[:, None] - taken) / _SPACING).max(axis=2).min(axis=1)
        best = int(clearance.clip(max=1).argmax())
        taken = np.vstack([taken, point + _OFFSETS[best]])
        line = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2} if best >= 4 else None
        offset = tuple(_OFFSETS[best])
        axes.annotate(text, place, offset, textcoords="offset points", color=colour, arrowprops=line, **_LABEL_STYLE)
