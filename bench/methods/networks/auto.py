"""This project's own method: a ConvNeXt whose augmentation and recipe are chosen by short trials."""

from dataclasses import replace

import torch
from pydantic import BaseModel, Field

from bench.data.images import Labelled
from bench.engine.augmentation import Jitter
from bench.engine.training.recipe import Recipe
from bench.hashing import derive_seed
from bench.methods.base import Context, Cost, Model, Params
from bench.methods.networks.fine_tuned import FineTuned
from bench.methods.networks.network import Network
from bench.methods.networks.training import fine_tune

_SHORTENED = ("depth", "epochs", "views")
_STEPS_AN_EPOCH, _LEAST_BATCH = 24, 4


class _Settings(BaseModel):
    rotation: float = Field(ge=0, le=180)
    mirror: bool
    shift: float = Field(ge=0, le=0.5)
    zoom: float = Field(ge=0, le=1)
    gamma: float = Field(ge=0, le=2)
    members: int = Field(ge=1, le=20)
    trial_depth: int = Field(ge=0)
    trial_epochs: int = Field(ge=1)
    trial_views: int = Field(ge=1)


class Auto(FineTuned):
    # Whatever the budget, these find out whether mirroring or turning helps, or destroys the label.
    starts = ({"mirror": True}, {"rotation": 180}, {"rotation": 0})
    cautious = True

    def aug(self, params: Params, context: Context) -> Jitter:
        return Jitter(**_Settings.model_validate(params).model_dump(include=set(Jitter._fields)))

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        params = _as_trained(params, len(train), context)
        recipe, aug = Recipe.model_validate(params), self.aug(params, context)
        members = [
            fine_tune(self.backbones(recipe), train, recipe, _of_member(context, number), self.version, aug)
            for number in range(params["members"])
        ]
        return _averaged(members)

    def check(self, params: Params) -> None:
        super().check(params)
        _Settings.model_validate(params)

    def cost(self, params: Params, images: int, context: Context) -> Cost:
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
    state = {
        "weight": torch.cat([head.weight for head in heads], 1) / len(heads),
        "bias": torch.stack([head.bias for head in heads]).mean(0),
    }
    network.classifier.load_state_dict(state)
    return network.to(heads[0].weight.device)
