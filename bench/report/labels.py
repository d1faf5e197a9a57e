"""Short labels beside a scatter's points, kept clear of the points and of each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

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
