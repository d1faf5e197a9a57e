import json
import shutil
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

import bench
from helpers import cli, load, small_phantom, write_phantoms


def test_check_reports_what_is_wrong():
    folder = write_phantoms("data")
    shutil.copy(folder / "Finned/0.png", folder / "Finned/same.png")
    small_phantom("Stubby", 1).resize((300, 300), Image.Resampling.BICUBIC).save(
        folder / "Stubby/large.jpg", quality=60
    )
    (folder / "Tapered/empty.png").touch()
    report = json.loads(cli("check", "--data", folder, "--protocol", "cv4", "--json").stdout)
    assert report["classes"] == {"Finned": 8, "Perforated": 8, "Stubby": 9, "Tapered": 8}
    assert report["sizes"] == {"112×112": 32, "300×300": 1}
    assert report["duplicates"] == [["Finned/0.png", "Finned/same.png"]]
    assert [sorted(paths) for paths in report["near_copies"]] == [["Stubby/1.png", "Stubby/large.jpg"]]
    assert [problem.split(":")[0] for problem in report["problems"]] == ["Tapered/empty.png"]
    assert Image.open(report["contact_sheet"]).width > 1000
    assert len(set(load(folder, skip_bad=True).labelled.groups)) == 32
    assert len(set(load(folder, skip_bad=True, group_copies=False).labelled.groups)) == 33


def test_check_finds_a_shortcut_only_where_there_is_one():
    def clues(change):
        folder = write_phantoms("data", 32)
        for path in (*folder.glob("Finned/*"), *folder.glob("Stubby/*")):
            change(Image.open(path)).save(path)
        return [shortcut.clue for shortcut in bench.check(folder).shortcuts if shortcut.predicts]

    assert clues(lambda picture: picture.copy()) == []
    assert clues(lambda picture: picture.resize((140, 140))) == ["size"]
    assert clues(lambda picture: ImageOps.expand(ImageOps.crop(picture, 4), 4, 255)) == ["borders"]


def test_films_that_differ_in_one_small_hole_are_not_copies():
    folder = write_phantoms("data")
    other = small_phantom("Tapered", 0).copy()
    ImageDraw.Draw(other).circle((56, 56), 2, fill=60)
    other.save(folder / "Tapered/other.png")
    assert len(set(load(folder).labelled.groups)) == 33


def test_no_two_xrays_are_copies_but_each_resaved_one_is(xrays):
    for number, path in enumerate(sorted(xrays.glob("*.jpg"))):
        Path("data").mkdir(exist_ok=True)
        shutil.copyfile(path, Path("data", path.name))
        side, quality = ((250, 40), (160, 75), (500, 60))[number % 3]
        Image.open(path).resize((side, side)).save(Path("data", f"{path.stem}000.jpg"), quality=quality)
    dataset = load("data")
    assert (len(dataset.labelled), len(set(dataset.labelled.groups))) == (2 * 597, 597)
