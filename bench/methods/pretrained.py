"""What networks and hybrids have in common: they rest on pretrained backbones, and take a typed configuration."""

from abc import abstractmethod

from pydantic import BaseModel, Field

from bench.engine.backbones.weights import Weights, parse_weights
from bench.engine.runtime import Precision, Runtime
from bench.engine.tensorfile import Tensors
from bench.methods.base import Context, Method, Model, Params
from bench.methods.registry import MethodInfo


class Config(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A method's parameters, which docs/tuning.md describes. Each method extends it, and refuses all others."""

    weights: tuple[Weights, ...]
    image_size: int = Field(ge=32, le=2048)
    precision: Precision
    views: int = Field(ge=1, le=1000)

    def runtime(self, context: Context) -> Runtime:
        """Returns the runtime in which its backbones run."""
        return Runtime.of(context.device, self.precision, context.cache, context.fast_paths)


class PretrainedMethod[C: Config](Method):
    """A method that rests on timm backbones."""

    embeds = True
    config_class: type[C]

    def __init__(self, info: MethodInfo) -> None:
        self.info = info

    def configure(self, params: Params) -> C:
        """Returns the parameters as this method's configuration. A saved model gives its weights as values."""
        weights = params["weights"]
        if isinstance(weights, str):
            weights = parse_weights(self.info.backbones, weights)
        return self.config_class.model_validate({**params, "weights": weights})

    def weights_needed(self, params: Params) -> set[Weights]:
        """Returns the weights that a fit loads."""
        return set(self.configure(params).weights)

    def check(self, params: Params) -> None:
        """Raises ValueError for a parameter that is missing, out of range, or not this method's."""
        self.configure(params)


class BackboneModel(Model):
    """A fitted model that rests on timm backbones, and so can save them."""

    @abstractmethod
    def backbone_weights(self) -> list[tuple[str, Tensors]]:
        """Returns each backbone's timm name and state dict. Once saved, they come back as the method's `weights`."""


def backbones_of(model: Model) -> list[tuple[str, Tensors]]:
    """Returns any model's `backbone_weights`, which are none if it has no backbones."""
    return model.backbone_weights() if isinstance(model, BackboneModel) else []
