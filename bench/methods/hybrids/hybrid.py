"""Sivari's hybrids: a frozen backbone under a classical head."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from bench.data.images import Images, Labelled
from bench.engine.augmentation import count_views
from bench.engine.backbones.workload import measure, seconds
from bench.engine.runtime import Runtime
from bench.errors import BenchError, is_out_of_memory
from bench.methods.base import Context, Cost, Method, Model, Params, State
from bench.methods.hybrids import span
from bench.methods.hybrids.features import SavedRows, Settings, TrainingRows
from bench.methods.hybrids.heads import HEADS, Head
from bench.methods.hybrids.models import Classified, KnnSettings, Neighbours
from bench.methods.registry import MethodInfo

_CUDA_CONTEXT_BYTES = 1e9
"""What a process holds of a card as soon as it computes there, with some room."""


def _classified(rows: TrainingRows, n_classes: int, head: Head, classifier: Any) -> Classified:
    kept, reduced = rows.settings.components or None, None
    if (kept or head.span) and span.pays(*rows.shape):
        centred = bool(kept) or head.span == "centred"
        reduced, coordinates = rows.remember(
            ("span", centred), lambda: span.span_of(rows.to_training(None, "product"), centred=centred)
        )
        features = coordinates[:, :kept]
    else:
        features = rows.training().float().numpy()
        if kept:
            from sklearn.decomposition import PCA
            from sklearn.pipeline import make_pipeline

            classifier = make_pipeline(PCA(min(kept, *rows.shape), random_state=0), classifier)
    labels = np.unique(rows.labels, return_inverse=True)[1]  # XGBoost wants no gaps
    try:
        _fit_quietly(head, classifier, features, labels)
    except ValueError as error:  # its parameters were checked before the run, so the images are too few for them
        if is_out_of_memory(error):
            raise
        reason = str(error).splitlines()[0].rstrip(".")
        raise BenchError(
            f"The head cannot be fitted to {len(labels)} rows ({reason}). Use more folds or images, or --trials 0."
        ) from error
    return Classified(rows, n_classes, head, classifier, reduced)


def _fit_quietly(head: Head, classifier: Any, features: np.ndarray, labels: np.ndarray) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # iteration limits are part of a recipe, and trials probe poor values
        head.fit(classifier, features, labels)


class Hybrid(Method):
    embeds = True
    fits_on_cpu = True

    def __init__(self, info: MethodInfo) -> None:
        self.backbone, self.head = info.backbones[0], HEADS.get(str(info.head))

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        rows = TrainingRows(self.backbone, train, Settings.model_validate(params), context)
        if self.head is None:
            return Neighbours(rows, train.n_classes, KnnSettings.model_validate(params))
        classifier = self.head.build(params, context.seed)
        if not self._head_runs_on_card(context):
            return _classified(rows, train.n_classes, self.head, classifier)
        model = _classified(rows, train.n_classes, self.head, classifier.set_params(device=context.device))
        classifier.set_params(device="cpu")  # where the features to predict lie
        return model

    def cache_features(self, images: Images, candidates: Iterable[Params], context: Context) -> None:
        """Computes the frozen features that fits with these parameters will read. Nothing is learned."""
        needed = set()
        for settings in map(Settings.model_validate, candidates):
            runtime = Runtime.of(context.device, settings.precision)
            needed.add((settings.extractor(self.backbone, runtime), settings.views))
        for extractor, views in needed:
            extractor.table(images, context.aug, views)

    def _head_runs_on_card(self, context: Context) -> bool:
        return context.device.startswith("cuda") and self.head is not None and self.head.can_use_cuda()

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        rows = SavedRows(self.backbone, state, Settings.model_validate(params), context)
        if self.head is None:
            return Neighbours(rows, n_classes, KnnSettings.model_validate(params))
        reduced = span.Span(state["basis"], state["means"]) if "basis" in state else None
        return Classified(rows, n_classes, self.head, self.head.unpack(state["classifier"]), reduced)

    def check(self, params: Params) -> None:
        Settings.model_validate(params)
        if self.head is None:
            KnnSettings.model_validate(params)
        else:  # the libraries check their parameters only in a fit
            labels = np.arange(12) % 2
            features = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (12, 2))
            _fit_quietly(self.head, self.head.build(params, 0), features, labels)

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        settings = Settings.model_validate(params)
        runtime = Runtime.of(context.device, settings.precision)
        work = measure(settings.extractor(self.backbone, runtime).loaded(), self.backbone, settings.image_size)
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
        on_card = _CUDA_CONTEXT_BYTES + 4 * rows * width if self._head_runs_on_card(context) else 0
        return Cost(rows * width * self.head.seconds_a_value(params), shared, stored + 16 * rows * width, on_card)
