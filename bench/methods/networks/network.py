"""Backbones side by side, under one linear layer."""

import copy
import functools
from collections.abc import Sequence
from typing import Literal, Protocol, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from bench.data.images import Images, Labelled
from bench.engine.augmentation import Aug, fixed_views, training_views, within_crops
from bench.engine.backbones.backbone import Backbone, freeze_early_layers
from bench.engine.backbones.inference import for_inference
from bench.engine.tensorfile import Tensors, prefixed
from bench.engine.training.recipe import Recipe, StepOptions
from bench.engine.views import FrozenViews, PixelViews, Views, infer
from bench.methods.base import Context, State
from bench.methods.pretrained import BackboneModel, Config

_LEARNING_SHARES = {"last": 1 / 4, "half": 1 / 2}
"""Of the weights of a backbone that has no cut."""


class NetworkConfig(Config, Recipe, frozen=True):
    """A fine-tuned network's parameters. Fields with `exclude` do not affect a fit, so they stay out of its key.

    The defaults are those of the papers' recipes, which have none of these refinements.
    """

    layers: Literal["last", "half", "all"]
    test_views: int = Field(ge=1, exclude=True)
    zero_head: bool = False
    lowest_rate: float = Field(default=1, gt=0, le=1)
    clip: float = Field(default=0, ge=0)
    balance: float = Field(default=0, ge=0, le=1)
    trial_epochs: int = Field(default=0, ge=0, exclude=True)
    trial_views: int = Field(default=0, ge=0, exclude=True)

    def as_trained(self, images: int, context: Context) -> Self:
        """Returns the configuration of a fit to this many images. A trial keeps within its own limits."""
        changes: dict[str, object] = {"every_view": self.every_view and context.aug in ("ria", "shift")}
        if context.trial:
            changes["epochs"] = min(self.epochs, self.trial_epochs or self.epochs)
            changes["test_views"] = min(self.test_views, self.trial_views or self.test_views)
        return self.model_copy(update=changes)

    def apart(self) -> list[Self]:
        """Returns a configuration for each network that is trained on its own. Usually there is just this one."""
        return [self]

    @property
    def sees_crops(self) -> bool:
        """Whether its one network looks at crops, and not at whole images."""
        return False

    def passes_after_training(self, context: Context) -> int:
        """Returns how many times each training image goes through a trained network, for a later stage."""
        return 0

    def backbones(self) -> list[Backbone]:
        """Returns the backbones that are fine-tuned side by side."""
        return [Backbone(weights, self.image_size, halfway=self.layers == "half") for weights in self.weights]

    def augmentation(self, context: Context) -> Aug:
        """Returns the augmentation to train and predict with."""
        return context.aug

    def step_options(self, train: Labelled) -> StepOptions:
        """Returns the layers' rates, the clipping, and each class's weight: its size to the minus `balance`."""
        sizes = torch.from_numpy(train.labels).bincount(minlength=train.n_classes).clamp_min(1).float()
        class_weights = tuple((sizes**-self.balance).tolist()) if self.balance else None
        return StepOptions(class_weights, self.lowest_rate, self.clip)

    def prepare(self, network: "Network") -> None:
        """Changes a new network before it is trained."""
        if self.zero_head:  # a random one would send noise down the pretrained layers
            nn.init.zeros_(network.classifier.weight)
            nn.init.zeros_(network.classifier.bias)


class Crops(Protocol):
    """A square within each image, which a branch sees in place of the whole."""

    side: float
    """As a share of the image's."""

    def centres(self, images: Images) -> np.ndarray:
        """Returns each crop's centre, across and down, from -1 to 1."""


class Branch:
    """The part of a backbone that is fine-tuned, up to its pooled features, and what it is fed."""

    def __init__(self, backbone: Backbone, config: NetworkConfig, context: Context, crops: Crops | None = None) -> None:
        self.backbone, self.config, self.crops = backbone, config, crops
        self.aug, self.runtime = config.augmentation(context), config.runtime(context)
        self.loaded = loaded = backbone.load(self.runtime)
        self.is_cut = config.layers != "all" and loaded.is_cut
        # A CUDA card computes the frozen layers sooner than it could be sent their cached outputs.
        self.cached = self.is_cut and self.runtime.device.type != "cuda"
        early = [] if self.is_cut else [loaded.early]
        self._pretrained = nn.Sequential(*early, loaded.late, loaded.pool)
        self.layers = copy.deepcopy(self._pretrained)
        if config.layers != "all" and not loaded.is_cut:
            freeze_early_layers(self.layers, _LEARNING_SHARES[config.layers])

    @functools.cached_property
    def frozen(self) -> nn.Module:
        """What lies between a batch of views and `layers`: the layers before the cut, unless the views are theirs."""
        if self.cached or not self.is_cut:
            return nn.Identity()
        return for_inference(self.loaded.early, self.runtime.device, self.runtime.dtype)

    def to_train_on(self, images: Images, epochs: int, seed: int) -> Views:
        """Returns the views of these images that a fit draws from."""
        if self.is_cut:
            return self.to_predict(images, self.config.views)
        return self._views(images, training_views(self.aug, images.ids, self.config.views, epochs, seed))

    def to_predict(self, images: Images, count: int) -> Views:
        """Returns up to `count` of the fixed views, evenly spread, starting with the original."""
        maps = fixed_views(self.aug, images.ids, self.config.views)
        count = min(count, maps.shape[1])
        return self._views(images, maps[:, np.arange(count) * maps.shape[1] // count])

    def has_same_inputs(self, other: "Branch") -> bool:
        """Tells whether the two are fed the same outputs of the same frozen layers, as an ensemble's members are."""
        if not (self.is_cut and self.backbone.name == other.backbone.name and self.crops is other.crops):
            return False
        mine, theirs = self.loaded.early.state_dict(), other.loaded.early.state_dict()
        return mine.keys() == theirs.keys() and all(torch.equal(mine[name], theirs[name]) for name in mine)

    def trained_weights(self) -> Tensors:
        """Returns the whole backbone's state dict, fine-tuned layers included, under timm's names."""
        trained = self.layers.state_dict()
        replacing = {id(old): trained[name] for name, old in self._pretrained.state_dict(keep_vars=True).items()}
        return {name: replacing.get(id(old), old) for name, old in self.loaded.model.state_dict(keep_vars=True).items()}

    def _views(self, images: Images, maps: np.ndarray) -> Views:
        if self.crops:
            maps = within_crops(maps, self.crops.centres(images), self.crops.side)
        pixels = PixelViews(images, self.aug, maps, self.config.image_size, self.runtime)
        if not self.cached:
            return pixels
        backbone = self.backbone
        key = "early", backbone.name, backbone.weights.identity, backbone.depth, backbone.halfway
        return FrozenViews(pixels, key, lambda: self.loaded.early)


class _SideBySide(nn.ModuleList):
    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([layers(inputs) for layers in self], 1)


def pooled_features(branches: Sequence[Branch], views: Views) -> Tensor:
    """Returns the features of branches that have the same inputs, joined, and shaped (images, views, features)."""
    first = branches[0]
    return infer(nn.Sequential(first.frozen, _SideBySide(one.layers for one in branches)), views, first.runtime)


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
        self.fit_key = ""
        """Once it is fine-tuned, a digest of all that its weights came from."""
        self.members: list[Network] = []
        """The networks that were trained apart, if it was joined from such."""

    def forward(self, *inputs: Tensor) -> Tensor:
        """Returns the logits for a batch from each branch's views."""
        features = [branch.layers(branch.frozen(batch)) for branch, batch in zip(self.branches, inputs, strict=True)]
        return self.classifier(torch.cat(features, 1))

    def features(self, images: Images, views: int) -> Tensor:
        """Returns the branches' joined features, shaped (images, views, features)."""
        found: dict[Branch, Tensor] = {}
        for group in self._groups:
            together = pooled_features(group, group[0].to_predict(images, views))
            found |= zip(group, together.split([branch.loaded.width for branch in group], 2), strict=True)
        return torch.cat([found[branch] for branch in self.branches], 2)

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

    @functools.cached_property
    def _groups(self) -> list[list[Branch]]:
        """The branches, grouped so that no frozen layer is computed twice."""
        groups: list[list[Branch]] = []
        for branch in self.branches:
            if group := next((group for group in groups if group[0].has_same_inputs(branch)), None):
                group.append(branch)
            else:
                groups.append([branch])
        return groups

    def _classified(self, features: Tensor) -> np.ndarray:
        with torch.no_grad():
            return self.classifier(features).softmax(2).mean(1).cpu().numpy()


def joined(members: Sequence[Network], kind: type[Network] = Network) -> Network:
    """Returns the members side by side, under the one linear layer that gives the mean of their logits."""
    heads = [member.classifier for member in members]
    network = kind([branch for member in members for branch in member.branches], heads[0].out_features, 0)
    weight = torch.cat([head.weight for head in heads], 1) / len(heads)
    bias = torch.stack([head.bias for head in heads]).mean(0)
    network.classifier.load_state_dict({"weight": weight, "bias": bias})
    network.members = list(members)
    return network.to(heads[0].weight.device)
