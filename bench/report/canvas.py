"""The style that all figures share. They are SVG with live text, so any script shows, and bytes repeat."""

import contextlib
import io
import warnings
from collections.abc import Iterator

import matplotlib.style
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
