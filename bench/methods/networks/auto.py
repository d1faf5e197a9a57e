"""This project's own method: a ConvNeXt whose augmentation and recipe are chosen by short trials."""

from dataclasses import replace

import torch
from pydantic import Field
from torch import nn

from bench.data.images import Labelled
from bench.engine.augmentation import Jitter
from bench.engine.backbones.backbone import Backbone
from bench.engine.training.recipe import StepOptions
from bench.hashing import derive_seed
from bench.methods.base import Context, Cost, Model, Params
from bench.methods.networks.fine_tuned import NetworkMethod
from bench.methods.networks.network import Network, NetworkConfig
from bench.methods.networks.training import fine_tune

_SHORTENED = ("depth", "epochs", "views")
_STEPS_AN_EPOCH, _LEAST_BATCH = 24, 4


class AutoConfig(NetworkConfig, frozen=True):
    """The parameters of `auto`, which docs/auto.md describes."""

    rotation: float = Field(ge=0, le=180)
    mirror: bool
    shift: float = Field(ge=0, le=0.5)
    zoom: float = Field(ge=0, le=1)
    gamma: float = Field(ge=0, le=2)
    depth: int = Field(ge=0)
    max_pool: bool
    freeze_depthwise: bool
    zero_head: bool
    lowest_rate: float = Field(gt=0, le=1)
    clip: float = Field(ge=0)
    balance: float = Field(ge=0, le=1)
    members: int = Field(ge=1, le=20, exclude=True)
    trial_depth: int = Field(ge=0, exclude=True)
    trial_epochs: int = Field(ge=1, exclude=True)
    trial_views: int = Field(ge=1, exclude=True)

    def backbones(self) -> list[Backbone]:
        """Returns the ConvNeXt, cut and pooled as asked. A saved ensemble has one for each member."""
        return [Backbone(one, self.image_size, depth=self.depth, max_pool=self.max_pool) for one in self.weights]

    def augmentation(self, context: Context) -> Jitter:
        """Returns the random augmentation, at its tuned strength."""
        return Jitter(self.rotation, self.mirror, self.shift, self.zoom, self.gamma)

    def step_options(self, train: Labelled) -> StepOptions:
        """Returns the layers' rates, the clipping, and each class's weight: its size to the minus `balance`."""
        sizes = torch.from_numpy(train.labels).bincount(minlength=train.n_classes).clamp_min(1).float()
        class_weights = tuple((sizes**-self.balance).tolist()) if self.balance else None
        return StepOptions(class_weights, self.lowest_rate, self.clip)

    def prepare(self, network: Network) -> None:
        """Zeroes the classifier and freezes the depthwise convolutions, if asked to."""
        if self.zero_head:  # a random one would send noise down the pretrained layers
            nn.init.zeros_(network.classifier.weight)
            nn.init.zeros_(network.classifier.bias)
        for layer in network.modules():
            if self.freeze_depthwise and isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.requires_grad_(False)  # their gradients are a third of a step on a CPU


class Auto(NetworkMethod[AutoConfig]):
    """Fine-tunes an ensemble of ConvNeXts. Its trials are short, and displace the defaults only by a clear margin."""

    config_class = AutoConfig
    # Whatever the budget, these find out whether mirroring or rotation helps, or destroys the label.
    starts = ({"mirror": True}, {"rotation": 180}, {"rotation": 0})
    cautious = True

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns one network that gives the mean of the members' logits."""
        config, version = self.configure(_as_trained(params, len(train), context)), self.info.version
        return _averaged([fine_tune(config, train, _of_member(context, n), version) for n in range(config.members)])

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        """Returns an estimate for all the members, which are trained in turn."""
        params = _as_trained(params, images, context)
        one = super().cost(params, images, context)
        return replace(one, seconds=one.seconds * params["members"])


def _as_trained(params: Params, images: int, context: Context) -> Params:
    """Few images get smaller batches, and so enough steps. A trial is one member, within its own limits."""
    params = {**params, "batch_size": min(params["batch_size"], max(_LEAST_BATCH, images // _STEPS_AN_EPOCH))}
    if not context.trial:
        return params
    return {**params, "members": 1} | {name: min(params[name], params[f"trial_{name}"]) for name in _SHORTENED}


def _of_member(context: Context, number: int) -> Context:
    return replace(
        context,
        seed=derive_seed(context.seed, number),
        report=lambda stage, *point: context.report(f"member_{number + 1}", *point),
    )


def _averaged(members: list[Network]) -> Network:
    """The members side by side, under the one linear layer that gives the mean of their logits."""
    heads = [member.classifier for member in members]
    network = Network([branch for member in members for branch in member.branches], heads[0].out_features, 0)
    weight = torch.cat([head.weight for head in heads], 1) / len(heads)
    bias = torch.stack([head.bias for head in heads]).mean(0)
    network.classifier.load_state_dict({"weight": weight, "bias": bias})
    return network.to(heads[0].weight.device)
