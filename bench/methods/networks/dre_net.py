"""Sultan's sequential DRE-Net: each backbone is fine-tuned alone, then frozen under a new last stage."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import nn

from bench.data.images import Images, Labelled
from bench.engine.backbones.activation_maps import StageMaps
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import Tensors
from bench.engine.training.loop import train as train_network
from bench.engine.training.recipe import Recipe
from bench.engine.views import StoredViews
from bench.hashing import derive_seed
from bench.methods.base import Context, Model, Params, State
from bench.methods.hybrids.distances import pairwise, vote
from bench.methods.networks.fine_tuned import FineTuned
from bench.methods.networks.network import Branch, Network
from bench.methods.networks.training import fine_tune, report_epoch, whole_epochs
from bench.methods.pretrained import BackboneModel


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
            branches += fine_tune([backbone], train, recipe, context, self.version).branches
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
        from sklearn.decomposition import PCA

        network = self.joined(train, Recipe.model_validate(params), context)
        settings, features = _KnnSettings.model_validate(params), network.embed(train.images)
        pca = PCA(min(settings.components, *features.shape), random_state=0)
        known = torch.from_numpy(pca.fit_transform(features))
        return _PcaKnnModel(network, pca, known, train.labels, train.n_classes, settings.n_neighbors)

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        network, k = self.restored_network(state, params, n_classes, context), params["n_neighbors"]
        return _PcaKnnModel(network, state["pca"], state["known"], state["labels"], n_classes, k)


@dataclass(frozen=True)
class _PcaKnnModel(BackboneModel):
    network: Network
    pca: Any
    known: torch.Tensor
    labels: np.ndarray
    n_classes: int
    k: int

    def embed(self, images: Images) -> np.ndarray:
        return self.pca.transform(self.network.embed(images))

    def scores(self, images: Images) -> np.ndarray:
        return self.scores_and_embeddings(images)[0]

    def scores_and_embeddings(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        embeddings = self.embed(images)
        apart = pairwise(torch.from_numpy(embeddings), self.known, "euclidean")
        return vote(apart, self.labels, self.n_classes, self.k, by_distance=False), embeddings

    def state(self) -> State:
        return self.network.state() | {"pca": self.pca, "known": self.known, "labels": self.labels}

    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        return self.network.backbone_weights()

    def stage_maps(self, pixels: torch.Tensor, direction: np.ndarray) -> list[StageMaps]:
        return self.network.stage_maps(pixels, direction @ self.pca.components_)
