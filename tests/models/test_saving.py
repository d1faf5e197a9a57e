"""A saved model stands alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skops.io

import bench
from bench import BenchError
from bench.api import models
from bench.data.queries import list_inputs, read_queries
from bench.methods.registry import HEADS
from bench.models.description import read_description
from helpers import BRIEF_RUN, TINY, TINY_AUTO, TINY_NETWORK, cli, code_blocks, here

WIDE = TINY | {"image_size": 64, "pooling": "flat"}
FAMILIES = {
    "majority": ("majority", {}),
    "later half": ("resnet18", TINY_NETWORK),
    "every layer": ("test_resnet", TINY_NETWORK | {"layers": "all"}),
    "transformer": ("test_vit", TINY_NETWORK),
    "dre_net": ("dre_net", TINY_NETWORK | {"epochs": 1, "head_epochs": 1, "layers": "last"}),
    "pca_knn": ("dre_net_pca_knn", TINY_NETWORK | {"epochs": 1, "layers": "last"}),
    "auto": ("auto", TINY_AUTO | {"epochs": 1}),
    **{head: (f"test_resnet_{head}", TINY) for head in HEADS},
    "sorted stumps": ("test_resnet_ab", TINY | {"max_features": 1.0, "n_estimators": 20}),
    "in the span": ("resnet18_lr", WIDE),
    "standardised": ("resnet18_lsvm", WIDE | {"standardise": True}),
}
PREDICT = """
import json, sys, bench
print(json.dumps({m: [vars(one) for one in bench.predict(m, sys.argv[1]).predictions] for m in sys.argv[2:]}))
"""


def test_every_family_predicts_exactly_as_before_once_moved_to_a_process_without_the_cache(
    small, monkeypatch, unmeasured
):
    before, check = {}, models._check_reload

    def remember(folder, predictor, *others):
        model = predictor.description
        images = read_queries(list_inputs([small / "Finned"], here().cache), model.side, model.channels).images
        before[name] = [vars(answer) for answer in predictor.answers(images)]
        check(folder, predictor, *others)

    monkeypatch.setattr(models, "_check_reload", remember)
    Path("elsewhere").mkdir()
    for name, (method, values) in FAMILIES.items():
        shutil.move(bench.fit(method, "model", data=small, set=values, **BRIEF_RUN).folder, f"elsewhere/{name}")
    bare = {"BENCH_CACHE": "cache", "BENCH_HOME": "home", "HF_HOME": "hub", "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", PREDICT, small / "Finned", *FAMILIES]
    after = json.loads(subprocess.check_output(command, cwd="elsewhere", env=os.environ | bare))
    for name, answers in before.items():
        assert [{key: one[key] for key in answers[0]} for one in after[name]] == answers, name
    assert len({json.dumps(answers) for answers in before.values()}) > 15
    assert {path.name for path in Path("elsewhere").iterdir()} == FAMILIES.keys()  # and it left no trace of the images
    suffixes = {path.suffix for path in Path("elsewhere").glob("*/*")}
    assert suffixes == {".safetensors", ".skops", ".json", ".md", ".yaml", ".txt", ""}


def test_a_model_names_no_file_or_folder_and_its_card_gives_its_figures(fitted, small):
    stored = b"".join(path.read_bytes() for path in fitted.iterdir() if "backbone" not in path.name)
    assert not any(str(word).encode() in stored for word in (small, small.name, fitted.parent, "0.png"))
    description, card = read_description(fitted), (fitted / "README.md").read_text()
    assert description.format == 3
    assert f"| accuracy | {100 * description.metrics['accuracy']:.1f}% (95% interval" in card
    assert "For research, not diagnosis" in card and "| Finned | 16 | trained |" in card


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model: (model / "backbone-0.safetensors").write_bytes(b"x"), "backbone-0.safetensors is damaged"),
        (lambda model: (model / "state.safetensors").unlink(), "state.safetensors is missing"),
        (lambda model: (model / "model.json").write_text("{"), "model.json is damaged"),
        (lambda model: (model / "model.json").write_text('{"format": 4}'), "newer implant-bench"),
        (lambda model: (model / "model.json").unlink(), "is not a model"),
    ],
)
def test_a_damaged_model_is_refused_by_name(fitted, small, damage, cause):
    damage(Path(shutil.copytree(fitted, "copy")))
    with pytest.raises(BenchError, match=cause):
        bench.predict("copy", small)


def test_objects_of_other_types_load_only_with_trust(small, monkeypatch):
    dumps = skops.io.dumps
    monkeypatch.setattr(skops.io, "dumps", lambda objects: dumps(objects | {"extra": json.JSONEncoder()}))
    bench.fit("majority", data=small, **BRIEF_RUN)
    with pytest.raises(BenchError, match=r"JSONEncoder.*--trust-code"):
        bench.predict("model", small)
    assert len({one.predicted for one in bench.predict("model", small, trust_code=True).predictions}) == 1


def test_your_own_method_is_saved_with_its_code_which_runs_only_with_trust(small):
    Path("mine").mkdir()
    Path("mine/helping.py").write_text("print('noise'); open('ran', 'w').close()")
    Path("mine/pixels.py").write_text("import helping\n" + code_blocks("docs/adding-a-method.md", "python")[0])
    cli("fit", "--method", "mine/pixels.py:Pixels", "--data", small, "--protocol", "cv2", "--trials", 2, "--no-track")
    shutil.rmtree("mine"), Path("ran").unlink()
    with pytest.raises(BenchError, match="--trust-code"):
        bench.predict("model", small)
    assert not Path("ran").exists()
    predictions = json.loads(cli("predict", "model", small, "--trust-code", "--json").stdout)["predictions"]
    assert np.mean([one["predicted"] == one["label"] for one in predictions]) > 0.9


def test_a_model_that_forgets_its_state_is_not_saved(small):
    forgetful = "    def state(self):\n        self.classifier.coef_ = self.classifier.coef_ * 0\n        return {}\n\n"
    example = code_blocks("docs/adding-a-method.md", "python")[0]
    Path("pixels.py").write_text(example.replace("    def scores", forgetful + "    def scores"))
    with pytest.raises(BenchError, match=r"Cannot save.*`restore`"):
        bench.fit("pixels.py:Pixels", data=small, **BRIEF_RUN)
    assert not [path for path in Path().iterdir() if "model" in path.name or "partial" in path.name]


def test_fit_replaces_nothing_and_says_so_before_any_work(small, workspace):
    Path("model").mkdir()
    Path("model/notes.txt").write_text("mine")
    with pytest.raises(BenchError, match="exists already"):
        bench.fit("majority", data=small, **BRIEF_RUN)
    assert not workspace.exists() and Path("model/notes.txt").read_text() == "mine"


def test_fit_takes_a_leaderboard_row_with_its_figures_and_never_other_data_unasked(small, monkeypatch, tmp_path):
    Path("space.yaml").write_text("params: {C: {low: 0.01, high: 10}}")
    options = BRIEF_RUN | {"trials": 2, "seed": 3, "space": "space.yaml", "set": TINY}
    result = bench.run("test_resnet_lr", data=small, **options)
    bench.leaderboard()
    Path("space.yaml").unlink()
    monkeypatch.setenv("BENCH_HOME", str(tmp_path / "new"))
    assert bench.fit(row="test_resnet_lr", data=small, track=False).description.spec == result.spec
    assert bench.status() == [result]  # taken over, not run again

    monkeypatch.setenv("BENCH_DATA", "phantoms")
    with pytest.raises(BenchError, match="Give --data"):
        bench.fit(row="test_resnet_lr", out="other", track=False)
    other = bench.fit(row="test_resnet_lr", out="other", data="phantoms", track=False).description
    assert (other.spec.data.name, other.spec.space) == ("phantoms", result.spec.space)
    assert not np.isclose(other.metrics["log_loss"], result.metrics["log_loss"])


def test_fit_gives_an_estimate_and_says_which_step_it_is_on(small, capsys):
    bench.fit("resnet18", data=small, set=TINY_NETWORK, **BRIEF_RUN)
    said = capsys.readouterr().err.partition("Fitting the model to save: ")[2].splitlines()
    assert "roughly" in said[0] or "no estimate" in said[0]
    assert said[1::2] == [
        "Step 1 of 3: training on all 32 images.",
        "Step 2 of 3: calibrating, by a fit to 24 images that is tested on the other 8.",
        "Step 3 of 3: keeping the features that `bench enroll` needs.",
    ]
