"""A timm model without its classifier, with every one of its tensors taken from the weights that were asked for."""

import contextlib
import re
from collections import Counter, UserDict
from collections.abc import Callable
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bench.engine.backbones.weight_files import load_weights
from bench.engine.backbones.weights import BY_CONTENT, NONE, Weights
from bench.engine.tensorfile import Tensors, under
from bench.errors import BenchError, is_out_of_memory
from bench.workspace import CacheFolders

_Build = Callable[[Tensors | None], Any]
"""Makes the model, from a state dict or with random weights."""
_MOST_PREFIXES = 8
_RANDOM_FILLS = {nn.init.kaiming_uniform_, nn.init.normal_, nn.init.uniform_, Tensor.normal_, Tensor.uniform_}


class _Uncopied(UserDict[str, Tensor]):
    """A state dict whose tensors are not copied with timm's configuration, which it is passed in."""

    def __deepcopy__(self, memo: Any) -> Tensors:
        return dict(self)


class _NoRandomWeights(TorchFunctionMode):
    """Within it, new layers start at zero. Drawing weights only to replace them is most of the time of a build."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _RANDOM_FILLS:
            return func(*args, **kwargs)
        with torch.no_grad():
            return (args[0] if args else kwargs["tensor"]).zero_()


def create_model(weights: Weights, image_size: int, options: dict[str, Any], cache: CacheFolders | None) -> Any:
    """Returns the timm model with these weights. `options` are timm's."""
    name, options = weights.architecture, options | {"num_classes": 0}
    config = timm.models.get_pretrained_cfg(name)
    if config and config.fixed_input_size:
        options["img_size"] = image_size
    if name.startswith("vgg"):
        options["drop_rate"] = 0.5  # as published; timm leaves it out

    def build(state: Tensors | None) -> Any:
        loading = {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": _Uncopied(state)}} if state else {}
        with torch.random.fork_rng(devices=[]), _NoRandomWeights() if state else contextlib.nullcontext():
            torch.default_generator.manual_seed(0)  # so that `none` is one set of weights, and can be cached
            model = timm.create_model(name, **options, **loading)
        model.pretrained_cfg.pop("state_dict", None)  # or the model would hold its weights twice
        return model

    try:
        state = None if weights.identity == NONE else load_weights(weights, cache)
        if state is not None and weights.identity.startswith(BY_CONTENT):
            state = _backbone_within(state, build)
        return build(state)
    except (RuntimeError, TypeError, KeyError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        reason = " ".join(str(error).split())[:300]
        raise BenchError(
            f"Cannot build {name} with the weights {weights.identity}; check that they are its own: {reason}"
        ) from error


def _backbone_within(state: Tensors, build: _Build) -> Tensors:
    """The part of a user's file that is this backbone: the whole file, or all that follows one prefix."""
    if not (fault := _fault_of(state, build)):
        return state
    faults = {prefix: _fault_of(under(prefix, state), build) for prefix in _common_prefixes(state)}
    fitting = sorted(prefix for prefix, its_fault in faults.items() if not its_fault)
    if len(fitting) > 1:
        raise ValueError(f"the file holds the network twice, as {fitting[0]}* and {fitting[1]}*; save one of them")
    if not fitting:
        whole = [prefix for prefix in faults if all(name.startswith(prefix) for name in state)]
        raise ValueError(faults[max(whole, key=len)] if whole else fault)
    return under(fitting[0], state)


def _common_prefixes(state: Tensors) -> list[str]:
    """The dotted beginnings that most names share, such as `model.` and `model.backbone.`."""
    counts = Counter(name[: dot.end()] for name in sorted(state) for dot in re.finditer(r"\.", name))
    return [prefix for prefix, count in counts.most_common(_MOST_PREFIXES) if count > 1]


def _fault_of(state: Tensors, build: _Build) -> str | None:
    """Why this state dict is not the backbone's, if it is not.

    timm renames the tensors of other libraries' files, and passes over any that it cannot place. So the model is
    built from a copy that holds only NaN: a tensor without NaN was not loaded.
    """
    marked = {name: value * torch.nan if value.is_floating_point() else value for name, value in state.items()}
    try:
        model = build(marked)
    except Exception as error:  # each family's renaming fails in its own way
        if is_out_of_memory(error):
            raise
        return str(error) or type(error).__name__
    own = {name: value for name, value in model.state_dict().items() if value.is_floating_point() and value.numel()}
    if missing := [name for name, value in own.items() if not value.isnan().any()]:
        return f"the file lacks {len(missing)} of its {len(own)} tensors, such as {missing[0]}"
    if own.keys() <= state.keys():
        kinds = set(map(_without_numbers, own))
        if surplus := [name for name in state if name not in own and _without_numbers(name) in kinds]:
            return f"the file is of a deeper network, with layers such as {min(surplus)}"
    return None


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "", name)
