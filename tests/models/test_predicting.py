import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bench
from bench import BenchError
from helpers import cli, dicom_bytes, fresh_cli, small_phantom


def chances(report):
    return np.array([list(one.probabilities.values()) for one in report.predictions])


def test_the_table_csv_and_json_agree_and_labels_give_metrics(fitted, unseen):
    report = json.loads(fresh_cli("predict", fitted, "unseen", "--json", "--csv", "out.csv").stdout)
    predictions = report["predictions"]
    assert all(Path(one["path"]).is_file() for one in predictions) and len(predictions) == 32
    right = [one["predicted"] == Path(one["path"]).parent.name for one in predictions if "Stubby" not in one["path"]]
    assert report["metrics"]["accuracy"] == pytest.approx(np.mean(right)) and np.mean(right) > 0.7
    assert "leave out 8 image(s)" in report["notes"][0]
    lines = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [float(line["p(Finned)"]) for line in lines] == [one["probabilities"]["Finned"] for one in predictions]
    table = cli("predict", fitted, "unseen").stdout
    assert table.count("unsure: ") == sum(bool(one["unsure"]) for one in predictions)
    assert re.search(rf"\naccuracy +{100 * np.mean(right):.1f} \(", table) and "not diagnosis" in table
    assert "exists already" in cli("predict", fitted, "unseen", "--csv", "out.csv", status=2).stderr


def test_one_picture_gets_one_answer_in_any_file_or_listing(fitted):
    picture = small_phantom("Finned", 200)
    Path("patient 1").mkdir()
    picture.save("patient 1/a.png"), picture.convert("RGB").save("b.bmp"), picture.save("Finned.7.tif")
    Path("IM0001").write_bytes(dicom_bytes(np.asarray(picture), WindowCenter=128, WindowWidth=256))
    Path("list.csv").write_text("Path\nb.bmp\n")
    shutil.make_archive("all", "zip", "patient 1")
    report = bench.predict(fitted, "patient 1", "b.bmp", "IM0001", "list.csv", "all.zip", "Finned.7.tif")
    assert [one.path for one in report.predictions][:4] == ["patient 1/a.png", "b.bmp", "IM0001", "b.bmp"]
    assert [one.label for one in report.predictions] == [None] * 5 + ["Finned"]
    assert np.ptp(chances(report), axis=0).max() == 0
    assert bench.predict(fitted, "patient 1").metrics is None
    assert bench.predict(fitted, shutil.move("patient 1", "tapered")).predictions[0].label == "Tapered"


def test_a_title_is_not_taken_for_a_manifests_header(fitted, unseen):
    Path("list.csv").write_text("File;the new scans\n\nPath;Label\nunseen/Tapered/100.png;finned\n")
    assert [one.label for one in bench.predict(fitted, "list.csv").predictions] == ["Finned"]


def test_folders_that_no_dataset_could_have_are_still_predicted(fitted):
    for path in ("in/one/ap.1.png", "in/one/side.1.png", "in/two/ap.1.png", "in/two/side.1.png", "in/test/x/y.png"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        small_phantom("Finned", 200).save(path)
    assert len(bench.predict(fitted, "in").predictions) == 5


def test_images_that_were_trained_on_are_named_and_left_out(fitted, unseen):
    trained = fitted.parent / "images" / "Finned"
    mixed, alone = bench.predict(fitted, trained, unseen), bench.predict(fitted, unseen)
    assert sorted(mixed.trained_on) == sorted(map(str, trained.iterdir())) and mixed.trained_on[0] in mixed.notes[0]
    assert mixed.metrics == pytest.approx(alone.metrics) and mixed.performance.figures[0].images == 24
    assert bench.predict(fitted, trained).metrics is None


def test_noise_and_blanks_are_unfamiliar_and_most_new_phantoms_are_not(fitted, unseen):
    random = np.random.default_rng(0)
    Image.fromarray(random.integers(0, 256, (99, 99), np.uint8)).save("noise.png")
    Image.fromarray(random.integers(0, 256, (99, 50, 3), np.uint8)).save("colour.png")
    Image.new("L", (99, 99)).save("black.png"), Image.new("L", (1, 1), 255).save("white.png")
    odd = bench.predict(fitted, *Path().glob("*.png"), min_confidence=0)
    assert [one.unsure for one in odd.predictions] == ["unlike the training images"] * 4
    assert bench.predict(fitted, unseen, min_confidence=0).metrics["coverage"] > 0.8
    for one in bench.predict(fitted, unseen, min_confidence=0.9).predictions:
        assert one.unsure == "unlike the training images" or bool(one.unsure) == (one.confidence < 0.9)


def test_bad_input_is_named(fitted, unseen):
    Path("broken.png").write_text("no")
    for inputs, cause in [
        ([unseen, "broken.png"], "broken.png: not a picture"),
        (["absent"], "no image"),
        ([], "Give"),
    ]:
        with pytest.raises(BenchError, match=cause):
            bench.predict(fitted, *inputs)
    assert len(bench.predict(fitted, unseen, "broken.png", skip_bad=True).predictions) == 32
    with pytest.raises(BenchError, match="from 0 to 1"):
        bench.predict(fitted, unseen, min_confidence=80)
