"""The baseline that looks at no image."""

from dataclasses import dataclass

import numpy as np

from bench.data.images import Images, Labelled
from bench.methods.base import Context, Method, Model, Params, State


@dataclass(frozen=True)
class _Shares(Model):
    shares: np.ndarray

    def scores(self, images: Images) -> np.ndarray:
        return np.tile(self.shares, (len(images), 1))

    def embed(self, images: Images) -> np.ndarray:
        """Returns the same vector for every image, so that among unseen classes too the commonest is predicted."""
        return np.zeros((len(images), 1))

    def state(self) -> State:
        return {"shares": self.shares}


class Majority(Method):
    """Predicts the commonest training class, with each class's share as its probability."""

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns a model of the classes' shares."""
        return _Shares(np.bincount(train.labels, minlength=train.n_classes) / len(train))

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the model of the saved shares."""
        return _Shares(state["shares"])
