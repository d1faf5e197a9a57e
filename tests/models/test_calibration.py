from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestCentroid

import bench
from bench.methods.majority import Majority, _Shares
from bench.models.reference_set import ReferenceSet
from bench.results.temperature import fit_temperature, softened
from helpers import BRIEF_RUN


@given(st.floats(0.01, 1000), st.integers(2, 6))
def test_the_temperature_that_made_the_labels_is_found(temperature, classes):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2 * temperature, (4000, classes))
    labels = (logits / temperature + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(logits, labels) == pytest.approx(temperature, rel=0.1)


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = 50 * np.eye(2)[labels := np.arange(8) % 2]
    assert softened(logits, fit_temperature(logits, labels)).max() == pytest.approx(0.9, abs=0.001)


@given(st.integers(0, 1000))
def test_nearness_decides_as_nearest_centroid_does(seed):
    embeddings, queries = np.random.default_rng(seed).normal(size=(2, 30, 5)).astype(np.float32)
    labels = np.array([0, 1, 3])[np.arange(30) % 3]
    nearness = ReferenceSet((), labels, {"embedding": embeddings}).nearness(queries, 4)
    assert np.array_equal(nearness.argmax(axis=1), NearestCentroid().fit(embeddings, labels).predict(queries))


def test_calibration_rests_on_images_that_the_scoring_model_never_saw(small, monkeypatch):
    bench.run("majority", data=small, **BRIEF_RUN)
    fit, scores, fitted_on, scored = Majority.fit, _Shares.scores, {}, []

    def spy_on_fit(self, train, *others):
        model = fit(self, train, *others)
        fitted_on[id(model)] = model, set(train.images.ids)
        return model

    def spy_on_scores(self, images):
        scored.append((fitted_on.get(id(self), (None, set()))[1], set(images.ids)))
        return scores(self, images)

    monkeypatch.setattr(Majority, "fit", spy_on_fit)
    monkeypatch.setattr(_Shares, "scores", spy_on_scores)
    assert bench.fit("majority", data=small, **BRIEF_RUN).description.calibration.images == 32
    assert all(len(train | test) == 32 and not train & test for train, test in scored[:3])
    assert len(set.union(*(test for _, test in scored[:3]))) == 32 == max(len(train) for train, _ in scored)


def test_a_model_that_memorises_shuffled_labels_is_unsure_of_new_images(small, unseen):
    paths = sorted(small.glob("*/*.png"))
    labels = np.random.default_rng(0).permutation(np.arange(32) % 4)
    lines = "".join(f"{path},c{label}\n" for path, label in zip(paths, labels, strict=True))
    Path("shuffled.csv").write_text("path,label\n" + lines)
    bench.fit("resnet18_dt", data="shuffled.csv", set={"image_size": 64, "min_samples_leaf": 1}, **BRIEF_RUN)
    assert max(one.confidence for one in bench.predict("model", unseen).predictions) < 0.5
