"""Explanations point at the mark that decides the class."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bench
from bench.api.predictions import open_model_and_images
from bench.models.occlusion import find_evidence
from helpers import BRIEF_RUN, fresh_cli, small_phantom

SIDE, PATCH, MARK = 64, 16, 12
MODULE = """
from torch import nn

def net(num_classes):
    features = nn.Conv2d(3, 8, 5, 2), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten()
    return nn.Sequential(*features, nn.Linear(8, num_classes))
"""
FROZEN = {"image_size": SIDE, "pooling": "avg", "normalise": True, "precision": "fp32"}
TRAINED = {"image_size": SIDE, "batch_size": 8, "precision": "fp32"}
MODELS = {
    "linear head": ("resnet18_lsvm", FROZEN),
    "forest": ("resnet18_rf", FROZEN),
    "neighbours": ("resnet18_knn", FROZEN | {"n_neighbors": 5}),
    "transformer": ("test_vit", TRAINED | {"weights": "none", "layers": "all", "epochs": 15, "lr": 0.001}),
    "bare module": ("net.py:net", TRAINED | {"epochs": 15, "lr": 0.02}),
}


def write_phantom(path, number, corner=None):
    """One phantom with its own grain. With a corner, a striped square is drawn there."""
    grain = np.random.default_rng(number).integers(0, 5, (SIDE, SIDE), np.uint8)
    pixels = np.array(small_phantom("Tapered", 0).resize((SIDE, SIDE))) // 2 + grain
    if corner is not None:
        top, left = corner
        pixels[top : top + MARK, left : left + MARK] = 255 * (np.arange(MARK) // 2 % 2)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def marked():
    """Phantoms whose class is whether they bear the mark."""
    # Each mark lies within one patch, or else a transformer could not learn it from so few images.
    for number, corner in enumerate(2 + PATCH * np.random.default_rng(0).integers(0, SIDE // PATCH, (24, 2))):
        write_phantom(f"data/marked/{number}.png", number, corner)
        write_phantom(f"data/plain/{number}.png", 24 + number)
    return {"data": "data", "aug": "none", "ignore_copies": True, **BRIEF_RUN, "protocol": "holdout"}


@pytest.mark.parametrize("kind", MODELS)
def test_the_evidence_peaks_on_the_mark_and_hiding_it_changes_the_answer(kind, marked):
    Path("net.py").write_text(MODULE)
    method, values = MODELS[kind]
    bench.fit(method, set=values, **marked)
    for number, corner in enumerate([(2, 34), (50, 18)], 100):
        write_phantom("new.png", number, corner)
        predictor, queries = open_model_and_images("model", ["new.png"], False, "cpu", True)
        assert predictor.answers(queries.images)[0].predicted == "marked"
        evidence = find_evidence(predictor, queries.images, 0)
        peak = (np.argwhere(evidence.map == evidence.map.max()).mean(axis=0) + 0.5) * SIDE / len(evidence.map)
        assert np.abs(peak - corner - MARK / 2).max() <= MARK / 2 + 2
        assert evidence.probability_without < 0.5
    against = find_evidence(predictor, queries.images, 1)
    np.testing.assert_allclose(against.map, -evidence.map, atol=1e-6)


def test_a_model_that_ignores_the_image_has_no_evidence(marked):
    bench.fit("majority", **marked)
    predictor, queries = open_model_and_images("model", ["data/marked/0.png"], False, "cpu", False)
    evidence = find_evidence(predictor, queries.images, 0)
    assert evidence.strongest is None and not evidence.map.any()
    assert Image.open(bench.predict("model", "data/marked/0.png", explain="maps").predictions[0].explanation).width


def test_explain_writes_a_figure_for_each_image(fitted, unseen):
    inputs = [unseen / name / "100.png" for name in ("Finned", "Tapered")]
    report = json.loads(fresh_cli("predict", fitted, *inputs, "--explain", "--json").stdout)
    paths = [one["explanation"] for one in report["predictions"]]
    assert sorted(paths) == sorted(map(str, Path().glob("explanations/*.png")))
    assert len({Image.open(path).tobytes() for path in paths}) == 2
