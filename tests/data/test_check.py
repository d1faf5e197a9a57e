import json
import shutil
from pathlib import Path

from PIL import Image, ImageOps

import bench
from helpers import BRIEF_RUN, cli, film, load, save, small_phantom, write_phantoms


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
    assert "borders" in clues(lambda picture: ImageOps.expand(ImageOps.crop(picture, 1), 1, 100))
    assert "brightness" in clues(lambda picture: picture.point(lambda level: level + 40))
    assert clues(lambda picture: ImageOps.colorize(picture, (8, 0, 0), (255, 255, 230))) == ["saturation"]


def test_a_picture_of_one_grey_level_is_a_problem():
    folder = write_phantoms("data")
    small_phantom("Finned", 0).point(lambda level: level // 100).save(folder / "Finned/dark.png")
    assert [problem.split(";")[0] for problem in bench.check(folder, protocol="cv4").problems] == [
        "Finned/dark.png: decodes to almost one grey level"
    ]


def test_every_figure_comes_with_its_grouping_and_shortcuts():
    for number in range(96):
        patient = number // 2
        save(f"my scans/{'AB'[patient % 2]}/p{patient}/{number}.png", film(number, 64 + 16 * (patient % 2)))
    said = "96 images of 48 patients (from folders); no copies found.", "100% from size alone, where chance is 50%"
    options = ["--method", "majority", "--data", "my scans", "--protocol", "cv2", "--budget", "quick", "--no-track"]
    bench.run("majority", data="my scans", patient="none", **BRIEF_RUN)
    ran, ranked = cli("run", *options).stdout, cli("leaderboard").stdout
    card = (bench.fit("majority", data="my scans", **BRIEF_RUN).folder / "README.md").read_text()
    page = Path("leaderboard/README.md").read_text()
    for text in (ran, ranked, card, page):
        assert all(phrase in text for phrase in said)
    assert page.index("# Leaderboard: my-scans") < page.index("[cv2]") < page.index("[cv2, ungrouped]")
    assert "no patients known" in Path("leaderboard/tables/cv2-ungrouped.md").read_text()
    assert bench.compare("majority", "majority").difference == 0
