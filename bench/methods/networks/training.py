"""Fine-tuning a network. A finished fit is shared through the cache."""

import functools

import torch

from bench.data.images import Labelled
from bench.engine.cache import Cache
from bench.engine.tensorfile import prefixed, under
from bench.engine.training.loop import Epoch, epochs_of, train
from bench.hashing import derive_seed, digest
from bench.methods.base import Context, PrunedError
from bench.methods.networks.network import Branch, Network, NetworkConfig


def with_whole_epochs[C: NetworkConfig](config: C, aug: str) -> C:
    """Returns the configuration with `every_view` off, unless the augmentation is a fixed set to go through."""
    return config.model_copy(update={"every_view": config.every_view and aug in ("ria", "shift")})


def report_epoch(context: Context, stage: str, epoch: Epoch) -> None:
    """Records an epoch's curves, which may prune the trial."""
    context.report(stage, epoch.number, {"loss": epoch.loss, "accuracy": epoch.accuracy}, epoch.watched)


def fine_tune(config: NetworkConfig, data: Labelled, context: Context, version: str) -> Network:
    """Returns the configuration's backbones, trained as one network. `version` is the method's."""
    config, runtime, watch = with_whole_epochs(config, context.aug), config.runtime(context), context.watch
    branches = [Branch(backbone, config, context) for backbone in config.backbones()]
    names = [branch.backbone.name for branch in branches]
    seed = derive_seed(context.seed, names)
    network = Network(branches, data.n_classes, seed).to(runtime.device)
    config.prepare(network)
    on_epoch = functools.partial(report_epoch, context, "_".join(name.partition(".")[0] for name in names))
    key = digest(
        ("fine-tuned", version, config.model_dump(mode="json"), context.aug, seed),
        (data.images.ids, data.images.keys, data.labels.tolist(), data.n_classes, watch and watch.keys),
        (*runtime.signature, torch.get_num_threads()),
    )
    cache = context.cache and Cache(context.cache)
    if cache and context.reuse_fits and (finished := cache.get(key)):
        network.load_state_dict(under("network.", finished))
        context.charge(float(finished["history.seconds"]))
        for epoch in epochs_of(under("history.", finished)):
            on_epoch(epoch)
        return network
    checkpoint, may_resume = context.scratch and context.scratch / f"{key}.checkpoint", True
    try:
        history = train(
            network,
            [branch.to_train_on(data.images, config.epochs, seed) for branch in branches],
            data.labels,
            config,
            runtime,
            seed=seed,
            on_epoch=on_epoch,
            watch=functools.partial(network.scores, watch, 1) if watch else None,
            checkpoint=checkpoint,
            charge=context.charge,
            options=config.step_options(data),
        )
        if cache:
            cache.put(key, prefixed("network.", network.state_dict()) | prefixed("history.", history))
        may_resume = False
    except PrunedError:
        may_resume = False
        raise
    finally:
        if checkpoint and not may_resume:
            checkpoint.unlink(missing_ok=True)
    return network
