"""Sultan's sequential DRE-Net: each backbone is fine-tuned alone, then frozen under a new last stage."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import nn

from bench.data.images import Images, Labelled
from bench.engine.augmentation import FRESH_EACH_EPOCH, count_views
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import Tensors
from bench.engine.training.loop import train as train_network
from bench.engine.training.recipe import StepOptions
from bench.engine.views import StoredViews
from bench.hashing import derive_seed
from bench.methods.base import Context, Model, Params, State
from bench.methods.hybrids.distances import pairwise, vote
from bench.methods.networks.fine_tuned import NetworkMethod, restored_network
from bench.methods.networks.network import Network, NetworkConfig, joined, pooled_features
from bench.methods.networks.training import fine_tune, report_epoch
from bench.methods.pretrained import BackboneModel


class _ApartConfig(NetworkConfig, frozen=True):
    def apart(self) -> list[Self]:
        return [self.model_copy(update={"weights": (weights,)}) for weights in self.weights]


class SequentialConfig(_ApartConfig, frozen=True):
    """The backbones' parameters, and those of the linear layer on them, which Sultan calls the SCN."""

    head_epochs: int = Field(ge=1, exclude=True)
    head_lr: float = Field(gt=0, exclude=True)
    head_views: int = Field(ge=0, exclude=True)
    """How many of the fixed views it learns from; 0 is the augmented images that the backbones had."""
    head_start: Literal["random", "mean"] = Field(default="random", exclude=True)
    """Whether it starts afresh, as published, or as the mean of the backbones' own classifiers."""

    def passes_after_training(self, context: Context) -> int:
        """The linear layer learns from the features of this many views."""
        fresh_views = self.head_epochs if context.aug in FRESH_EACH_EPOCH else self.views
        return count_views(context.aug, self.head_views or fresh_views)


class PcaKnnConfig(_ApartConfig, frozen=True):
    """The backbones' parameters, and those of the PCA and the k-NN on them."""

    components: int = Field(ge=1, exclude=True)
    n_neighbors: int = Field(ge=1, exclude=True)

    def passes_after_training(self, context: Context) -> int:
        """The k-NN keeps each training image's embedding."""
        return count_views(context.aug, self.test_views)


class Sequential(NetworkMethod[SequentialConfig]):
    """DRE-Net as its paper proposes it."""

    config_class = SequentialConfig

    def train_on(self, train: Labelled, params: Params, context: Context, earlier: Sequence[Network]) -> Model:
        """Returns the fine-tuned backbones, under a linear layer that was trained on their frozen features."""
        config, seed = self.configure(params).as_trained(len(train), context), derive_seed(context.seed, "scn")
        network = joined([fine_tune(one, train, context, self.info.version, earlier) for one in config.apart()])
        if config.head_start == "random":
            network.classifier = Network(network.branches, train.n_classes, seed).classifier
        if config.head_views:
            features = network.features(train.images, config.head_views)
        else:
            views = {branch: branch.to_train_on(train.images, config.head_epochs, seed) for branch in network.branches}
            features = torch.cat([pooled_features([branch], its) for branch, its in views.items()], 2)
        recipe = config.model_copy(update={"epochs": config.head_epochs, "lr": config.head_lr})
        layer, runtime = nn.Sequential(network.classifier), Runtime.of(context.device, "fp32")
        on_epoch = functools.partial(report_epoch, context, "scn")
        inputs, options = [StoredViews(features)], StepOptions(config.step_options(train).class_weights)
        train_network(layer, inputs, train.labels, recipe, runtime, seed=seed, on_epoch=on_epoch, options=options)
        return network


class PcaKnn(NetworkMethod[PcaKnnConfig]):
    """DRE-Net's backbones under PCA and k-NN, the paper's comparison for its linear layer."""

    config_class = PcaKnnConfig

    def train_on(self, train: Labelled, params: Params, context: Context, earlier: Sequence[Network]) -> Model:
        """Returns the fine-tuned backbones, with the principal components of the training images' features."""
        from sklearn.decomposition import PCA

        config = self.configure(params).as_trained(len(train), context)
        network = joined([fine_tune(one, train, context, self.info.version, earlier) for one in config.apart()])
        features = network.embed(train.images)
        pca = PCA(min(config.components, *features.shape), random_state=0)
        known = torch.from_numpy(pca.fit_transform(features))
        return _PcaKnnModel(network, pca, known, train.labels, train.n_classes, config.n_neighbors)

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the model of the saved backbones, PCA and training points."""
        config = self.configure(params)
        network = restored_network(config, state, n_classes, context)
        return _PcaKnnModel(network, state["pca"], state["known"], state["labels"], n_classes, config.n_neighbors)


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
