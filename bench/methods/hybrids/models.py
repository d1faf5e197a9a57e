"""A fitted hybrid, whether just trained or restored."""

from typing import Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, Field

from bench.data.images import Images
from bench.engine.backbones.activation_maps import StageMaps, stage_maps
from bench.engine.tensorfile import Tensors
from bench.engine.views import resized
from bench.methods.base import State
from bench.methods.hybrids.distances import Metric, vote
from bench.methods.hybrids.features import Rows
from bench.methods.hybrids.heads import Head
from bench.methods.hybrids.span import Span
from bench.methods.pretrained import BackboneModel


class KnnSettings(BaseModel):
    n_neighbors: int = Field(ge=1)
    metric: Metric
    vote: Literal["uniform", "distance"]


class _HybridModel(BackboneModel):
    def __init__(self, rows: Rows, n_classes: int) -> None:
        self.rows, self.n_classes = rows, n_classes

    def embed(self, images: Images) -> np.ndarray:
        return self.rows.extracted(images, "avg").numpy()

    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        return [(self.rows.extractor.backbone, self.rows.extractor.loaded().model.state_dict())]

    def stage_maps(self, pixels: torch.Tensor, direction: np.ndarray) -> list[StageMaps]:
        extractor = self.rows.extractor
        sized = resized(pixels, extractor.image_size)
        return [stage_maps(extractor.loaded(), sized, torch.from_numpy(direction), by_its_head=False)]


class Neighbours(_HybridModel):
    def __init__(self, rows: Rows, n_classes: int, settings: KnnSettings) -> None:
        super().__init__(rows, n_classes)
        self.settings = settings

    def scores(self, images: Images) -> np.ndarray:
        rows, metric = self.rows, self.settings.metric
        apart = rows.remember((metric, images.keys), lambda: rows.to_training(images, metric))
        by_distance = self.settings.vote == "distance"
        return vote(apart, rows.labels, self.n_classes, self.settings.n_neighbors, by_distance=by_distance)

    def state(self) -> State:
        return self.rows.state(with_training=True)


class Classified(_HybridModel):
    def __init__(self, rows: Rows, n_classes: int, head: Head, classifier: Any, span: Span | None) -> None:
        super().__init__(rows, n_classes)
        self.head, self.classifier, self.span = head, classifier, span
        self.gives_probabilities = hasattr(classifier, "predict_proba")

    def scores(self, images: Images) -> np.ndarray:
        features = self._features(images)
        if self.gives_probabilities:
            known = self.classifier.predict_proba(features).astype(float)
            known /= known.sum(axis=1, keepdims=True)  # naive Bayes loses this to rounding on many features
        else:
            known = self.classifier.decision_function(features)
            known = np.stack([-known, known], axis=1) if known.ndim == 1 else known
        scores = np.full((len(images), self.n_classes), 0.0 if self.gives_probabilities else known.min() - 1)
        scores[:, np.unique(self.rows.labels)] = known
        return scores

    def state(self) -> State:
        state = self.rows.state(with_training=bool(self.span)) | {"classifier": self.head.pack(self.classifier)}
        return state | (vars(self.span) if self.span else {})

    def _features(self, images: Images) -> np.ndarray:
        rows, reduced = self.rows, self.span
        if reduced is None:
            return rows.queries(images).float().numpy()
        key = ("projected", reduced.means is not None, images.keys)
        projected = rows.remember(key, lambda: reduced.project(rows.to_training(images, "product")))
        return projected[:, : rows.settings.components or None]
