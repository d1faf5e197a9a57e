"""Pretrained weights. Planning copies them into the cache, so a fold needs no network and no user's path."""

import logging
from collections.abc import Mapping
from typing import Any

import safetensors.torch
from torch import Tensor

from bench.console import say
from bench.engine.backbones.weights import NONE, SAVED, Weights
from bench.engine.tensorfile import Tensors, load_tensors, prefixed, save_tensors
from bench.errors import BenchError, is_out_of_memory
from bench.workspace import CacheFolders


def fetch(weights: Weights, cache: CacheFolders) -> None:
    """Makes sure that the cache holds these weights, undamaged."""
    if weights.identity != NONE and load_tensors(cache.path(weights.cache_entry)) is None:
        state = _download(weights.architecture) if weights.identity == weights.architecture else _read(weights)
        save_tensors(cache.path(weights.cache_entry, to_write=True), state, durable=True)


def load_weights(weights: Weights, cache: CacheFolders | None) -> Tensors:
    """Returns the state dict, from a saved model's folder or from the cache."""
    if weights.file and weights.identity.startswith(SAVED):
        return safetensors.torch.load_file(weights.file)
    if cache is None or (state := load_tensors(cache.path(weights.cache_entry))) is None:
        raise BenchError(f"The cache has lost the weights {weights.identity}. Run the same command again.")
    return state


def _download(backbone: str) -> Tensors:
    import timm

    say(f"Fetching the weights {backbone}")
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it logs each retry
    try:
        return timm.create_model(backbone, pretrained=True).state_dict()
    except Exception as error:  # the hub's client, its HTTP library and timm each have their own
        raise BenchError(
            f"Cannot download the weights {backbone} ({type(error).__name__}). Run `bench fetch` where "
            "huggingface.co can be reached and share that BENCH_CACHE, or give --set weights=FILE, "
            "or --set weights=none to train from random weights."
        ) from error


def _read(weights: Weights) -> Tensors:
    from timm.models import load_state_dict

    if weights.file is None:
        raise BenchError(
            f"The cache lacks the weights {weights.identity}. Give --set weights= the file of that SHA-256."
        )
    refusal = f"{weights.file} holds no weights. Give a .safetensors or .pth state dict."
    try:
        state = _tensors_in(load_state_dict(str(weights.file), weights_only=True))
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise BenchError(refusal) from error
    if not state:
        raise BenchError(refusal)
    if broken := [name for name, value in state.items() if value.is_floating_point() and value.isnan().any()]:
        raise BenchError(f"{weights.file} holds NaN, in {broken[0]}. Give the weights of a fit that did not diverge.")
    return state


def _tensors_in(checkpoint: Mapping[Any, Any]) -> Tensors:
    """A training script's checkpoint nests the state dict beside its epoch and optimiser. The keys become prefixes."""
    tensors = {}
    for name, value in checkpoint.items():
        if isinstance(value, Tensor):
            tensors[str(name)] = value
        elif isinstance(value, Mapping) and "param_groups" not in value:
            tensors |= prefixed(f"{name}.", _tensors_in(value))
    return tensors
