"""Backbones side by side, under one linear layer."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.images import Images
from bench.engine.augmentation import Aug, fixed_views, training_views
from bench.engine.backbones.activation_maps import StageMaps, stage_maps
from bench.engine.backbones.backbone import Backbone, freeze_early_layers, load_backbone
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import Tensors, prefixed
from bench.engine.training.recipe import Recipe
from bench.engine.views import FrozenViews, PixelViews, Views, infer, resized
from bench.methods.base import State
from bench.methods.pretrained import BackboneModel


def backbone_for(name: str, weights: str, recipe: Recipe) -> Backbone:
    return load_backbone(name, weights, recipe.image_size, depth=recipe.depth, max_pool=recipe.max_pool)


class Branch:
    """The part of a backbone that learns, up to its pooled features, and what it is fed."""

    def __init__(self, name: str, weights: str, recipe: Recipe, aug: Aug, runtime: Runtime) -> None:
        self.name, self.weights, self.recipe, self.aug, self.runtime = name, weights, recipe, aug, runtime
        self.backbone = backbone = backbone_for(name, weights, recipe)
        self.cached = recipe.layers == "last" and backbone.is_cut
        early = [] if self.cached else [backbone.early]
        self._pretrained = nn.Sequential(*early, backbone.late, backbone.pool)
        self.layers = copy.deepcopy(self._pretrained)
        if recipe.layers == "last" and not backbone.is_cut:
            freeze_early_layers(self.layers)
        for layer in self.layers.modules():
            if recipe.freeze_depthwise and isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.requires_grad_(False)

    def to_train_on(self, images: Images, epochs: int, seed: int) -> Views:
        if self.cached:
            return self.to_predict(images, self.recipe.views)
        return self._views(images, training_views(self.aug, images.ids, self.recipe.views, epochs, seed))

    def to_predict(self, images: Images, count: int) -> Views:
        """Up to `count` of the fixed views, evenly spread, starting with the original."""
        maps = fixed_views(self.aug, images.ids, self.recipe.views)
        count = min(count, maps.shape[1])
        return self._views(images, maps[:, np.arange(count) * maps.shape[1] // count])

    def features(self, views: Views) -> Tensor:
        return infer(self.layers, views, self.runtime)

    def trained_weights(self) -> Tensors:
        """The whole backbone's, under timm's names."""
        trained = self.layers.state_dict()
        replacing = {id(old): trained[name] for name, old in self._pretrained.state_dict(keep_vars=True).items()}
        return {
            name: replacing.get(id(old), old) for name, old in self.backbone.model.state_dict(keep_vars=True).items()
        }

    def _views(self, images: Images, maps: np.ndarray) -> Views:
        pixels = PixelViews(images, self.aug, maps, self.recipe.image_size, self.runtime)
        if not self.cached:
            return pixels
        cut = f"early-{self.recipe.depth}" if self.recipe.depth else "early"
        return FrozenViews(pixels, (cut, self.name, self.weights), lambda: self.backbone.early)


class Network(nn.Module, BackboneModel):
    def __init__(self, branches: Sequence[Branch], n_classes: int, seed: int) -> None:
        super().__init__()
        self.branches = list(branches)
        self.layers = nn.ModuleList(branch.layers for branch in branches)
        torch.manual_seed(seed)
        self.classifier = nn.Linear(sum(branch.backbone.width for branch in branches), n_classes)
        if branches[0].recipe.zero_head:  # a random one would send noise down the pretrained layers
            nn.init.zeros_(self.classifier.weight), nn.init.zeros_(self.classifier.bias)
        self.test_views = branches[0].recipe.test_views

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.classifier(torch.cat([part(batch) for part, batch in zip(self.layers, inputs, strict=True)], 1))

    def features(self, images: Images, views: int) -> Tensor:
        """Shaped (images, views, features)."""
        return torch.cat([branch.features(branch.to_predict(images, views)) for branch in self.branches], 2)

    def scores(self, images: Images, views: int | None = None) -> np.ndarray:
        return self._classified(self.features(images, views or self.test_views))

    def embed(self, images: Images) -> np.ndarray:
        return self.features(images, self.test_views).mean(1).cpu().numpy()

    def scores_and_embeddings(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        features = self.features(images, self.test_views)
        return self._classified(features), features.mean(1).cpu().numpy()

    def state(self) -> State:
        return prefixed("classifier.", self.classifier.state_dict())

    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        return [(branch.name, branch.trained_weights()) for branch in self.branches]

    def stage_maps(self, pixels: Tensor, direction: np.ndarray) -> list[StageMaps]:
        parts = torch.from_numpy(direction).split([branch.backbone.width for branch in self.branches])
        return [
            stage_maps(branch.backbone, resized(pixels, branch.recipe.image_size), part, by_its_head=True)
            for branch, part in zip(self.branches, parts, strict=True)
        ]

    def _classified(self, features: Tensor) -> np.ndarray:
        with torch.no_grad():
            return self.classifier(features).softmax(2).mean(1).cpu().numpy()
