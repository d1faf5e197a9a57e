"""Backbones side by side, under one linear layer."""

import copy
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from bench.data.images import Images, Labelled
from bench.engine.augmentation import Aug, fixed_views, training_views
from bench.engine.backbones.activation_maps import StageMaps, stage_maps
from bench.engine.backbones.backbone import Backbone, freeze_early_layers
from bench.engine.tensorfile import Tensors, prefixed
from bench.engine.training.recipe import Recipe, StepOptions
from bench.engine.views import FrozenViews, PixelViews, Views, infer, resized
from bench.methods.base import Context, State
from bench.methods.pretrained import BackboneModel, Config


class NetworkConfig(Config, Recipe, frozen=True):
    """A fine-tuned network's parameters. Fields with `exclude` do not affect a fit, so they stay out of its key."""

    layers: Literal["last", "all"]
    test_views: int = Field(ge=1, exclude=True)

    def backbones(self) -> list[Backbone]:
        """Returns the backbones that are fine-tuned side by side."""
        return [Backbone(weights, self.image_size) for weights in self.weights]

    def augmentation(self, context: Context) -> Aug:
        """Returns the augmentation to train and predict with."""
        return context.aug

    def step_options(self, train: Labelled) -> StepOptions:
        """Returns the refinements of the optimiser step. A plain network has none."""
        return StepOptions()

    def prepare(self, network: "Network") -> None:
        """Changes a new network before it is trained. A plain one stays as it is."""


class Branch:
    """The part of a backbone that is fine-tuned, up to its pooled features, and what it is fed."""

    def __init__(self, backbone: Backbone, config: NetworkConfig, context: Context) -> None:
        self.backbone, self.config = backbone, config
        self.aug, self.runtime = config.augmentation(context), config.runtime(context)
        self.loaded = loaded = backbone.load(self.runtime)
        self.cached = config.layers == "last" and loaded.is_cut
        early = [] if self.cached else [loaded.early]
        self._pretrained = nn.Sequential(*early, loaded.late, loaded.pool)
        self.layers = copy.deepcopy(self._pretrained)
        if config.layers == "last" and not loaded.is_cut:
            freeze_early_layers(self.layers)

    def to_train_on(self, images: Images, epochs: int, seed: int) -> Views:
        """Returns the views of these images that a fit draws from."""
        if self.cached:
            return self.to_predict(images, self.config.views)
        return self._views(images, training_views(self.aug, images.ids, self.config.views, epochs, seed))

    def to_predict(self, images: Images, count: int) -> Views:
        """Returns up to `count` of the fixed views, evenly spread, starting with the original."""
        maps = fixed_views(self.aug, images.ids, self.config.views)
        count = min(count, maps.shape[1])
        return self._views(images, maps[:, np.arange(count) * maps.shape[1] // count])

    def features(self, views: Views) -> Tensor:
        """Returns the pooled features, shaped (images, views, features)."""
        return infer(self.layers, views, self.runtime)

    def trained_weights(self) -> Tensors:
        """Returns the whole backbone's state dict, fine-tuned layers included, under timm's names."""
        trained = self.layers.state_dict()
        replacing = {id(old): trained[name] for name, old in self._pretrained.state_dict(keep_vars=True).items()}
        return {name: replacing.get(id(old), old) for name, old in self.loaded.model.state_dict(keep_vars=True).items()}

    def _views(self, images: Images, maps: np.ndarray) -> Views:
        pixels = PixelViews(images, self.aug, maps, self.config.image_size, self.runtime)
        if not self.cached:
            return pixels
        key = "early", self.backbone.name, self.backbone.weights.identity, self.backbone.depth
        return FrozenViews(pixels, key, lambda: self.loaded.early)


class Network(nn.Module, BackboneModel):
    """Branches side by side, under one linear layer. A prediction is the mean over an image's views."""

    def __init__(self, branches: Sequence[Branch], n_classes: int, seed: int) -> None:
        super().__init__()
        self.branches = list(branches)
        self.layers = nn.ModuleList(branch.layers for branch in branches)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.classifier = nn.Linear(sum(branch.loaded.width for branch in branches), n_classes)
        self.test_views = branches[0].config.test_views

    def forward(self, *inputs: Tensor) -> Tensor:
        """Returns the logits for a batch from each branch's views."""
        return self.classifier(torch.cat([part(batch) for part, batch in zip(self.layers, inputs, strict=True)], 1))

    def features(self, images: Images, views: int) -> Tensor:
        """Returns the branches' joined features, shaped (images, views, features)."""
        return torch.cat([branch.features(branch.to_predict(images, views)) for branch in self.branches], 2)

    def scores(self, images: Images, views: int | None = None) -> np.ndarray:
        """Returns each image's class probabilities."""
        return self._classified(self.features(images, views or self.test_views))

    def embed(self, images: Images) -> np.ndarray:
        """Returns each image's feature vector."""
        return self.features(images, self.test_views).mean(1).cpu().numpy()

    def scores_and_embeddings(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Returns both, from one pass through the backbones."""
        features = self.features(images, self.test_views)
        return self._classified(features), features.mean(1).cpu().numpy()

    def state(self) -> State:
        """Returns what is saved of the model besides its backbones."""
        return prefixed("classifier.", self.classifier.state_dict())

    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        """Returns each backbone's timm name and state dict."""
        return [(branch.backbone.name, branch.trained_weights()) for branch in self.branches]

    def stage_maps(self, pixels: Tensor, direction: np.ndarray) -> list[StageMaps]:
        """Returns each backbone's activation maps for one image."""
        parts = torch.from_numpy(direction).split([branch.loaded.width for branch in self.branches])
        return [
            stage_maps(branch.loaded, resized(pixels, branch.config.image_size), part, by_its_head=True)
            for branch, part in zip(self.branches, parts, strict=True)
        ]

    def _classified(self, features: Tensor) -> np.ndarray:
        with torch.no_grad():
            return self.classifier(features).softmax(2).mean(1).cpu().numpy()
