"""A bare torch module, and the things that a notebook holds."""

import linecache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import bench
from bench import BenchError
from helpers import BRIEF_RUN, load, made_up_result, store

SHORT = {"image_size": 32, "epochs": 2, "views": 2, "batch_size": 8}
GREY = """
import torch.nn.functional as F
from torch import nn

WIDTH = 4

def block(given):
    return nn.Sequential(nn.Conv2d(given, WIDTH, 3, 2), nn.BatchNorm2d(WIDTH), nn.ReLU())

class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.features, self.last = block(1), nn.LazyLinear(num_classes)

    def forward(self, x):
        x = self.features(x)
        return F.softmax(self.last(x.view(x.size(0), -1)), dim=1)
"""


def test_a_module_is_tuned_augmented_and_saved(small):
    Path("net.py").write_text(GREY)
    options = BRIEF_RUN | {"data": small, "set": SHORT, "trials": 2}
    saved = bench.fit("net.py:Net", **options)
    (turned,), plain = bench.status(), bench.run("net.py:Net", aug="none", **options)
    assert (turned.spec.aug, turned.folds[0].params["layers"], len(turned.folds[0].trials)) == ("ria", "all", 2)
    assert turned.folds[0].probabilities != plain.folds[0].probabilities
    assert plain.folds[0].curves["Net/loss"][2] < plain.folds[0].curves["Net/loss"][1]
    Path("net.py").unlink()
    assert len(bench.predict(saved, small, trust_code=True).to_frame()) == 32


def test_a_timm_model_as_a_function_learns_as_it_does_by_name(small):
    Path("net.py").write_text("import timm\ndef build(n):\n    return timm.create_model('test_resnet', num_classes=n)")
    options = BRIEF_RUN | {"data": small, "aug": "none"}
    own = bench.run("net.py:build", set=SHORT, **options).folds[0]
    named = bench.run("test_resnet", set=SHORT | {"weights": "none", "layers": "all", "lr": 0.001}, **options).folds[0]
    assert own.params | {"weights": "none"} == named.params
    assert own.curves["build/loss"][1] == pytest.approx(named.curves["test_resnet/loss"][1], rel=0.15)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            GREY.replace("LazyLinear(num_classes)", "LazyLinear(1)"),
            r"a logit for each class, as \(2, 2\), not \(2, 1\)",
        ),
        (GREY.replace("LazyLinear(", "Linear(99, "), r"images shaped \(batch, 3, 32, 32\).*image_size"),
        (GREY.replace("self, num_classes", "self"), "must take num_classes"),
    ],
)
def test_a_module_that_does_not_fit_is_told_why(small, source, cause):
    Path("net.py").write_text(source)
    with pytest.raises(BenchError, match=cause):
        bench.run("net.py:Net", data=small, set=SHORT, **BRIEF_RUN)


def run_cell(text, namespace):
    """As IPython does: the cell has no file, and only linecache knows its text."""
    name = f"<cell-{hash(text)}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), namespace)
    return namespace


def test_a_notebooks_class_runs_and_all_that_it_uses_enters_its_id(small):
    options = BRIEF_RUN | {"data": small, "set": SHORT}
    notebook = run_cell(GREY, {"__name__": "__main__", "x": torch.zeros(3)})
    first = bench.run(notebook["Net"], **options)
    assert first.spec.method == "Net.py:Net" and bench.dry_run(notebook["Net"], **options).id == first.id
    assert bench.dry_run(run_cell("WIDTH = 6", notebook)["Net"], **options).id != first.id
    notebook["WIDTH"] = torch.tensor(4)
    with pytest.raises(BenchError, match="uses WIDTH, a Tensor that only this session has"):
        bench.run(notebook["Net"], **options)


def test_a_dataframe_and_arrays_are_datasets(small):
    paths = sorted(small.glob("*/*.png"))
    frame = pd.DataFrame({"scan": paths, "maker": [path.parent.name for path in paths]})
    assert bench.dry_run("majority", data=frame, label="maker", protocol="cv2").data.digest == load(small).digest
    data = load(small, side=112).labelled
    pixels, patients = data.images.pixels, np.arange(32) // 2
    as_bytes = bench.run("majority", data=(pixels[:, 0], data.labels, patients), **BRIEF_RUN)
    as_tensors = bench.run(
        "majority", data=(torch.tensor(pixels) / 255, torch.tensor(data.labels), patients), **BRIEF_RUN
    )
    assert as_bytes.id == as_tensors.id and as_bytes.spec.data.about.patients == 16
    with pytest.raises(BenchError, match=r"all of one length.*\[31, 32\]"):
        bench.run("majority", data=(pixels, data.labels[1:]))


def test_answers_print_briefly_give_frames_and_pass_to_each_other():
    results = [made_up_result(f"m{number}", folds=3) for number in range(12)]
    for result in results:
        store().add(result)
    status, board = bench.status(), bench.leaderboard()
    comparison = bench.compare(board[0], results[1])
    answers = [status, results[0], board, board.tables[0], comparison, bench.performance(board["m3"])]
    assert all(len(repr(answer)) < 1200 and len(answer.to_frame()) > 1 for answer in answers)
    assert len(status.to_frame()) == len(board.to_frame()) == 12 and {"run", "compare"} <= set(dir(bench))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trails": 3}, "Unknown option 'trails'. Did you mean trials?"),
        ({"trials": -1}, "The option trials must be greater than or equal to 0, not -1."),
        ({"metric": "acuracy"}, "Did you mean accuracy?"),
        ({"data": 3}, "`data` takes a path, a DataFrame"),
    ],
)
def test_a_wrong_argument_gets_one_sentence(options, message):
    with pytest.raises(BenchError) as raised:
        bench.run("majority", **options)
    assert message in str(raised.value) and raised.value.__cause__ is None
