"""Sivari's hybrids: a frozen backbone under a classical head."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bench.data.images import Images, Labelled
from bench.engine.augmentation import count_views
from bench.engine.backbones.backbone import Backbone
from bench.engine.backbones.workload import inference_seconds, sample_batch, sizes_of, stand_in
from bench.engine.runtime import Runtime
from bench.engine.speed import remembered, slowness
from bench.errors import BenchError, is_out_of_memory
from bench.hashing import digest
from bench.methods.base import Context, Cost, Model, Params, State
from bench.methods.hybrids import span
from bench.methods.hybrids.features import SavedTable, TrainingTable
from bench.methods.hybrids.heads import HEADS, Head, Neighbours
from bench.methods.hybrids.models import Classified, NearestNeighbours
from bench.methods.pretrained import PretrainedMethod
from bench.methods.registry import MethodInfo

_CUDA_CONTEXT_BYTES = 1e9
"""What a process holds of a card as soon as it computes there, with some room."""
_SECONDS_A_PRODUCT = 1.2e-11
"""Comparing two rows, for each of their features."""
_SECONDS_TO_SOLVE = 2.5e-9
"""Solving a linear head in the span of its rows, for each unit of their number cubed."""
_SECONDS_A_ROW = 1e-4
"""Reading a row from the cache, averaged over a fold's fits."""


class Hybrid(PretrainedMethod[Head | Neighbours]):
    """Any of the heads, on any backbone."""

    fits_on_cpu = True

    def __init__(self, info: MethodInfo) -> None:
        self.info, self.config_class = info, HEADS[str(info.head)]

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns the head, fitted to the training images' frozen features."""
        head = self.configure(params)
        table = TrainingTable(train, head, context)
        if isinstance(head, Neighbours):
            return NearestNeighbours(table, train.n_classes, head)
        classifier, features, reduced = _classifier_and_features(head, table, context)
        labels = np.unique(table.labels, return_inverse=True)[1]  # XGBoost wants no gaps
        try:
            _fit_quietly(head, classifier, features, labels, context)
        except ValueError as error:  # its parameters were checked before the run, so the images are too few for them
            if is_out_of_memory(error):
                raise
            reason = str(error).splitlines()[0].rstrip(".")
            raise BenchError(
                f"The head cannot be fitted to {len(labels)} rows ({reason}). Use more folds or images, or --trials 0."
            ) from error
        return Classified(table, train.n_classes, head, head.finished(classifier), reduced)

    def cache_features(self, images: Images, candidates: Iterable[Params], context: Context) -> None:
        """Computes the frozen features that fits with these parameters will read. Nothing is learned."""
        for extractor, views in {(head.extractor(context), head.views) for head in map(self.configure, candidates)}:
            extractor.views(images, context.aug, views)

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the model of the saved backbone and head."""
        head = self.configure(params)
        table = SavedTable(state, head, context)
        if isinstance(head, Neighbours):
            return NearestNeighbours(table, n_classes, head)
        reduced = span.Span.restore(state) if "basis" in state else None
        return Classified(table, n_classes, head, head.unpack(state["classifier"]), reduced)

    def check(self, params: Params) -> None:
        """Raises ValueError for bad parameters. The libraries check theirs only in a fit, so it makes a tiny one."""
        if isinstance(head := self.configure(params), Head):
            labels = np.arange(12) % 2
            features = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (12, 2))
            _fit_quietly(head, head.build(0), features, labels, Context())

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        """Returns an estimate from the backbone's speed on this machine, and the size of the feature table."""
        head = self.configure(params)
        extractor = head.extractor(context)
        backbone, runtime = replace(extractor.backbone, weights=stand_in(head.weights[0])), extractor.runtime
        flat, pooled, extracting = remembered(runtime, repr(backbone), lambda: _measure(backbone, runtime))
        rows, width = images * count_views(context.aug, head.views), int(flat if head.pooling == "flat" else pooled)
        stored, on_card = rows * width * (runtime.dtype.itemsize + (12 if head.standardise else 0)), 0.0
        if isinstance(head, Neighbours):
            seconds, memory = rows * images * width * _SECONDS_A_PRODUCT, 1.5 * stored + 8 * rows * images
        elif _uses_span(head, rows, width, context):
            products = 0 if context.trial else rows**2 * width  # trials share theirs
            seconds, memory = products * _SECONDS_A_PRODUCT + rows**3 * _SECONDS_TO_SOLVE, 1.5 * stored + 80 * rows**2
        else:
            seconds, memory = rows * width * head.seconds_a_value(width), stored + 16 * rows * width
            on_card = _CUDA_CONTEXT_BYTES + 4 * rows * width if _fits_on_card(head, context) else 0
        seconds = (seconds + rows * _SECONDS_A_ROW) * slowness(runtime)
        return Cost(seconds, rows * extracting, memory, on_card, shared_key=digest(repr(backbone), context.aug))


def _measure(backbone: Backbone, runtime: Runtime) -> list[float]:
    """Returns the numbers of flat and of pooled features, and the seconds that one image's take."""
    _, late, pool = sizes_of(backbone, runtime)
    loaded, batch = backbone.load(runtime), sample_batch(runtime.inference_batch, backbone.image_size, runtime)
    return [late.outputs, pool.outputs, inference_seconds([loaded.early, loaded.late], batch, runtime)]


def _uses_span(head: Head, rows: int, width: int, context: Context) -> bool:
    suits_the_head = bool(head.span or head.principal_components())
    return suits_the_head and "span" in context.fast_paths and span.is_worthwhile(rows, width)


def _fits_on_card(head: Head, context: Context) -> bool:
    return context.device.startswith("cuda") and head.can_use_cuda()


def _classifier_and_features(
    head: Head, table: TrainingTable, context: Context
) -> tuple[Any, np.ndarray, span.Span | None]:
    """Returns the classifier to fit and its training rows, with their span if they are given in that."""
    classifier, kept = head.build(context.seed), head.principal_components()
    if _uses_span(head, *table.shape, context):
        centred = head.span != "plain"
        reduced, coordinates = table.memoised(
            ("span", centred), lambda: span.span_of(table.to_training(None, "product"), centred=centred)
        )
        return classifier, coordinates[:, :kept], reduced
    if kept:
        from sklearn.decomposition import PCA
        from sklearn.pipeline import make_pipeline

        classifier = make_pipeline(PCA(min(kept, *table.shape), random_state=0), classifier)
    return classifier, table.training().float().numpy(), None


def _fit_quietly(head: Head, classifier: Any, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # iteration limits are part of a recipe, and trials probe poor values
        if _fits_on_card(head, context):
            classifier.set_params(device=context.device).fit(features, labels)
            classifier.set_params(device="cpu")  # where the features to predict lie
        else:
            head.fit(classifier, features, labels, context.fast_paths)
