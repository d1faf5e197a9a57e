from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import bench
from bench.engine.views import FrozenViews
from bench.methods.base import FinishedTrial
from bench.methods.lookup import create_method, find_method
from bench.methods.networks import auto
from bench.runner.plan import usual_space
from helpers import BRIEF_RUN, FIRST_FOLD, TINY_AUTO, blank_data, context_with, load

pytestmark = pytest.mark.usefixtures("unmeasured")


def write_pointers(angles):
    """A bright wedge on noise. Its direction is the label."""
    random = np.random.default_rng(0)
    for angle in angles:
        Path(f"pointers/{angle}").mkdir(parents=True)
        for number in range(24):
            picture = Image.fromarray(random.integers(0, 80, (8, 8), np.uint8)).resize((96, 96))
            size, (x, y) = random.uniform(18, 30), random.uniform(40, 56, 2)
            ImageDraw.Draw(picture).polygon([(x - size, y - size / 2), (x - size, y + size / 2), (x + size, y)], 255)
            picture.rotate(angle).crop((16, 16, 80, 80)).save(f"pointers/{angle}/{number}.png")


def test_trials_rescue_a_label_that_the_default_turning_would_destroy():
    write_pointers([0, 90, 180, 270])
    values = {"image_size": 64, "views": 3, "epochs": 4, "trial_epochs": 3, "depth": 0, "portfolio": "tiny"}
    options = {"data": "pointers", "set": values, **FIRST_FOLD}
    space = {"params": {"rotation": {"default": 180, "choices": [30, 180]}}}
    good, rescued = bench.run("auto", trials=0, **options), bench.run("auto", space=space, trials=2, **options)
    (fold,) = rescued.folds
    assert [trial.params["rotation"] for trial in fold.trials] == [180, 30] and fold.params["rotation"] == 30
    assert rescued.metrics["accuracy"] > good.metrics["accuracy"] - 0.02 > 0.5


def test_trials_are_short_and_the_final_fit_is_not(small):
    values = TINY_AUTO | {"members": 2, "portfolio": "tiny,tiny_crop"}
    fold = bench.run("auto", data=small, trials=1, set=values, **FIRST_FOLD).folds[0]
    lengths = [
        {name: len(curve) for name, curve in fit.curves.items() if "loss" in name} for fit in (*fold.trials, fold)
    ]
    assert lengths[0] == {"tiny/loss": 1}
    assert lengths[1] == {f"{name}/loss": 2 for name in ("tiny", "tiny_crop", "tiny_2", "tiny_crop_2")}


def test_the_second_look_is_centred_on_the_mark_that_decides_the_class():
    random, places = np.random.default_rng(0), {}
    for name in ("disc", "cross"):
        Path(f"marks/{name}").mkdir(parents=True)
        for number in range(16):
            picture = Image.fromarray(random.integers(0, 40, (8, 8), np.uint8)).resize((128, 128))
            x, y = places[f"{name}/{number}.png"] = random.choice([28, 100], 2)
            if name == "disc":
                ImageDraw.Draw(picture).circle((x, y), 12, 255)
            else:
                ImageDraw.Draw(picture).line([(x - 12, y), (x + 12, y), (x, y), (x, y - 12), (x, y + 12)], 255, 4)
            picture.save(f"marks/{name}/{number}.png")
    info, dataset = find_method("auto"), load("marks", 128)
    bench.fetch("convnext_tiny.in12k_ft_in1k", data="marks")
    values = {"image_size": 128, "depth": 1, "epochs": 2, "views": 1, "portfolio": "tiny,tiny_crop", "crop": 0.5}
    model = create_method(info).fit(dataset.labelled, usual_space(info, "quick").defaults | values, context_with())
    centres = (model.branches[1].crops.centres(dataset.labelled.images) + 1) * 64
    marks = np.array([places[picture.paths[0]] for picture in dataset.pictures])
    assert (np.abs(centres - marks).max(axis=1) < 32).mean() > 0.5  # a crop of the middle would hold none


def test_a_member_is_left_out_only_if_the_others_are_clearly_better_without_it():
    data = blank_data([0, 1] * 50)

    def trial(confidence):
        scores = np.where(np.eye(2)[data.labels], confidence, 1 - confidence)
        return FinishedTrial({}, confidence, np.arange(100), lambda: scores, list)

    trials = {"tiny": trial(0.8), "base": trial(0.9), "dino": trial(0.2)}
    assert auto._harmful(trials, "tiny", data) == ["dino"]


def test_a_saved_ensemble_computes_its_frozen_layers_once(small, monkeypatch):
    values = TINY_AUTO | {"members": 2, "epochs": 1, "max_steps": 1, "portfolio": "tiny", "test_views": 1}
    bench.fit("auto", data=small, set=values, **BRIEF_RUN | {"protocol": "holdout"})
    computed, compute = [], FrozenViews._compute
    monkeypatch.setattr(FrozenViews, "_compute", lambda views, pairs: computed.extend(pairs) or compute(views, pairs))
    bench.predict("model", next(small.glob("*/0.png")))
    assert len(computed) == 1


def test_an_ensemble_is_the_mean_of_its_members_logits(small, monkeypatch):
    members, fine_tune = [], auto.fine_tune
    monkeypatch.setattr(auto, "fine_tune", lambda *given: members.append(fine_tune(*given)) or members[-1])
    info, data = find_method("auto"), load(small).labelled
    params = usual_space(info, "quick").defaults | TINY_AUTO | {"members": 2, "depth": 1, "test_views": 1, "lr": 0.003}
    params["portfolio"] = "tiny"
    scores = create_method(info).fit(data, params, context_with()).scores(data.images)
    one, other = (torch.from_numpy(member.scores(data.images)).log() for member in members)
    assert not torch.allclose(one, other, atol=1e-3)
    assert scores == pytest.approx(((one + other) / 2).softmax(1).numpy(), abs=1e-5)
