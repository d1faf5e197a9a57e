"""Fine-tuning a network. A finished fit is shared through the cache."""

import functools
from collections.abc import Sequence

import torch

from bench.data.images import Labelled
from bench.engine.cache import Cache
from bench.engine.tensorfile import Tensors, prefixed, under
from bench.engine.training.loop import Epoch, epochs_of, train
from bench.hashing import derive_seed, digest
from bench.methods.base import Context, PrunedError
from bench.methods.networks.network import Branch, Crops, Network, NetworkConfig


def report_epoch(context: Context, stage: str, epoch: Epoch) -> None:
    """Records an epoch's curves, which may prune the trial."""
    context.report(stage, epoch.number, {"loss": epoch.loss, "accuracy": epoch.accuracy}, epoch.watched)


def fine_tune(
    config: NetworkConfig,
    data: Labelled,
    context: Context,
    version: str,
    earlier: Sequence[Network] = (),
    crops: Crops | None = None,
) -> Network:
    """Returns the configuration's backbones, trained as one network. `version` is the method's.

    Training starts from the mean of the weights of those `earlier` networks that have the same layers, if any has.
    """
    runtime, watch = config.runtime(context), context.watch
    branches = [Branch(backbone, config, context, crops) for backbone in config.backbones()]
    names = [branch.backbone.name for branch in branches]
    seed = derive_seed(context.seed, names)
    network = Network(branches, data.n_classes, seed).to(runtime.device)
    config.prepare(network)
    on_epoch = functools.partial(report_epoch, context, "_".join(name.partition(".")[0] for name in names))
    earlier = [one for one in earlier if _layout(one) == _layout(network)]
    network.fit_key = key = digest(
        ("fine-tuned", version, config.model_dump(mode="json"), context.aug, seed),
        (data.images.ids, data.images.keys, data.labels.tolist(), data.n_classes, watch and watch.keys),
        ([one.fit_key for one in earlier], crops and (crops.side, crops.centres(data.images).tolist())),
        (*runtime.signature, torch.get_num_threads()),
    )
    cache = context.cache and Cache(context.cache)
    if cache and context.reuse_fits and (finished := cache.get(key)):
        network.load_state_dict(under("network.", finished))
        context.charge(float(finished["history.seconds"]))
        for epoch in epochs_of(under("history.", finished)):
            on_epoch(epoch)
        return network
    if earlier:
        network.load_state_dict(_mean_weights(earlier))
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


def _layout(network: Network) -> list[object]:
    """Returns what is equal for networks whose weights can be averaged."""
    return [
        (branch.backbone.name, branch.backbone.image_size, branch.config.layers, branch.crops is None)
        for branch in network.branches
    ] + [(name, value.shape) for name, value in network.state_dict().items()]


def _mean_weights(networks: Sequence[Network]) -> Tensors:
    """Networks that were fine-tuned briefly from one start lie close enough to average (Wortsman et al. 2022)."""
    states = [network.state_dict() for network in networks]
    return {
        name: torch.stack([state[name] for state in states]).mean(0) if value.is_floating_point() else value
        for name, value in states[0].items()
    }
