"""This project's own method: a portfolio of networks, from which each fold picks, and whose logits it averages."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import nn

from bench.data.images import Labelled
from bench.engine.augmentation import Jitter
from bench.engine.backbones.backbone import Backbone
from bench.engine.backbones.weights import NONE, Weights
from bench.engine.tensorfile import under
from bench.hashing import derive_seed
from bench.methods.base import Context, FinishedTrial, Model, Params, State
from bench.methods.evidence import leads
from bench.methods.networks.fine_tuned import NetworkMethod, networks_of
from bench.methods.networks.network import Branch, Network, NetworkConfig, joined
from bench.methods.networks.second_look import SalientCrops
from bench.methods.networks.training import fine_tune
from bench.methods.registry import PORTFOLIO
from bench.results.metrics import METRICS
from bench.results.temperature import logits_of

_CROP = "_crop"
_STEPS_AN_EPOCH, _LEAST_BATCH = 24, 4
_TRANSFORMER_RATE = 1 / 3
"""A transformer's share of the learning rate."""


class AutoConfig(NetworkConfig, frozen=True):
    """The parameters of `auto`, which docs/auto.md describes. The defaults are those of a model of format 1."""

    rotation: float = Field(ge=0, le=180)
    mirror: bool
    shift: float = Field(ge=0, le=0.5)
    zoom: float = Field(ge=0, le=1)
    gamma: float = Field(ge=0, le=2)
    depth: int = Field(ge=0)
    max_pool: bool
    freeze_depthwise: bool
    members: int = Field(ge=1, le=20, exclude=True)
    portfolio: str = Field(default="tiny", exclude=True)
    trial_member: int = Field(default=1, ge=1, exclude=True)
    crop: float = Field(default=1, ge=0.1, le=1, exclude=True)
    focus: float = Field(default=1, gt=0, le=10, exclude=True)

    @model_validator(mode="after")
    def _has_known_members(self) -> Self:
        names, known = self.names, [*PORTFOLIO, *(name + _CROP for name in PORTFOLIO)]
        if not set(names) <= set(known) or len(set(names)) < len(names):
            raise ValueError(f"a portfolio lists, once each and with commas, any of {', '.join(known)}")
        if any(name.endswith(_CROP) for name in names) and not PORTFOLIO.get(names[0], "").startswith("convnext"):
            raise ValueError("the first of the portfolio chooses the crops, so it must be tiny or base")
        return self

    @property
    def names(self) -> list[str]:
        """The portfolio's entries."""
        return [name.strip() for name in self.portfolio.split(",")]

    @property
    def tried(self) -> str:
        """The entry that a trial fine-tunes."""
        return self.names[min(self.trial_member, len(self.names)) - 1]

    def as_trained(self, images: int, context: Context) -> Self:
        """Few images get smaller batches, and so enough steps. A trial is one network, with the first if it crops."""
        changes: dict[str, object] = {"batch_size": min(self.batch_size, max(_LEAST_BATCH, images // _STEPS_AN_EPOCH))}
        if context.trial:
            names = [self.names[0], self.tried] if self.tried.endswith(_CROP) else [self.tried]
            views = min(self.views, self.trial_views or self.views)
            changes |= {"portfolio": ",".join(names), "members": 1, "views": views}
        return super().as_trained(images, context).model_copy(update=changes)

    def apart(self) -> list[Self]:
        """Returns a configuration for each entry, `members` times over."""
        return [self._of_entry(name) for _ in range(self.members) for name in self.names]

    @property
    def sees_crops(self) -> bool:
        """Whether its last entry, which is its only one once it is apart, looks at crops."""
        return self.portfolio.endswith(_CROP)

    def passes_after_training(self, context: Context) -> int:
        """Finding a crop takes a pass forward and one back."""
        return 2 if self.sees_crops else 0

    def backbones(self) -> list[Backbone]:
        """Returns each backbone, cut and pooled as asked. A saved model has one for each of its networks."""
        return [
            Backbone(one, self.image_size, depth=self.depth, max_pool=self.max_pool)
            if one.architecture.startswith("convnext")
            else Backbone(one, self.image_size, halfway=True)
            for one in self.weights
        ]

    def augmentation(self, context: Context) -> Jitter:
        """Returns the random augmentation, at its tuned strength."""
        return Jitter(self.rotation, self.mirror, self.shift, self.zoom, self.gamma)

    def prepare(self, network: Network) -> None:
        """Also freezes the depthwise convolutions, if asked to."""
        super().prepare(network)
        for layer in network.modules():
            if self.freeze_depthwise and isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.requires_grad_(False)  # their gradients are a third of a step on a CPU

    def _of_entry(self, name: str) -> Self:
        """The `weights` that were given are ConvNeXt-T's. The others are pretrained, unless that is not."""
        (weights,), architecture = self.weights, PORTFOLIO[name.removesuffix(_CROP)]
        if architecture != weights.architecture:
            weights = Weights(architecture, NONE if weights.identity == NONE else architecture)
        rate = self.lr if architecture.startswith("convnext") else self.lr * _TRANSFORMER_RATE
        return self.model_copy(update={"portfolio": name, "weights": (weights,), "lr": rate})


class _Portfolio(Network):
    def state(self) -> State:
        return super().state() | {"cropped": torch.tensor([bool(branch.crops) for branch in self.branches])}


class Auto(NetworkMethod[AutoConfig]):
    """Trials find the augmentation and the rate on the first network, and then try each of the others."""

    config_class = AutoConfig

    def train_on(self, train: Labelled, params: Params, context: Context, earlier: Sequence[Network]) -> Model:
        """Returns one network that gives the mean of the members' logits."""
        asked = self.configure(params)
        config = asked.as_trained(len(train), context)
        members: list[Network] = []
        crops = None
        for number, member in enumerate(config.apart()):
            if member.sees_crops:
                crops = crops or _crops_by(members[0], config)
            repeat = number // len(config.names)
            own = _context_of(member.portfolio, repeat, context, is_watched=asked.tried == asked.names[0])
            # Repeats start afresh, so that they differ.
            start = [] if repeat else earlier
            members.append(
                fine_tune(member, train, own, self.info.version, start, crops if member.sees_crops else None)
            )
        if context.trial and members[-1].branches[0].crops:
            return members[-1]
        return joined(members, _Portfolio)

    def final_model(self, train: Labelled, params: Params, trials: Sequence[FinishedTrial], context: Context) -> Model:
        """Leaves out the entries that the others are clearly better without, and trains on from the rest's trials."""
        by_entry: dict[str, list[FinishedTrial]] = {}
        for trial in sorted(trials, key=lambda trial: (not trial.is_good, -trial.score)):
            by_entry.setdefault(self.configure(trial.params).tried, []).append(trial)
        names = self.configure(params).names
        harmful = _harmful({name: its[0] for name, its in by_entry.items()}, names[0], train)
        kept = [name for name in names if name not in harmful]
        good = [one for name in kept for one in by_entry.get(name, []) if one.is_good or one is by_entry[name][0]]
        return self.train_on(train, {**params, "portfolio": ",".join(kept)}, context, networks_of(good))

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the saved networks. Those of format 1 crop nothing, and had a parameter that is now gone."""
        config = self.configure({name: value for name, value in params.items() if name != "trial_depth"})
        first, *others = config.backbones()
        branches = [Branch(first, config, context)]
        crops = SalientCrops(
            branches[0], state["classifier.weight"][:, : branches[0].loaded.width], config.crop, config.focus
        )
        for number, backbone in enumerate(others, 1):
            is_cropped = "cropped" in state and state["cropped"][number]
            branches.append(Branch(backbone, config, context, crops if is_cropped else None))
        network = _Portfolio(branches, n_classes, context.seed)
        network.classifier.load_state_dict(under("classifier.", state))
        return network.to(context.device)


def _crops_by(first: Network, config: AutoConfig) -> SalientCrops:
    return SalientCrops(first.branches[0], first.classifier.weight, config.crop, config.focus)


def _context_of(name: str, repeat: int, context: Context, *, is_watched: bool) -> Context:
    """Only the first entry's trials are watched, and so pruned: another may merely learn more slowly."""
    stage = f"{name}_{repeat + 1}" if repeat else name
    return replace(
        context,
        seed=derive_seed(context.seed, stage),
        report=lambda _, epoch, values, watched: context.report(stage, epoch, values, watched if is_watched else None),
    )


def _harmful(trials: dict[str, FinishedTrial], first: str, train: Labelled) -> list[str]:
    """Returns the entries without which the mean of the trials' logits has a clearly better held-out Brier score."""
    from scipy.special import softmax  # slow to import, and a saved model does without it

    if first not in trials:
        return []
    held_out = train.take(trials[first].held_out)
    logits = {name: logits_of(trial.held_out_scores(), probabilities=True) for name, trial in trials.items()}

    def combined(left_out: list[str]) -> np.ndarray:
        return softmax(np.mean([one for name, one in logits.items() if name not in left_out], axis=0), axis=1)

    harmful: list[str] = []
    for name in sorted(trials.keys() - {first}, key=lambda name: (trials[name].score, name)):
        if leads(METRICS["brier"], held_out, combined([*harmful, name]), combined(harmful), errors=2):
            harmful.append(name)
    return harmful
