import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.kernel_ridge import KernelRidge

import bench
from bench import BenchError
from bench.api.predictions import open_model_and_images
from bench.hashing import digest_bytes
from bench.models.detector import MOST_LOST, Examples, _ridge, fit_detector
from helpers import BRIEF_RUN, TINY, TINY_AUTO, TINY_NETWORK, fresh_cli, small_phantom


def write_designs(folder, name, numbers):
    Path(folder).mkdir(exist_ok=True)
    for number in numbers:
        small_phantom(name, number).save(f"{folder}/{number}.png")
    return folder


def write_inverted(folder, numbers):
    """A class that any features tell from the phantoms."""
    Path(folder).mkdir()
    for number in numbers:
        small_phantom("Stubby", number).point(lambda value: 255 - value).save(f"{folder}/{number}.png")
    return folder


def clusters(random, sizes, apart, width=40):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    yes = np.ones(len(labels), bool)
    features = random.normal(size=(len(labels), width)) + apart * np.eye(width)[labels]
    return Examples(features, labels, np.arange(len(labels)), yes, yes)


def test_left_out_scores_are_those_of_refitting_without_the_group():
    examples = replace(clusters(np.random.default_rng(0), [12, 8, 4], apart=2), groups=np.arange(24).clip(max=21))
    features, targets = examples.features, np.eye(3)[examples.labels]
    rows = (features - features.mean(axis=0)) / features.std(axis=0) / np.sqrt(features.shape[1])
    ridge = KernelRidge(alpha=0.1, kernel="poly", degree=1, gamma=1, coef0=1)
    weights, biases, left_out = _ridge(examples, 3)
    np.testing.assert_allclose(features @ weights + biases, ridge.fit(rows, targets).predict(rows), atol=1e-8)
    np.testing.assert_allclose(left_out[:1], ridge.fit(rows[1:], targets[1:]).predict(rows[:1]), atol=1e-8)
    np.testing.assert_allclose(left_out[21:], ridge.fit(rows[:21], targets[:21]).predict(rows[21:]), atol=1e-8)


@pytest.mark.parametrize("enrolled", [["a"], ["a", "b"]])
def test_what_a_detector_measures_holds_for_further_images(enrolled):
    random, figures = np.random.default_rng(0), []
    for _ in range(20):
        detector, measured = fit_detector(clusters(random, [100, 100] + [20] * len(enrolled), apart=2.5), 2, enrolled)
        further = clusters(random, [200, 200, 200], apart=2.5)
        predicted = detector.logits(np.zeros((600, 2)), further.features).argmax(axis=1)
        figures.append([np.mean(predicted[:400] > 1), np.mean(predicted[400:] == 2), measured.found["a"].count / 20])
    lost, found, claimed = np.mean(figures, axis=0)
    assert 0.02 < lost < MOST_LOST + 0.01 and found > 0.4 and found == pytest.approx(claimed, abs=0.07)


def test_images_that_the_network_trained_on_set_no_threshold():
    examples = clusters(np.random.default_rng(0), [100, 100, 20], apart=2)
    held_out = (np.arange(220) % 4 == 0) | (examples.labels == 2)
    assert fit_detector(replace(examples, held_out=held_out), 2, ["a"])[1].lost.images == 50


def test_enrolling_writes_a_new_model_that_finds_the_class_and_says_how_well(fitted, unseen):
    shutil.copytree(fitted, "model")
    said = fresh_cli("enroll", "model", "--label", "=Stubby", write_designs("new", "Stubby", range(8))).stdout
    assert " of 8 (" in said and "images of =Stubby" in said
    assert all((fitted / path.name).read_bytes() == path.read_bytes() for path in Path("model").iterdir())
    shutil.rmtree("model")
    again = bench.enroll("model--Stubby", "=Stubby", write_designs("new", "Stubby", range(16)), out="more")
    found, card = again.description.enrolment.found["=Stubby"], (again.folder / "README.md").read_text()
    assert found.images == 16 and f"finds {found} images" in card and "| =Stubby | 16 | enrolled |" in card

    before, after = bench.predict(fitted, unseen), bench.predict(again, unseen)
    assert f"finds {found} images" in after.notes[0]
    assert np.mean([one.predicted == "=Stubby" for one in after.predictions if "Stubby" in one.path]) > 0.7
    changed = [
        new for old, new in zip(before.predictions, after.predictions, strict=True) if old.predicted != new.predicted
    ]
    assert {one.predicted for one in changed} == {"=Stubby"} and sum("Stubby" not in one.path for one in changed) <= 2
    after.to_csv("out.csv")
    assert ",=Stubby" not in Path("out.csv").read_text() and ",'=Stubby" in Path("out.csv").read_text()


@pytest.mark.parametrize(
    ("method", "values"),
    [
        ("auto", TINY_AUTO | {"epochs": 1, "portfolio": "tiny"}),
        ("test_vit", TINY_NETWORK),
        ("test_efficientnet", TINY_NETWORK),
        ("test_resnet_knn", TINY),
        ("net.py:net", {"image_size": 32, "epochs": 1}),
    ],
)
def test_every_kind_of_model_enrols_by_the_features_that_it_was_saved_with(method, values, small, unmeasured):
    layers = "nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(12, num_classes)"
    Path("net.py").write_text(f"from torch import nn\n\ndef net(num_classes):\n    return nn.Sequential({layers})\n")
    bench.fit(method, data=small, set=values, **BRIEF_RUN | {"protocol": "holdout"})
    saved = bench.enroll("model", "Inverted", write_inverted("new", range(6)), trust_code=True)
    report = bench.predict(saved, write_inverted("further", range(6, 10)), trust_code=True)
    assert [one.predicted for one in report.predictions] == ["Inverted"] * 4

    predictor, queries = open_model_and_images(saved.folder, [small / "Finned/0.png"], False, "cpu", True)
    assert bool(predictor.layers) == (".py:" not in method)
    # The id seeds an image's random views, and a training image's is its file's digest.
    image = replace(queries.images, ids=(digest_bytes((small / "Finned/0.png").read_bytes()),))
    features = predictor.detector_features(image, {"embedding": predictor.model.embed(image)})
    stored = predictor.examples.features[predictor.known.keys.index(image.keys[0])]
    assert np.abs(features - stored).max() < 0.02 * np.abs(stored).max()


def test_enrolling_refuses_what_would_spoil_a_model(fitted, unseen, small):
    refused = [
        (fitted, "finned", unseen / "Stubby", "already has the class 'Finned'"),
        (fitted, " ", unseen / "Stubby", "needs a name"),
        (fitted, "New", small / "Tapered", "knows some of these images as Tapered"),
        (fitted, "New", unseen / "Stubby/100.png", "at least 3 different images, not 1"),
        (fitted, "Twin", unseen / "Finned", "would miss most images of Twin"),
        (bench.fit("majority", data=small, **BRIEF_RUN).folder, "New", unseen, "needs embeddings"),
    ]
    for model, label, images, cause in refused:
        with pytest.raises(BenchError, match=cause):
            bench.enroll(model, label, images, out="new")
    assert not Path("new").exists()


def test_copies_and_one_patients_images_cannot_vouch_for_each_other(fitted, unseen):
    Path("copies").mkdir()
    for angle in range(6):
        small_phantom("Stubby", 100).rotate(angle, Image.Resampling.BICUBIC).save(f"copies/{angle}.png")
    with pytest.raises(BenchError, match="at least 3 different images, not 1"):
        bench.enroll(fitted, "New", "copies", out="new")

    lines = [f"unseen/Stubby/{number}.png,P{number % 2}" for number in range(100, 108)]
    Path("table.csv").write_text("\n".join(["path,patient", *lines]))
    with pytest.raises(BenchError, match="at least 3 different images, not 2"):
        bench.enroll(fitted, "New", "table.csv", out="new")
