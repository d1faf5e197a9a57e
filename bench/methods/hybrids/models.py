"""A fitted hybrid, whether just trained or restored."""

from typing import Any

import numpy as np

from bench.data.images import Images
from bench.engine.tensorfile import Tensors
from bench.methods.base import State
from bench.methods.hybrids.distances import vote
from bench.methods.hybrids.features import FeatureTable
from bench.methods.hybrids.heads import Head, Neighbours
from bench.methods.hybrids.span import Span
from bench.methods.pretrained import BackboneModel


class _HybridModel(BackboneModel):
    def __init__(self, table: FeatureTable, n_classes: int) -> None:
        self.table, self.n_classes = table, n_classes

    def embed(self, images: Images) -> np.ndarray:
        return self.table.extracted(images, "avg").numpy()

    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        extractor = self.table.extractor
        return [(extractor.backbone.name, extractor.backbone.load(extractor.runtime).model.state_dict())]


class NearestNeighbours(_HybridModel):
    """A hybrid that votes among the nearest training rows."""

    def __init__(self, table: FeatureTable, n_classes: int, head: Neighbours) -> None:
        super().__init__(table, n_classes)
        self.head = head

    def scores(self, images: Images) -> np.ndarray:
        """Returns each class's share of the votes."""
        table, metric = self.table, self.head.metric
        apart = table.memoised((metric, images.keys), lambda: table.to_training(images, metric))
        by_distance = self.head.vote == "distance"
        return vote(apart, table.labels, self.n_classes, self.head.n_neighbors, by_distance=by_distance)

    def state(self) -> State:
        """Returns the training rows and their labels."""
        return self.table.state(with_training=True)


class Classified(_HybridModel):
    """A hybrid with a fitted classifier, which may work in the span of the training rows."""

    def __init__(self, table: FeatureTable, n_classes: int, head: Head, classifier: Any, span: Span | None) -> None:
        super().__init__(table, n_classes)
        self.head, self.classifier, self.span = head, classifier, span
        self.gives_probabilities = hasattr(classifier, "predict_proba")

    def scores(self, images: Images) -> np.ndarray:
        """Returns the classifier's scores. A class that it never met gets the lowest."""
        features = self._features(images)
        if self.gives_probabilities:
            known = self.classifier.predict_proba(features).astype(float)
            known /= known.sum(axis=1, keepdims=True)  # naive Bayes loses this to rounding on many features
        else:
            known = self.classifier.decision_function(features)
            known = np.stack([-known, known], axis=1) if known.ndim == 1 else known
        scores = np.full((len(images), self.n_classes), 0.0 if self.gives_probabilities else known.min() - 1)
        scores[:, np.unique(self.table.labels)] = known
        return scores

    def state(self) -> State:
        """Returns the classifier, with the span and the training rows if it needs them."""
        state = self.table.state(with_training=bool(self.span)) | {"classifier": self.head.pack(self.classifier)}
        return state | (self.span.state() if self.span else {})

    def _features(self, images: Images) -> np.ndarray:
        table, reduced = self.table, self.span
        if reduced is None:
            return table.queries(images).float().numpy()
        key = ("projected", reduced.means is not None, images.keys)
        projected = table.memoised(key, lambda: reduced.project(table.to_training(images, "product")))
        return projected[:, : self.head.principal_components()]
