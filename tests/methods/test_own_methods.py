import json
import os
from pathlib import Path

import pytest

import bench
from bench import BenchError
from helpers import cli, code_blocks, fresh_cli

EXAMPLE = code_blocks("docs/adding-a-method.md", "python")[0]


def test_the_documented_example_runs_and_editing_it_makes_a_new_run(small):
    assert len(EXAMPLE.splitlines()) < 30
    options = ["--data", small, "--protocol", "cv2", "--trials", 3, "--workers", 2, "--json", "--no-track"]
    Path("pixels.py").write_text(EXAMPLE + "print('noise')\n")
    first = json.loads(cli("run", "--method", "pixels.py:Pixels", *options).stdout)
    assert [len(fold["trials"]) for fold in first["folds"]] == [3, 3]
    Path("pixels.py").write_text(EXAMPLE.replace("/ 255", "/ 25"))
    second = bench.run("pixels.py:Pixels", data=small, protocol="cv2", trials=3, track=False)
    assert second.id != first["id"]
    assert second.folds[0].probabilities != first["folds"][0]["probabilities"]


def test_an_entry_point_registers_a_method(small, tmp_path):
    (site := tmp_path / "site" / "mine-1.0.dist-info").mkdir(parents=True)
    (site / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (site / "entry_points.txt").write_text("[implant_bench.methods]\npixels = mine:Pixels\n")
    (site.parent / "mine.py").write_text(EXAMPLE)
    environment = os.environ | {"PYTHONPATH": str(site.parent)}
    assert json.loads(fresh_cli("methods", "--json", env=environment).stdout)[-1]["name"] == "pixels"
    done = fresh_cli(
        "run", "--method", "pixels", "--data", small, "--protocol", "cv2", "--trials", 0, "--no-track", env=environment
    )
    assert "pixels+none: accuracy" in done.stdout


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("class Pixels: pass", "subclass of bench.Method"),
        ("def broken(:", "SyntaxError"),
        (EXAMPLE.replace("predict_proba", "decision_function"), "not probabilities"),
        (EXAMPLE.replace("predict_proba", "predict"), "must be shaped"),
    ],
)
def test_a_faulty_method_is_told_what_is_wrong(small, source, cause):
    Path("pixels.py").write_text(source)
    with pytest.raises(BenchError, match=cause):
        bench.run("pixels.py:Pixels", data=small, protocol="cv2", track=False)
