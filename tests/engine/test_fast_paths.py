"""Each fast path against the plain one."""

import copy

import numpy as np
import pytest
import timm
import torch
from torch import nn

from bench.engine.backbones.inference import for_inference
from bench.engine.runtime import Runtime
from bench.engine.training.loop import draw_epoch, train
from bench.engine.views import StoredViews
from helpers import backbone_of, recipe_of

CPU = Runtime.of("cpu", "fp32")


def paper_recipe(**changes):
    return recipe_of("fine_tuned", "paper", **changes)


def unsettled(model):
    """With batch norm that does something, so that a mistake in it shows."""
    torch.manual_seed(0)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.2, 0.8), nn.init.uniform_(layer.running_var, 0.5, 1.5)
            nn.init.normal_(layer.bias, 0, 0.1), nn.init.normal_(layer.running_mean, 0, 0.1)
    return model


def plain_and_ours(name, size):
    plain = unsettled(timm.create_model(name))
    torch.save(plain.state_dict(), "weights.pth")
    backbone = backbone_of(name, size, "weights.pth")
    plain.reset_classifier(0)
    mean, deviation = (torch.tensor(plain.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    ours = copy.deepcopy(nn.Sequential(backbone.early, backbone.late, backbone.pool))
    return plain, lambda pixels: (pixels - mean) / deviation, ours


def smoothed(model):
    """One ReLU that rounding flips moves a small ResNet's step by percents, which would hide a real mistake."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(parent) is timm.models.resnet.BasicBlock and type(layer) is nn.ReLU:
                setattr(parent, name, nn.SiLU())
    return model


def distance(one, other):
    return float((one.float() - other.float()).norm() / other.float().norm())


@pytest.mark.parametrize(
    "name", ["resnet18", "resnet50", "densenet121", "vgg11", "convnext_atto", "mobilenetv3_small_050"]
)
def test_a_cut_and_folded_backbone_gives_timms_features(name, narrow_vggs):
    plain, normalise, ours = plain_and_ours(name, 64)
    pixels = torch.rand(2, 3, 64, 64)
    with torch.no_grad():
        assert distance(for_inference(ours, CPU.device, CPU.dtype)(pixels), plain.eval()(normalise(pixels))) < 1e-4


@pytest.mark.parametrize("name", ["resnet18", "densenet121"])
def test_float32_steps_are_those_of_a_plain_script(name):
    plain, normalise, ours = plain_and_ours(name, 64)
    pixels, labels, head = torch.rand(30, 3, 64, 64), np.arange(30) % 4, nn.Linear(plain.num_features, 4)
    plain, ours = nn.Sequential(smoothed(plain), head).train(), nn.Sequential(smoothed(ours), copy.deepcopy(head))
    train(ours, [StoredViews(pixels[:, None])], labels, paper_recipe(epochs=1), CPU, seed=0, on_epoch=print)

    def plainly_trained(dtype):
        model = copy.deepcopy(plain).to(dtype)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, weight_decay=0.0001)
        for batch in draw_epoch((30, 1), 0, every_view=True, seed=0)[0].reshape(3, 10):
            optimizer.zero_grad()
            nn.functional.cross_entropy(
                model(normalise(pixels[batch].to(dtype))), torch.tensor(labels[batch])
            ).backward()
            optimizer.step()
        return model

    def moved(model):
        return torch.cat(
            [(p - q).detach().flatten() for p, q in zip(model.parameters(), plain.parameters(), strict=True)]
        )

    # Rounding flips a few ReLUs, so the yardstick is how far the plain script is from itself in float64.
    exact = moved(plainly_trained(torch.float64))
    assert distance(moved(ours), exact) < max(1e-3, 3 * distance(moved(plainly_trained(torch.float32)), exact))


@pytest.mark.parametrize(("depth", "blocks"), [(1, 3), (7, 9), (99, 12)])
def test_a_deeper_cut_of_a_convnext_is_the_same_network(depth, blocks):
    backbone, pixels = backbone_of("convnext_atto", 64, depth=depth, max_pool=True), torch.rand(2, 3, 64, 64)
    assert sum(hasattr(layer, "conv_dw") for layer in backbone.late) == blocks
    expected = backbone.model.head.norm(backbone.model.forward_features(backbone.early[0](pixels)).amax((2, 3), True))
    torch.testing.assert_close(backbone.pool(backbone.late(backbone.early(pixels))), expected.flatten(1))
