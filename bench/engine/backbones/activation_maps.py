"""Activation maps of a backbone's stages, from the stem to the last (Sultan, Figures 13 and 14)."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.engine.backbones.backbone import LoadedBackbone, positions

STAGES = 5
StageMaps = dict[str, np.ndarray]
"""By the stage's name in timm. Each map is square, and runs from 0 to 1."""


def stage_maps(backbone: LoadedBackbone, pixels: Tensor, direction: Tensor, *, by_its_head: bool) -> StageMaps:
    """Returns, for a few stages, where one image moves the pooled vector along `direction`.

    A map is activation times gradient, summed over the channels where that is positive. The vector is pooled by
    the backbone's own head, or else is the last map's mean.
    """
    model, outputs = backbone.model, {}
    hooks = [
        model.get_submodule(name).register_forward_hook(lambda _, __, made, name=name: outputs.update({name: made}))
        for name in _stage_names(model)
    ]
    try:
        last = model.forward_features(backbone.early[0](pixels).requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()
    if by_its_head:
        pooled = model.forward_head(last, pre_logits=True)
    else:
        pooled = positions(last, backbone.channels_last).mean(1)
    gradients = torch.autograd.grad(pooled[0] @ direction.float(), list(outputs.values()))
    maps = {}
    for (name, output), gradient in zip(outputs.items(), gradients, strict=True):
        values = positions((output.detach() * gradient).relu(), backbone.channels_last)[0].sum(1)
        side = math.isqrt(len(values))
        values = values[-(side**2) :].view(side, side)  # a transformer's class tokens come first
        values = values - values.min()
        maps[name] = (values / values.max().clamp_min(1e-30)).numpy()
    return maps


def _stage_names(model: Any) -> list[str]:
    names = [stage["module"] for stage in getattr(model.feature_info, "info", model.feature_info)]
    if getattr(model, "global_pool", None) == "token":
        names.pop()  # after the last block, only the class token counts
    if len(names) < STAGES and (stem := next(model.named_children())[0]) not in names:
        names.insert(0, stem)
    return [names[round(at)] for at in np.linspace(0, len(names) - 1, min(STAGES, len(names)))]
