"""Sivari's hybrids: a frozen backbone under a classical head."""

import warnings
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from bench.data.images import Images, Labelled
from bench.engine.augment import count_views
from bench.engine.runtime import Runtime
from bench.engine.workload import measure, seconds
from bench.methods import span
from bench.methods.base import Context, Cost, Method, Model, Params
from bench.methods.heads import HEADS, Head
from bench.methods.hybrid_rows import Rows, Settings
from bench.methods.neighbours import vote
from bench.methods.pairwise import Metric
from bench.methods.registry import MethodInfo


class _KnnSettings(BaseModel):
    n_neighbors: int = Field(ge=1)
    metric: Metric
    vote: Literal["uniform", "distance"]


class _HybridModel(Model):
    def __init__(self, rows: Rows, n_classes: int) -> None:
        self.rows, self.n_classes = rows, n_classes

    def embed(self, images: Images) -> np.ndarray:
        return self.rows.extractor.rows(images, "avg").numpy()


class _Neighbours(_HybridModel):
    def __init__(self, rows: Rows, n_classes: int, settings: _KnnSettings) -> None:
        super().__init__(rows, n_classes)
        self.settings = settings

    def scores(self, images: Images) -> np.ndarray:
        rows, metric = self.rows, self.settings.metric
        apart = rows.remember((metric, images.keys), lambda: rows.to_training(images, metric))
        by_distance = self.settings.vote == "distance"
        return vote(apart, rows.labels, self.n_classes, self.settings.n_neighbors, by_distance=by_distance)


class _Classified(_HybridModel):
    def __init__(self, rows: Rows, n_classes: int, head: Head, classifier: Any) -> None:
        super().__init__(rows, n_classes)
        self.classifier, self.gives_probabilities = classifier, hasattr(classifier, "predict_proba")
        self.kept = rows.settings.components or None
        self.centred = bool(self.kept) or head.span == "centred"
        self.span: span.Span | None = None
        if (self.kept or head.span) and span.pays(*rows.shape):
            self.span = rows.remember(
                ("span", self.centred), lambda: span.Span(rows.to_training(None, "product"), centred=self.centred)
            )
        elif self.kept:
            from sklearn.decomposition import PCA
            from sklearn.pipeline import make_pipeline

            self.classifier = make_pipeline(PCA(min(self.kept, *rows.shape), random_state=0), classifier)
        features = self.span.coordinates[:, : self.kept] if self.span else rows.training().float().numpy()
        self.present, labels = np.unique(rows.labels, return_inverse=True)  # XGBoost wants no gaps
        _fit_quietly(self.classifier, features, labels)

    def scores(self, images: Images) -> np.ndarray:
        features = self._features(images)
        if self.gives_probabilities:
            known = self.classifier.predict_proba(features).astype(float)
            known /= known.sum(axis=1, keepdims=True)  # naive Bayes loses this to rounding on many features
        else:
            known = self.classifier.decision_function(features)
            known = np.stack([-known, known], axis=1) if known.ndim == 1 else known
        scores = np.full((len(images), self.n_classes), 0.0 if self.gives_probabilities else known.min() - 1)
        scores[:, self.present] = known
        return scores

    def _features(self, images: Images) -> np.ndarray:
        rows, reduced = self.rows, self.span
        if reduced is None:
            return rows.queries(images).float().numpy()
        key = ("projected", self.centred, images.keys)
        return rows.remember(key, lambda: reduced.project(rows.to_training(images, "product")))[:, : self.kept]


def _fit_quietly(classifier: Any, features: np.ndarray, labels: np.ndarray) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # iteration limits are part of a recipe, and trials probe poor values
        classifier.fit(features, labels)


class Hybrid(Method):
    embeds = True

    def __init__(self, info: MethodInfo) -> None:
        self.backbone, self.head = info.backbones[0], HEADS.get(str(info.head))

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        rows = Rows(self.backbone, train, Settings.model_validate(params), context)
        if self.head is None:
            return _Neighbours(rows, train.n_classes, _KnnSettings.model_validate(params))
        return _Classified(rows, train.n_classes, self.head, self.head.build(params, context.seed))

    def check(self, params: Params) -> None:
        Settings.model_validate(params)
        if self.head is None:
            _KnnSettings.model_validate(params)
        else:  # the libraries check their parameters only in a fit
            labels = np.arange(12) % 2
            features = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (12, 2))
            _fit_quietly(self.head.build(params, 0), features, labels)

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        settings = Settings.model_validate(params)
        runtime = Runtime.of(context.device, settings.precision)
        work = measure(self.backbone, settings.weights, settings.image_size)
        rows = images * count_views(context.aug, settings.views)
        width = work.late.outputs if settings.pooling == "flat" else work.pool.outputs
        shared = seconds((work.early.flops + work.late.flops) * rows, runtime)
        stored = rows * width * (runtime.dtype.itemsize + 12 * settings.standardise)
        if self.head is None:
            return Cost(
                rows * images * width * (1e-11 if rows > images else 2e-12), shared, 1.5 * stored + 8 * rows * images
            )
        if (settings.components or self.head.span) and span.pays(rows, width):
            return Cost(rows**2 * self.head.seconds_a_value(params), shared, 1.5 * stored + 80 * rows**2)
        return Cost(rows * width * self.head.seconds_a_value(params), shared, stored + 16 * rows * width)
