import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from bench.data.copies.search import find_copies
from bench.data.copies.thumbnails import thumbnails_of
from bench.data.sources.phantoms import DESIGNS, phantom
from helpers import film, load

CHANGES = {
    "mirrored": ImageOps.mirror,
    "on its side": lambda picture: picture.transpose(Image.Transpose.ROTATE_90),
    "upside down": lambda picture: picture.rotate(180),
    "turned": lambda picture: picture.rotate(15),
    "turned on a larger canvas": lambda picture: picture.rotate(-12, Image.Resampling.BILINEAR, expand=True),
    "cropped at a corner": lambda picture: picture.crop((0, 0, 0.85 * picture.width, 0.85 * picture.height)),
    "cropped at one side": lambda picture: picture.crop((0.15 * picture.width, 0, *picture.size)),
    "stretched": lambda picture: picture.resize((200, 120)),
    "padded": lambda picture: ImageOps.pad(picture, (2 * picture.width, picture.height)),
    "brighter": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "flatter": lambda picture: ImageEnhance.Contrast(picture).enhance(0.6),
}
XRAY_COPIES = (
    "Cofield.12 Cofield.14, Cofield.13 Cofield.15, Cofield.46 Cofield.68, Cofield.48 Cofield.70, "
    "Cofield.55 Cofield.71, Cofield.56 Cofield.65, Depuy.12 Zimmer.8, Zimmer.108 Zimmer.117, Zimmer.109 Zimmer.118, "
    "Zimmer.149 Zimmer.96"
)


def copies_among(pictures):
    return find_copies([thumbnails_of(picture) for picture in pictures])


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_is_found_among_look_alikes(change):
    originals = [phantom(name, number).crop((12, 0, 212, 224)) for name in DESIGNS for number in range(5)]
    found = copies_among([*originals, *map(CHANGES[change], originals)])
    assert found == [[number, number + 20] for number in range(20)]


@given(st.integers(0, 999), st.integers(0, 6), st.floats(-15, 15), st.floats(0, 0.15), st.floats(0.8, 1.2))
def test_changes_may_be_combined(seed, transposition, angle, crop, brightness):
    copy = film(seed, 128).transpose(transposition).rotate(angle, Image.Resampling.BILINEAR)
    copy = ImageEnhance.Brightness(copy.crop((128 * crop, 0, 128, 128 - 128 * crop))).enhance(brightness)
    assert copies_among([film(seed, 128), film(seed + 1, 128), copy]) == [[0, 2]]


def test_implants_of_one_design_are_not_copies():
    assert copies_among([phantom("Tapered", number) for number in range(150)]) == []


def test_many_copies_of_each_image_end_in_one_set():
    turned = [film(seed).rotate(angle, Image.Resampling.BILINEAR) for seed in range(3) for angle in (-10, 0, 10)]
    pictures = [picture.point(lambda level, less=less: level - less) for picture in turned for less in range(40)]
    assert list(map(len, copies_among(pictures))) == [120] * 3


def test_the_xrays_hold_ten_films_twice_and_each_resaved_one_is_found(xrays):
    found = load(xrays).scan
    pairs = [" ".join(sorted(Path(found.pictures[at].paths[0]).stem for at in pair)) for pair in found.copies]
    assert ", ".join(sorted(pairs)) == XRAY_COPIES
    Path("data").mkdir()
    for number, path in enumerate(sorted(xrays.glob("*.jpg"))):
        shutil.copyfile(path, Path("data", path.name))
        side, quality = ((250, 40), (160, 75), (500, 60))[number % 3]
        Image.open(path).resize((side, side)).save(Path("data", f"{path.stem}000.jpg"), quality=quality)
    dataset = load("data")
    assert (len(dataset.labelled), dataset.grouping.groups) == (2 * 597, 587)
