"""A page of a row's mistakes, with their pictures inside it. It shows users' images, so it is never published."""

import base64
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; }
main { display: flex; flex-wrap: wrap; gap: 1.2em; }
figure { margin: 0; width: 224px; overflow-wrap: anywhere; }
img { display: block; width: 224px; margin-bottom: 0.3em; }
.universal img { outline: 4px solid #d9730d; }
mark { background: #fde3c8; }
small { color: #555; }
"""


@dataclass(frozen=True)
class Mistake:
    """An image that a row got wrong."""

    path: str
    label: str
    predicted: str
    confidence: float | None
    """The mean probability that it gave the predicted class."""
    wrong_share: float
    """The share of its tests, over seeds and repeats, in which it was wrong."""
    fools_every_row: bool


def gallery(title: str, summary: str, shown: Sequence[tuple[Mistake, np.ndarray]]) -> bytes:
    """Returns an HTML page of these mistakes, each with its pixels."""
    figures = "\n".join(_figure(mistake, pixels) for mistake, pixels in shown)
    head = f'<meta charset="utf-8"><title>{html.escape(title)}</title><style>{_STYLE}</style>'
    body = f"<h1>{html.escape(title)}</h1><p>{html.escape(summary)}</p><main>{figures}</main>"
    return f'<!doctype html><html lang="en">{head}{body}</html>\n'.encode(errors="replace")


def _figure(mistake: Mistake, pixels: np.ndarray) -> str:
    picture = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    picture.save(file := io.BytesIO(), "JPEG", quality=90)
    caption = f"<b>{html.escape(mistake.label)}</b>, called {html.escape(mistake.predicted)}"
    if mistake.confidence is not None:
        caption += f" ({mistake.confidence:.0%})"
    if mistake.wrong_share < 1:
        caption += f", in {mistake.wrong_share:.0%} of its tests"
    if mistake.fools_every_row:
        caption += "<br><mark>Every row gets it wrong</mark>"
    image = f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'
    kind = ' class="universal"' if mistake.fools_every_row else ""
    caption += f"<br><small>{html.escape(mistake.path)}</small>"
    return f"<figure{kind}>{image}<figcaption>{caption}</figcaption></figure>"
