"""A user's bare torch module, trained, tuned and saved as a timm model is."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bench.data.images import Images, Labelled
from bench.engine.backbones.backbone import LoadedBackbone, Normalise
from bench.engine.backbones.weights import PRETRAINED
from bench.engine.runtime import Runtime
from bench.errors import BenchError, is_out_of_memory
from bench.methods.base import Context, Model, Params, State
from bench.methods.networks.fine_tuned import NetworkMethod
from bench.methods.networks.network import Branch, Network, NetworkConfig
from bench.methods.networks.training import fine_tune
from bench.methods.registry import MethodInfo

Builder = Callable[..., nn.Module]
"""A module's class, or a function that returns a module. It takes `num_classes`."""


class _ViewsAsReshapes(TorchFunctionMode):
    """Lets `x.view(len(x), -1)` work on the channels-last maps that networks are trained in, by copying."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.view and len(args) > 1 and not isinstance(args[1], torch.dtype):
            function = Tensor.reshape
        return function(*args, **(kwargs or {}))


class _Logits(nn.Module):
    """A user's module, fed as many channels as it takes, and giving logits even if it ends in a softmax."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module, self.ends_in_softmax = module, False
        taken = (layer.in_channels for layer in module.modules() if isinstance(layer, nn.Conv2d))
        self.takes_grey = next(taken, 3) == 1

    def forward(self, pixels: Tensor) -> Tensor:
        with _ViewsAsReshapes():
            outputs = self.module(pixels.mean(dim=1, keepdim=True) if self.takes_grey else pixels)
        return (outputs.float() + 1e-12).log() if self.ends_in_softmax else outputs


@dataclass(frozen=True)
class _WholeModule:
    """Stands in for a backbone. Its features are the logits."""

    name: str
    build: Builder
    n_classes: int
    image_size: int
    seed: int

    def load(self, runtime: Runtime) -> LoadedBackbone:
        """Returns a new module, once one pass has shown that it gives a score for each class."""
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                torch.default_generator.manual_seed(self.seed)
                by_name = "num_classes" in inspect.signature(self.build).parameters
                module = _Logits(self.build(num_classes=self.n_classes) if by_name else self.build(self.n_classes))
                outputs = module.cpu().eval()(torch.rand(2, 3, self.image_size, self.image_size))
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise BenchError(
                f"{self.name} must take num_classes, and then images shaped (batch, 3, {self.image_size}, "
                f"{self.image_size}), which --set image_size changes. It raised {type(error).__name__}: {error}"
            ) from error
        if not isinstance(outputs, Tensor) or outputs.shape != (2, self.n_classes):
            given = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise BenchError(f"{self.name} must return a logit for each class, as (2, {self.n_classes}), not {given}.")
        module.ends_in_softmax = bool(outputs.min() >= 0 and (outputs.sum(dim=1) - 1).abs().max() < 1e-5)
        early = nn.Sequential(Normalise(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
        return LoadedBackbone(module, early, module, nn.Identity(), self.n_classes, is_cut=False, channels_last=False)


class _ModuleConfig(NetworkConfig, frozen=True):
    module: Any = Field(exclude=True)

    def backbones(self) -> list[Any]:
        return [self.module]

    def prepare(self, network: Network) -> None:
        network.classifier = nn.Identity()  # type: ignore[assignment]


class _Fitted(Model):
    """The trained module. Unlike a timm backbone, it is saved whole, and its logits are its embedding."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def scores(self, images: Images) -> np.ndarray:
        return self.network.scores(images)

    def embed(self, images: Images) -> np.ndarray:
        return self.network.embed(images)

    def scores_and_embeddings(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        return self.network.scores_and_embeddings(images)

    def state(self) -> State:
        return dict(self.network.state_dict())


class BareModule(NetworkMethod[_ModuleConfig]):
    """Trains whatever module `build` returns."""

    def __init__(self, info: MethodInfo, build: Builder) -> None:
        super().__init__(info)
        self._build = build

    def configure(self, params: Params, n_classes: int = 2, seed: int = 0) -> _ModuleConfig:
        """Returns the parameters as a network's configuration, with the module in place of a backbone."""
        if params["weights"] != PRETRAINED:
            raise ValueError("a module of your own loads its own weights")
        name = self.info.target.rpartition(":")[2]
        module = _WholeModule(name, self._build, n_classes, params["image_size"], seed)
        return _ModuleConfig.model_validate({**params, "weights": (), "module": module})

    def train_on(self, train: Labelled, params: Params, context: Context, earlier: Sequence[Network]) -> Model:
        """Returns the module, trained."""
        config = self.configure(params, train.n_classes, context.seed).as_trained(len(train), context)
        return _Fitted(fine_tune(config, train, context, self.info.version, earlier))

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the module with its saved weights."""
        config = self.configure(params, n_classes)
        network = Network([Branch(config.module, config, context)], n_classes, context.seed)
        config.prepare(network)
        network.load_state_dict(state)
        return _Fitted(network.to(context.device))
