"""What a model that rests on timm backbones can do besides."""

from abc import abstractmethod

import numpy as np
from torch import Tensor

from bench.engine.backbones.activation_maps import StageMaps
from bench.engine.tensorfile import Tensors
from bench.methods.base import Model


class BackboneModel(Model):
    @abstractmethod
    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        """Each backbone's timm name and state dict. Saved beside its state, they come back as its `weights`."""

    @abstractmethod
    def stage_maps(self, pixels: Tensor, direction: np.ndarray) -> list[StageMaps]:
        """For each backbone of a restored model, what in one image moves its embedding in this direction."""


def backbones_of(model: Model) -> list[tuple[str, Tensors]]:
    return model.backbone_weights() if isinstance(model, BackboneModel) else []
