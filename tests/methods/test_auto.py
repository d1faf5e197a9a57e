from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import bench
from bench.methods.lookup import create_method, find_method
from bench.methods.networks import auto
from bench.runner.plan import usual_space
from helpers import TINY_AUTO, context_with, load

OPTIONS = {"protocol": "cv2", "budget": "quick", "folds": [0], "track": False, "workers": 1}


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


def test_it_keeps_a_label_that_mirroring_and_turning_would_destroy():
    write_pointers([0, 90, 180, 270])
    values = {"image_size": 64, "views": 6, "trial_epochs": 2}
    fold = bench.run("auto", data="pointers", set=values, **OPTIONS).folds[0]
    tried = [(trial.params["mirror"], trial.params["rotation"]) for trial in fold.trials]
    assert tried == [(False, 30), (True, 30), (False, 180), (False, 0)]
    assert not fold.params["mirror"] and fold.params["rotation"] < 180
    assert fold.metrics["accuracy"] > 0.9


def test_trials_are_short_and_the_final_fit_is_not(small):
    values = TINY_AUTO | {"members": 2, "depth": 1}
    fold = bench.run("auto", data=small, trials=1, set=values, **OPTIONS).folds[0]
    lengths = [
        {name: len(curve) for name, curve in fit.curves.items() if "loss" in name} for fit in (*fold.trials, fold)
    ]
    assert lengths == [{"member_1/loss": 1}, {"member_1/loss": 2, "member_2/loss": 2}]


def test_an_ensemble_is_the_mean_of_its_members_logits(small, monkeypatch):
    members, fine_tune = [], auto.fine_tune
    monkeypatch.setattr(auto, "fine_tune", lambda *given: members.append(fine_tune(*given)) or members[-1])
    info, data = find_method("auto"), load(small).labelled
    params = usual_space(info, "quick").defaults | TINY_AUTO | {"members": 2, "depth": 1, "test_views": 1, "lr": 0.003}
    scores = create_method(info).fit(data, params, context_with()).scores(data.images)
    one, other = (torch.from_numpy(member.scores(data.images)).log() for member in members)
    assert not torch.allclose(one, other, atol=1e-3)
    assert scores == pytest.approx(((one + other) / 2).softmax(1).numpy(), abs=1e-5)
