import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import bench
from bench import BenchError
from bench.engine.backbones.backbone import Backbone
from bench.engine.backbones.weights import Weights
from bench.engine.runtime import Runtime
from bench.methods.hybrids import span
from bench.methods.hybrids.distances import PairTable, pairwise
from bench.methods.hybrids.features import Extractor
from bench.methods.lookup import create_method, find_method
from bench.runner.plan import usual_space
from helpers import blank_data, context_with, load, runtime_with


@pytest.fixture
def compared(small):
    """Our head's scores, with the full features that scikit-learn would be given."""
    data = load(small, 64).labelled
    train, test = data.take(range(24)), data.take(range(24, 32))
    extractor = Extractor(Backbone(Weights("resnet18.tv_in1k", "none"), 64), runtime_with())

    def fit(head, aug="none", **changes):
        info = find_method(f"resnet18_{head}")
        params = usual_space(info, "paper").defaults | {"image_size": 64, "weights": "none", "precision": "fp32"}
        model = create_method(info).fit(train, params | changes, context_with(aug=aug))
        known = extractor.rows(train.images, "flat", aug, 37).double().numpy()
        labels = np.repeat(train.labels, len(known) // 24)
        return model, model.scores(test.images), (known, labels), extractor.rows(test.images, "flat").double().numpy()

    return fit


@pytest.mark.parametrize("aug", ["none", "shift"])
def test_logistic_regression_in_the_span_is_scikit_learns_on_all_features(compared, aug):
    model, ours, train, queries = compared("lr", aug, tol=1e-10, C=5.0)
    assert model.span.basis.shape[1] <= len(train[0]) < train[0].shape[1]
    theirs = LogisticRegression(alpha=0.2, solver="newton-cg", tol=1e-10).fit(*train).predict_proba(queries)
    assert np.ptp(theirs) > 0.2
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_the_svm_in_the_span_is_scikit_learns_on_all_features(compared):
    _, ours, train, queries = compared("lsvm", tol=1e-7)
    theirs = LinearSVC(multi_class="crammer_singer", tol=1e-7).fit(*train).decision_function(queries)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("metric", ["manhattan", "euclidean", "cosine"])
@pytest.mark.parametrize("vote", ["uniform", "distance"])
def test_knn_is_scikit_learns(compared, metric, vote):
    _, ours, train, queries = compared("knn", n_neighbors=5, metric=metric, vote=vote)
    theirs = KNeighborsClassifier(5, metric=metric, weights=vote).fit(*train).predict_proba(queries)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_centred_coordinates_are_principal_components():
    rows, queries = torch.randn(30, 5000, generator=torch.Generator().manual_seed(0)).add(3).split([20, 10])
    theirs = PCA(5, svd_solver="full").fit(rows).transform(queries)
    ours = span.span_of(pairwise(rows, rows, "product"), centred=True)[0].project(pairwise(queries, rows, "product"))
    np.testing.assert_allclose(np.abs(ours[:, :5]), np.abs(theirs), atol=1e-2)


@pytest.mark.parametrize("measure", ["product", "manhattan", "euclidean", "cosine"])
def test_a_table_of_pairs_computes_each_once_and_its_history_changes_nothing(measure, monkeypatch):
    monkeypatch.setattr("bench.methods.hybrids.distances._BLOCK", 16)
    features = torch.rand(40, 500, generator=torch.Generator().manual_seed(0)).bfloat16()
    images, loaded = blank_data([0] * 40).images, []

    def rows(some):
        loaded.append(len(some))
        return features[[images.ids.index(image) for image in some.ids]]

    table, random = PairTable(rows, measure), np.random.default_rng(0)
    for _ in range(12):
        left, right = np.split(random.permutation(40)[:30], [9])
        assert np.array_equal(
            table.between(images.take(left), images.take(right)), pairwise(features[left], features[right], measure)
        )
    table.between(images, images)
    loaded.clear()
    table.between(images.take([3, 1]), images)
    assert not loaded


def test_a_table_that_keeps_its_rows_reads_each_once():
    features, images, read = torch.rand(12, 50), blank_data([0] * 12).images, []

    def rows(some):
        read.extend(some.ids)
        return features[[images.ids.index(image) for image in some.ids]]

    table = PairTable(rows, "product", keeps_rows=True)
    table.between(images.take([7, 2]), images.take([2, 3, 4]))
    assert np.array_equal(table.between(images, images), pairwise(features, features, "product"))
    assert sorted(read) == sorted(images.ids)


def test_tall_data_is_not_reduced():
    assert span.is_worthwhile(537, 94_080)
    assert not span.is_worthwhile(5400, 1920)
    assert not span.is_worthwhile(20_000, 94_080)


def test_what_would_not_fit_in_memory_is_refused_up_front():
    with pytest.raises(BenchError, match=r"needs about \d+ GB.*views.*pooling=avg"):
        bench.run(
            "resnet50_rf",
            aug="random",
            data="phantoms",
            budget="paper",
            set={"weights": "none", "views": 1000, "image_size": 640},
        )


def test_bf16_keeps_the_papers_hybrid_within_a_point_of_float32(xrays):
    if Runtime.of("cpu", "auto").dtype != torch.bfloat16:
        pytest.skip("this CPU has no bf16")
    fast, exact = (
        bench.run(
            "densenet201_lr", data=xrays, budget="paper", set={"precision": kind}, track=False, workers=1
        ).metrics["accuracy"]
        for kind in ("bf16", "fp32")
    )
    assert abs(fast - exact) <= 0.01
    assert 0.70 <= fast <= 0.76  # near 0.95 would be a leak
