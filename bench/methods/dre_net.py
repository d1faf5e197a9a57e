"""Sultan's sequential DRE-Net: each backbone is fine-tuned alone, then frozen under a new last stage."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import nn

from bench.data.images import Images, Labelled
from bench.engine.loop import train as train_network
from bench.engine.recipe import Recipe
from bench.engine.runtime import Runtime
from bench.engine.views import StoredViews
from bench.hashing import derive_seed
from bench.methods.base import Context, Model, Params
from bench.methods.fine_tuned import FineTuned
from bench.methods.neighbours import vote
from bench.methods.network import Branch, Network, fine_tune, report_epoch, whole_epochs
from bench.methods.pairwise import pairwise


class _ScnSettings(BaseModel):
    head_epochs: int = Field(ge=1)
    head_lr: float = Field(gt=0)
    head_views: int = Field(ge=0)
    """How many of the fixed views it learns from; 0 is the augmented images that the backbones had."""


class _KnnSettings(BaseModel):
    components: int = Field(ge=1)
    n_neighbors: int = Field(ge=1)


class _Joined(FineTuned):
    settings: type[BaseModel]

    def check(self, params: Params) -> None:
        super().check(params)
        self.settings.model_validate(params)

    def joined(self, train: Labelled, recipe: Recipe, context: Context) -> Network:
        """Both backbones, fitted on `train` alone, under an untrained linear layer."""
        branches: list[Branch] = []
        for backbone in self.backbones(recipe):
            branches += fine_tune([backbone], train, recipe, context).branches
        return Network(branches, train.n_classes, derive_seed(context.seed, "scn"))


class Sequential(_Joined):
    settings = _ScnSettings

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        recipe, head = Recipe.model_validate(params), _ScnSettings.model_validate(params)
        network = self.joined(train, recipe, context)
        seed = derive_seed(context.seed, "scn")
        if head.head_views:
            features = network.features(train.images, head.head_views)
        else:
            features = _augmented_features(network.branches, train.images, head.head_epochs, seed)
        train_network(
            nn.Sequential(network.classifier),
            [StoredViews(features)],
            train.labels,
            whole_epochs(recipe, context.aug).model_copy(update={"epochs": head.head_epochs, "lr": head.head_lr}),
            Runtime.of(context.device, "fp32"),
            seed=seed,
            on_epoch=functools.partial(report_epoch, context, "scn"),
        )
        return network


def _augmented_features(branches: Sequence[Branch], images: Images, epochs: int, seed: int) -> torch.Tensor:
    return torch.cat([branch.features(branch.to_train_on(images, epochs, seed)) for branch in branches], 2)


class PcaKnn(_Joined):
    settings = _KnnSettings

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        network = self.joined(train, Recipe.model_validate(params), context)
        return _PcaKnnModel(network, train, _KnnSettings.model_validate(params))


class _PcaKnnModel(Model):
    def __init__(self, network: Network, train: Labelled, settings: _KnnSettings) -> None:
        from sklearn.decomposition import PCA

        features = network.embed(train.images)
        self.pca = PCA(min(settings.components, *features.shape), random_state=0)
        self.known = torch.from_numpy(self.pca.fit_transform(features))
        self.network, self.labels, self.n_classes = network, train.labels, train.n_classes
        self.k = settings.n_neighbors

    def embed(self, images: Images) -> np.ndarray:
        return self.pca.transform(self.network.embed(images))

    def scores(self, images: Images) -> np.ndarray:
        apart = pairwise(torch.from_numpy(self.embed(images)), self.known, "euclidean")
        return vote(apart, self.labels, self.n_classes, self.k, by_distance=False)
