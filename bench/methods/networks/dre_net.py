"""Sultan's sequential DRE-Net: each backbone is fine-tuned alone, then frozen under a new last stage."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import nn

from bench.data.images import Images, Labelled
from bench.engine.backbones.activation_maps import StageMaps
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import Tensors
from bench.engine.training.loop import train as train_network
from bench.engine.views import StoredViews
from bench.hashing import derive_seed
from bench.methods.base import Context, Model, Params, State
from bench.methods.hybrids.distances import pairwise, vote
from bench.methods.networks.fine_tuned import NetworkMethod, restored_network
from bench.methods.networks.network import Network, NetworkConfig
from bench.methods.networks.training import fine_tune, report_epoch, with_whole_epochs
from bench.methods.pretrained import BackboneModel


class SequentialConfig(NetworkConfig, frozen=True):
    """The backbones' parameters, and those of the linear layer on them, which Sultan calls the SCN."""

    head_epochs: int = Field(ge=1, exclude=True)
    head_lr: float = Field(gt=0, exclude=True)
    head_views: int = Field(ge=0, exclude=True)
    """How many of the fixed views it learns from; 0 is the augmented images that the backbones had."""


class PcaKnnConfig(NetworkConfig, frozen=True):
    """The backbones' parameters, and those of the PCA and the k-NN on them."""

    components: int = Field(ge=1, exclude=True)
    n_neighbors: int = Field(ge=1, exclude=True)


class Sequential(NetworkMethod[SequentialConfig]):
    """DRE-Net as its paper proposes it."""

    config_class = SequentialConfig

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns the fine-tuned backbones, under a linear layer that was trained on their frozen features."""
        config, seed = self.configure(params), derive_seed(context.seed, "scn")
        network = _fine_tune_apart(config, train, context, self.info.version)
        if config.head_views:
            features = network.features(train.images, config.head_views)
        else:
            parts = [one.features(one.to_train_on(train.images, config.head_epochs, seed)) for one in network.branches]
            features = torch.cat(parts, 2)
        own_schedule = {"epochs": config.head_epochs, "lr": config.head_lr}
        recipe = with_whole_epochs(config, context.aug).model_copy(update=own_schedule)
        layer, runtime = nn.Sequential(network.classifier), Runtime.of(context.device, "fp32")
        on_epoch = functools.partial(report_epoch, context, "scn")
        train_network(layer, [StoredViews(features)], train.labels, recipe, runtime, seed=seed, on_epoch=on_epoch)
        return network


class PcaKnn(NetworkMethod[PcaKnnConfig]):
    """DRE-Net's backbones under PCA and k-NN, the paper's comparison for its linear layer."""

    config_class = PcaKnnConfig

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns the fine-tuned backbones, with the principal components of the training images' features."""
        from sklearn.decomposition import PCA

        config = self.configure(params)
        network = _fine_tune_apart(config, train, context, self.info.version)
        features = network.embed(train.images)
        pca = PCA(min(config.components, *features.shape), random_state=0)
        known = torch.from_numpy(pca.fit_transform(features))
        return _PcaKnnModel(network, pca, known, train.labels, train.n_classes, config.n_neighbors)

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the model of the saved backbones, PCA and training points."""
        config = self.configure(params)
        network = restored_network(config, state, n_classes, context)
        return _PcaKnnModel(network, state["pca"], state["known"], state["labels"], n_classes, config.n_neighbors)


def _fine_tune_apart(config: NetworkConfig, train: Labelled, context: Context, version: str) -> Network:
    """Returns the backbones, each fitted on `train` alone, under an untrained linear layer."""
    branches = []
    for weights in config.weights:
        branches += fine_tune(config.model_copy(update={"weights": (weights,)}), train, context, version).branches
    return Network(branches, train.n_classes, derive_seed(context.seed, "scn"))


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
