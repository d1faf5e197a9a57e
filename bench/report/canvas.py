"""The style that all figures share. They are SVG with live text, so any script shows, and bytes repeat."""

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
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "grid.color": "#e6e8eb",
    "axes.axisbelow": True,
}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Also a decorator. A user's own matplotlibrc has no say."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def short(name: str, length: int = 34) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-(length // 2) :]}"


def to_svg(figure: Figure, *, crop: bool = True) -> str:
    file = io.StringIO()
    figure.savefig(
        file, format="svg", bbox_inches="tight" if crop else None, metadata={"Creator": SIGNATURE, "Date": None}
    )
    return file.getvalue()


_ROOM = np.array([9.0, 7.0])
"""Across and up, in points: what two digits or a marker need, from centre to centre."""
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_OFFSETS = np.concatenate([reach * _SIDES * _ROOM for reach in (1, 2, 3)])


class Label(NamedTuple):
    text: str
    place: tuple[float, float]
    colour: str


def label_points(axes: Axes, labels: Sequence[Label]) -> None:
    """Call it once the axes' scales are set. A label that is not right beside its point gets a line to it."""
    axes.autoscale_view()
    points = np.round(axes.transData.transform([label.place for label in labels]) * 72 / axes.figure.dpi)
    taken = points
    for label, point in zip(labels, points, strict=True):
        clearance = (np.abs((point + _OFFSETS)[:, None] - taken) / _ROOM).max(axis=2).min(axis=1)
        best = int(clearance.clip(max=1).argmax())
        taken = np.vstack([taken, point + _OFFSETS[best]])
        line = {"arrowstyle": "-", "color": label.colour, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        axes.annotate(
            label.text,
            label.place,
            tuple(_OFFSETS[best]),
            textcoords="offset points",
            ha="center",
            va="center_baseline",
            fontsize=7,
            color=label.colour,
            bbox={"pad": 0, "visible": False},
            arrowprops=line if best >= 4 else None,
        )
