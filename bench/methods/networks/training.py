"""Fine-tuning a network. A finished fit is shared through the cache."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from bench.data.images import Labelled
from bench.engine.augmentation import Aug, count_views
from bench.engine.cache import Cache
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import prefixed, under
from bench.engine.training.loop import Epoch, epochs_of, train
from bench.engine.training.recipe import Recipe
from bench.hashing import derive_seed, digest
from bench.methods.base import Context, PrunedError
from bench.methods.networks.network import Branch, Network


def whole_epochs(recipe: Recipe, aug: str) -> Recipe:
    """Only an augmentation that is a fixed set makes an epoch longer."""
    return recipe.model_copy(update={"every_view": recipe.every_view and aug in ("ria", "shift")})


def views_an_epoch(recipe: Recipe, aug: str) -> int:
    return count_views(aug, recipe.views) if whole_epochs(recipe, aug).every_view else 1


def report_epoch(context: Context, stage: str, epoch: Epoch) -> None:
    context.report(stage, epoch.number, {"loss": epoch.loss, "accuracy": epoch.accuracy}, epoch.watched)


def fine_tune(
    backbones: Sequence[tuple[str, str]],
    data: Labelled,
    recipe: Recipe,
    context: Context,
    version: str,
    aug: Aug | None = None,
) -> Network:
    """`backbones` are names with their weights, and `version` is the method's. `aug` stands in for the context's."""
    aug = aug or context.aug
    runtime, recipe = Runtime.of(context.device, recipe.precision), whole_epochs(recipe, context.aug)
    names = [name for name, _ in backbones]
    seed = derive_seed(context.seed, names)
    branches = [Branch(name, weights, recipe, aug, runtime) for name, weights in backbones]
    network = Network(branches, data.n_classes, seed).to(runtime.device)
    on_epoch = functools.partial(report_epoch, context, "_".join(name.partition(".")[0] for name in names))
    watch = context.watch
    key = digest(
        ("fine-tuned", version, backbones, recipe.model_dump(exclude={"weights", "test_views"}), aug, seed),
        (data.images.ids, data.images.keys, data.labels.tolist(), data.n_classes, watch and watch.keys),
        (*runtime.signature, runtime.trains_by_products, torch.get_num_threads()),
    )
    cache = Cache()
    if context.reuse_fits and (finished := cache.get(key)):
        network.load_state_dict(under("network.", finished))
        context.charge(float(finished["history.seconds"]))
        for epoch in epochs_of(under("history.", finished)):
            on_epoch(epoch)
        return network
    checkpoint = context.scratch and context.scratch / f"{key}.checkpoint"
    inputs = [branch.to_train_on(data.images, recipe.epochs, seed) for branch in branches]
    with _discarded_after(checkpoint):
        history = train(
            network,
            inputs,
            data.labels,
            recipe,
            runtime,
            seed=seed,
            on_epoch=on_epoch,
            watch=functools.partial(network.scores, watch, 1) if watch else None,
            checkpoint=checkpoint,
            charge=context.charge,
            class_weights=_class_weights(data, recipe.balance).to(runtime.device) if recipe.balance else None,
        )
        cache.put(key, prefixed("network.", network.state_dict()) | prefixed("history.", history))
    return network


@contextlib.contextmanager
def _discarded_after(checkpoint: Path | None) -> Iterator[None]:
    """Once its fit is finished or pruned. Whatever else stops a fit, it may be resumed."""
    try:
        yield
    except PrunedError:
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        raise
    if checkpoint:
        checkpoint.unlink(missing_ok=True)


def _class_weights(data: Labelled, balance: float) -> Tensor:
    return torch.from_numpy(data.labels).bincount(minlength=data.n_classes).clamp_min(1).float() ** -balance
