"""Generated radiograph-like implants in random poses, for tests and offline trials."""

import io
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from bench.data.sources.entries import Entry, Listing
from bench.hashing import derive_seed

_SIDE = 224
_CANVAS = 2 * _SIDE  # drawn large, then reduced, for smooth edges


@dataclass(frozen=True)
class _Design:
    holes: int
    fins: tuple[int, ...]
    """The sides that have one: -1 is left."""
    stem_length: int
    tip_width: int


DESIGNS = {
    "Finned": _Design(holes=0, fins=(-1, 1), stem_length=190, tip_width=12),
    "Perforated": _Design(holes=3, fins=(1,), stem_length=220, tip_width=12),
    "Stubby": _Design(holes=1, fins=(), stem_length=130, tip_width=20),
    "Tapered": _Design(holes=0, fins=(), stem_length=240, tip_width=4),
}


def list_phantoms(per_class: int = 30) -> Listing:
    """Returns `per_class` entries for each design. An image is drawn when its entry is read."""
    images = [(name, number) for name in DESIGNS for number in range(per_class)]
    return Listing([Entry(f"{name}.{number}.bmp", partial(_file, name, number), name) for name, number in images])


def phantom(name: str, number: int) -> Image.Image:
    """Draws one image of the named design. The same name and number always give the same image."""
    random = np.random.RandomState(derive_seed("phantom", name, number))  # the frozen legacy stream
    angle, shift = random.uniform(0, 360), tuple(random.uniform(-30, 30, 2))
    tissue = Image.fromarray(random.randint(20, 90, (5, 5)).astype(np.uint8))
    picture = tissue.resize((_CANVAS, _CANVAS), Image.Resampling.BICUBIC)
    bone = Image.new("L", picture.size)
    ImageDraw.Draw(bone).rounded_rectangle((175, 90, 273, 440), 40, fill=255)
    metal = _implant(DESIGNS[name], random.uniform(0.92, 1.08))
    for mask, blur, level in ((bone, 8, random.randint(95, 130)), (metal, 1, random.randint(200, 250))):
        posed = mask.rotate(angle, Image.Resampling.BILINEAR, translate=(shift[0], shift[1]))
        picture.paste(level, mask=posed.filter(ImageFilter.GaussianBlur(blur)))
    grain = random.normal(0, 4, (_SIDE, _SIDE))
    return Image.fromarray(np.clip(np.asarray(picture.reduce(2)) + grain, 0, 255).astype(np.uint8))


def _implant(design: _Design, size: float) -> Image.Image:
    mask = Image.new("L", (_CANVAS, _CANVAS))
    draw = ImageDraw.Draw(mask)
    x, neck, radius = _SIDE, 140, 58 * size
    tip = neck + design.stem_length * size
    draw.pieslice((x - radius, neck - radius, x + radius, neck + radius), 170, 370, fill=255)
    stem = [(x - 26, neck), (x + 26, neck), (x + design.tip_width, tip), (x - design.tip_width, tip)]
    draw.polygon(stem, fill=255)
    for side in design.fins:
        draw.polygon([(x, neck + 10), (x + side * 56, neck + 35), (x, neck + 130)], fill=255)
    for hole in range(design.holes):
        draw.circle((x + 4, neck + 30 + 26 * hole), 8, fill=0)
    return mask


def _file(name: str, number: int) -> bytes:
    file = io.BytesIO()
    phantom(name, number).save(file, "BMP")  # uncompressed, so its hash depends on no codec
    return file.getvalue()
