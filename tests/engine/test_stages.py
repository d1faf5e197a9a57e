import numpy as np
import pytest
import torch

from bench.engine.backbones.activation_maps import stage_maps
from helpers import backbone_of


@pytest.mark.parametrize("name", ["resnet18", "densenet121", "vgg11", "convnext_atto", "test_vit", "test_efficientnet"])
@pytest.mark.parametrize("by_its_head", [True, False])
def test_any_backbone_has_five_maps(name, by_its_head):
    backbone = backbone_of(name, 64)
    direction = torch.linspace(-1, 1, backbone.width if by_its_head else backbone.model.num_features)
    pixels = torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(0))
    maps = list(stage_maps(backbone, pixels, direction, by_its_head=by_its_head).values())
    assert len(maps) == 5 and all(one.shape[0] == one.shape[1] > 1 and one.max() == 1 for one in maps)
    assert [len(one) for one in maps] == sorted((len(one) for one in maps), reverse=True)


def test_maps_lie_over_what_moved_the_embedding():
    backbone, blank = backbone_of("resnet18.tv_in1k", 224, "pretrained"), torch.full((1, 1, 224, 224), 0.5)
    marked = blank.clone()
    marked[..., 20:70, 150:200] = torch.arange(50) // 5 % 2
    with torch.no_grad():
        one, other = backbone.pool(backbone.late(backbone.early(torch.cat([marked, blank]))))
    for values in stage_maps(backbone, marked, one - other, by_its_head=True).values():
        down, across = (np.array(np.unravel_index(values.argmax(), values.shape)) + 0.5) / len(values)
        assert down < 0.4 and across > 0.6
