"""Every method, declared without importing any."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.methods.own.code import OwnCode

ENTRY_POINT_GROUP = "implant_bench.methods"
SULTAN, SIVARI, OURS = "Sultan 2021", "Sivari 2022", "this project"
NETWORK_AUGS = ("ria", "none", "random", "shift", "affine")
HYBRID_AUGS = ("none", "shift", "random", "ria")
HEADS = ("lr", "lsvm", "mlp", "ab", "rf", "knn", "lda", "dt", "gnb", "bnb", "xgb")
BACKBONES = {
    "vgg16": "vgg16.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "resnet18": "resnet18.tv_in1k",
    "resnet50": "resnet50.tv_in1k",
    "nasnet": "nasnetalarge.tf_in1k",
    "densenet201": "densenet201.tv_in1k",
}
PORTFOLIO = {
    "tiny": "convnext_tiny.in12k_ft_in1k",
    "base": "convnext_base.fb_in22k_ft_in1k",
    "dino": "vit_small_patch14_dinov2.lvd142m",
}
"""The backbones that `auto` draws on."""


@dataclass(frozen=True)
class MethodInfo:
    """All that is known of a method before its code is imported."""

    name: str
    source: str
    summary: str
    target: str
    """`module:Class`."""
    space: str | None = None
    """A file of `search_spaces/`; without one, the class gives its own."""
    augs: tuple[str, ...] = ("none",)
    """The first is the default."""
    backbones: tuple[str, ...] = ()
    head: str | None = None
    defaults: dict[str, bool] = field(default_factory=dict)
    """Values that differ from those of its space."""
    version: str = "1"
    """Part of a run's id. Raise it when a change can alter the method's results."""
    code: "OwnCode | None" = None
    """The source of a user's method, which also lets it run where its files are not."""

    @property
    def is_network(self) -> bool:
        """Whether it is trained by this package's own loop."""
        return bool(self.space) and not self.head


def fine_tuned(name: str, backbone: str, source: str) -> MethodInfo:
    """Returns the declaration of one fine-tuned timm backbone."""
    space = "vgg" if backbone.startswith("vgg") else "fine_tuned"
    target = "bench.methods.networks.fine_tuned:FineTuned"
    return MethodInfo(name, source, "a fine-tuned network", target, space, NETWORK_AUGS, (backbone,))


def hybrid(name: str, backbone: str, head: str, source: str) -> MethodInfo:
    """Returns the declaration of a head on a frozen timm backbone."""
    # Sivari feeds DenseNet-201 plain pixels; any other backbone gets what it was trained on.
    defaults = {} if backbone == BACKBONES["densenet201"] else {"normalise": True}
    summary, target = f"frozen features, {head} head", "bench.methods.hybrids.hybrid:Hybrid"
    return MethodInfo(name, source, summary, target, head, HYBRID_AUGS, (backbone,), head, defaults)


def _dre_net(name: str, summary: str, target: str) -> MethodInfo:
    pair = BACKBONES["resnet50"], BACKBONES["densenet201"]
    return MethodInfo(name, SULTAN, summary, f"bench.methods.networks.{target}", name, NETWORK_AUGS, pair)


def _declare() -> Iterator[MethodInfo]:
    yield MethodInfo(
        "majority", OURS, "a baseline that always predicts the commonest class", "bench.methods.majority:Majority"
    )
    summary, target = "a portfolio of networks, chosen and tuned inside each fold", "bench.methods.networks.auto:Auto"
    yield MethodInfo("auto", OURS, summary, target, "auto", ("tuned",), (PORTFOLIO["tiny"],), version="2")
    for name, backbone in BACKBONES.items():
        yield fine_tuned(name, backbone, SULTAN)
    yield _dre_net("dre_net", "two fine-tuned networks, then a linear layer", "dre_net:Sequential")
    yield _dre_net("dre_net_e2e", "two networks side by side, trained as one", "fine_tuned:FineTuned")
    yield _dre_net("dre_net_pca_knn", "two fine-tuned networks, PCA and k-NN", "dre_net:PcaKnn")
    softmax = fine_tuned("densenet201_softmax", BACKBONES["densenet201"], SIVARI)
    yield replace(softmax, space="softmax", augs=("affine", *NETWORK_AUGS[:-1]))
    for head in HEADS:
        yield hybrid(f"densenet201_{head}", BACKBONES["densenet201"], head, OURS if head == "xgb" else SIVARI)


BUILT_IN = {info.name: info for info in _declare()}


def registered() -> dict[str, MethodInfo]:
    """Returns the built-in methods by name, then those of other installed packages, which cannot replace them."""
    found = dict(BUILT_IN)
    for point in entry_points(group=ENTRY_POINT_GROUP):
        package = point.dist.name if point.dist else "plug-in"
        found.setdefault(point.name, MethodInfo(point.name, package, "plug-in", f"{point.module}:{point.attr}"))
    return found


def list_methods() -> list[MethodInfo]:
    """Returns the registered methods."""
    return list(registered().values())
