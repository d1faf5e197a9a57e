"""The time and memory of a network's fit, from a few of its steps on this machine."""

import math
import time
from typing import NamedTuple

import torch

from bench.engine.augmentation import count_views
from bench.engine.backbones.inference import for_inference
from bench.engine.backbones.workload import inference_seconds, sample_batch, sizes_of, stand_in
from bench.engine.speed import remembered, seconds_of
from bench.engine.training.cuda_graph import STEPS_BEFORE_CAPTURE, stepper_for
from bench.engine.training.recipe import StepOptions
from bench.hashing import digest
from bench.memory import usable_memory
from bench.methods.base import Context, Cost
from bench.methods.networks.network import Branch, Network, NetworkConfig

_SHAPE = {"weights", "image_size", "layers", "depth", "max_pool", "freeze_depthwise", "optimizer"}
"""The parameters on which the time for one image depends."""
_LARGEST_TIMED_BATCH = 16
_COPIES_A_FIT = 8
"""A fit copies its layers about this often: to train them, to predict, and into and out of the cache."""


class _Speed(NamedTuple):
    """Seconds for one view of one image, except `setting_up`, which is for a whole fit."""

    caching: float
    predicting: float
    training: float
    setting_up: float


def cost_of(config: NetworkConfig, images: int, context: Context, version: str) -> Cost:
    """Returns the cost of a fit to this many images. `version` is the method's."""
    members = [one.model_copy(update={"weights": tuple(map(stand_in, one.weights))}) for one in config.apart()]
    memory, card_memory = map(max, zip(*(_memory(one, context, version) for one in members), strict=True))
    if memory > usable_memory():  # the plan will be refused, and must not be tried
        return Cost(memory=memory)
    aug = config.augmentation(context)
    views = count_views(aug, config.views)
    drawn = images * config.epochs * (views if config.every_view else 1)
    drawn = min(drawn, config.max_steps * config.batch_size or drawn)
    seconds = predicting = shared = cached = 0.0
    for member in members:
        speed = _speed(member, context, version)
        passes = images * member.passes_after_training(context)
        seconds += speed.setting_up + drawn * speed.training + passes * speed.predicting
        predicting += min(views, config.test_views) * speed.predicting
        if member.sees_crops:  # each fit chooses its own
            cached += images * views * speed.caching
        else:
            shared += images * views * speed.caching
    key = digest([one.architecture for one in config.weights], config.image_size, config.layers, aug)
    return Cost(seconds, shared, memory, card_memory, predicting, cached, key)


def _memory(config: NetworkConfig, context: Context, version: str) -> tuple[float, float]:
    """Returns the bytes of the machine's own, and the least that it holds on a GPU."""
    runtime = config.runtime(context)

    def measure() -> list[float]:
        parts = []
        for backbone in config.backbones():
            early, late, pool = sizes_of(backbone, runtime)
            if not backbone.load(runtime).is_cut:  # each part then holds the whole model
                parts.append(late)
            else:
                parts += [early, late, pool] if config.layers == "all" else [late, pool]
        return [sum(part.parameters for part in parts), sum(part.activations for part in parts)]

    parameters, activations = remembered(runtime, ("sizes", _shape(config, version)), measure)
    activations *= runtime.dtype.itemsize * config.batch_size
    if runtime.device.type == "cpu":
        return 24 * parameters + 2 * activations, 0
    # A plan is refused by the card's figure, so that one is a floor: frozen layers keep no activations.
    kept = 1 / 2 if config.layers == "all" else 1 / 8
    return 24 * parameters, 4 * parameters + kept * activations


def _speed(config: NetworkConfig, context: Context, version: str) -> _Speed:
    # Sizes are rounded to powers of two, so that few are ever measured.
    batch_size = min(2 ** round(math.log2(config.batch_size)), _LARGEST_TIMED_BATCH)
    subject = "speed", _shape(config, version), batch_size
    return _Speed(*remembered(config.runtime(context), subject, lambda: _measure(config, batch_size, context)))


def _shape(config: NetworkConfig, version: str) -> object:
    return [backbone.name for backbone in config.backbones()], version, config.model_dump(mode="json", include=_SHAPE)


def _measure(config: NetworkConfig, batch_size: int, context: Context) -> _Speed:
    runtime = config.runtime(context)
    device = runtime.device
    branches = [Branch(backbone, config, context) for backbone in config.backbones()]
    network = Network(branches, 2, 0).to(device)
    config.prepare(network)
    pixels = sample_batch(max(batch_size, runtime.inference_batch), config.image_size, runtime)
    to_predict, to_train = slice(runtime.inference_batch), slice(batch_size)
    caching, predicting, inputs = 0.0, 0.0, []
    for branch in branches:
        batch = pixels
        if branch.cached:
            caching += inference_seconds([branch.loaded.early], pixels[to_predict], runtime)
            with torch.no_grad(), runtime.autocast():
                batch = for_inference(branch.loaded.early, device, runtime.dtype)(pixels).to(runtime.dtype)
        predicting += inference_seconds([branch.frozen, branch.layers], batch[to_predict], runtime)
        inputs.append(batch[to_train])
    setting_up = _COPIES_A_FIT * seconds_of(lambda: for_inference(network.layers, device, runtime.dtype), device, 0)

    labels = torch.zeros(len(inputs[0]), dtype=torch.long, device=device)
    recipe = config.model_copy(update={"batch_size": len(labels)})
    stepper = stepper_for(network, recipe, runtime, StepOptions(clip=config.clip))
    stepper(inputs, labels, 0.0)
    if device.type == "cuda":  # every fit records its own graph
        started = time.perf_counter()
        for _ in range(STEPS_BEFORE_CAPTURE):
            stepper(inputs, labels, 0.0)
        setting_up += time.perf_counter() - started
    training = seconds_of(lambda: stepper(inputs, labels, 0.0), device, warm_ups=0) / len(labels)
    stepper.close()
    return _Speed(caching, predicting, training, setting_up)
