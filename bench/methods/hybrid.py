"""Sivari's hybrids: a frozen backbone under a classical head."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field
from torch import Tensor

from bench.data.images import Images, Labelled
from bench.engine.augment import count_views
from bench.engine.recipe import Inputs
from bench.engine.runtime import Runtime
from bench.engine.workload import measure, seconds
from bench.methods import span
from bench.methods.base import Context, Cost, Method, Model, Params
from bench.methods.features import Extractor, Pooling
from bench.methods.heads import HEADS, Head
from bench.methods.neighbours import Metric, distances, vote
from bench.methods.registry import MethodInfo

T = TypeVar("T")


class _Settings(Inputs):
    normalise: bool
    pooling: Pooling
    standardise: bool
    components: int = Field(default=0, ge=0)
    """Principal components to keep; 0 keeps the features as they are."""


class _KnnSettings(BaseModel):
    n_neighbors: int = Field(ge=1)
    metric: Metric
    vote: Literal["uniform", "distance"]


class _Rows:
    """One training part's features, and what is derived from them alone and so serves every trial."""

    def __init__(self, backbone: str, train: Labelled, settings: _Settings, context: Context) -> None:
        runtime = Runtime.of(context.device, settings.precision)
        self.extractor = Extractor(backbone, settings.weights, settings.image_size, settings.normalise, runtime)
        self.images, self.settings, self.aug = train.images, settings, context.aug
        self.labels = np.repeat(train.labels, count_views(context.aug, settings.views))
        key = (self.extractor, settings.pooling, settings.views, context.aug, train.images.ids)
        self._memo: dict[Any, Any] = context.memo.setdefault(key, {})
        self._flat: Tensor | None = None

    def remember(self, key: tuple[object, ...], compute: Callable[[], T]) -> T:
        key = (self.settings.standardise, *key)
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def training(self) -> Tensor:
        return self._scaled(self._raw())

    def queries(self, images: Images) -> Tensor:
        def compute() -> Tensor:
            return self._scaled(self.extractor.rows(images, self.settings.pooling))

        return compute() if self.settings.pooling == "flat" else self.remember(("queries", images.keys), compute)

    def _raw(self) -> Tensor:
        compute = functools.partial(
            self.extractor.rows, self.images, self.settings.pooling, self.aug, self.settings.views
        )
        if self.settings.pooling != "flat":
            return self.remember(("raw",), compute)
        if self._flat is None:  # too large to keep beyond one fit
            self._flat = compute()
        return self._flat

    def _scaled(self, rows: Tensor) -> Tensor:
        if not self.settings.standardise:
            return rows
        raw = self._raw().float()
        mean, deviation = self.remember(("moments",), lambda: (raw.mean(0), raw.std(0, correction=0)))
        return (rows - mean) / deviation.where(deviation > 0, 1)


class _HybridModel(Model):
    def __init__(self, rows: _Rows, n_classes: int) -> None:
        self.rows, self.n_classes = rows, n_classes

    def embed(self, images: Images) -> np.ndarray:
        return self.rows.extractor.rows(images, "avg").numpy()


class _Neighbours(_HybridModel):
    def __init__(self, rows: _Rows, n_classes: int, settings: _KnnSettings) -> None:
        super().__init__(rows, n_classes)
        self.settings = settings

    def scores(self, images: Images) -> np.ndarray:
        rows, metric = self.rows, self.settings.metric
        apart = rows.remember((metric, images.keys), lambda: distances(rows.queries(images), rows.training(), metric))
        by_distance = self.settings.vote == "distance"
        return vote(apart, rows.labels, self.n_classes, self.settings.n_neighbors, by_distance=by_distance)


class _Classified(_HybridModel):
    def __init__(self, rows: _Rows, n_classes: int, head: Head, classifier: Any) -> None:
        super().__init__(rows, n_classes)
        self.classifier, self.gives_probabilities = classifier, hasattr(classifier, "predict_proba")
        self.kept = rows.settings.components or None
        self.centred = bool(self.kept) or head.span == "centred"
        self.span: span.Span | None = None
        shape = rows.remember(("shape",), lambda: rows.training().shape)
        if (self.kept or head.span) and span.pays(*shape):
            self.span = rows.remember(
                ("span", self.centred), lambda: span.Span.of(rows.training(), centred=self.centred)
            )
        elif self.kept:
            from sklearn.decomposition import PCA
            from sklearn.pipeline import make_pipeline

            self.classifier = make_pipeline(PCA(min(self.kept, *shape), random_state=0), classifier)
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
        return rows.remember(key, lambda: reduced.project(rows.queries(images), rows.training()))[:, : self.kept]


def _fit_quietly(classifier: Any, features: np.ndarray, labels: np.ndarray) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # iteration limits are part of a recipe, and trials probe poor values
        classifier.fit(features, labels)


class Hybrid(Method):
    embeds = True

    def __init__(self, info: MethodInfo) -> None:
        self.backbone, self.head = info.backbones[0], HEADS.get(str(info.head))

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        rows = _Rows(self.backbone, train, _Settings.model_validate(params), context)
        if self.head is None:
            return _Neighbours(rows, train.n_classes, _KnnSettings.model_validate(params))
        return _Classified(rows, train.n_classes, self.head, self.head.build(params, context.seed))

    def check(self, params: Params) -> None:
        _Settings.model_validate(params)
        if self.head is None:
            _KnnSettings.model_validate(params)
        else:  # the libraries check their parameters only in a fit
            labels = np.arange(12) % 2
            features = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (12, 2))
            _fit_quietly(self.head.build(params, 0), features, labels)

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        settings = _Settings.model_validate(params)
        runtime = Runtime.of(context.device, settings.precision)
        work = measure(self.backbone, settings.weights, settings.image_size)
        rows = images * count_views(context.aug, settings.views)
        width = work.late.outputs if settings.pooling == "flat" else work.pool.outputs
        shared = seconds((work.early.flops + work.late.flops) * rows, runtime)
        stored = rows * width * (runtime.dtype.itemsize + 12 * settings.standardise)
        if self.head is None:
            return Cost(rows * images * width * 1e-12, shared, 1.5 * stored + 8 * rows * images)
        if (settings.components or self.head.span) and span.pays(rows, width):
            return Cost(rows**2 * self.head.seconds_a_value, shared, 1.5 * stored + 80 * rows**2)
        return Cost(rows * width * self.head.seconds_a_value, shared, stored + 16 * rows * width)
