import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from bench.engine.fastpaths import winograd


def with_gradients(outputs, *inputs):
    direction = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(1))
    return [outputs, *torch.autograd.grad(outputs, inputs, direction.to(outputs.dtype))]


def assert_equal_but_for_rounding(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        assert (one - other).norm() <= 2e-5 * other.norm()


@given(st.tuples(*[st.integers(2, 4)] * 3, *[st.integers(1, 18)] * 2), st.booleans())
def test_winograd_gives_a_convolution_and_its_gradients_at_any_size(sizes, channels_last):
    images, channels, filters, height, width = sizes
    torch.manual_seed(0)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    inputs = [
        torch.randn(shape).contiguous(memory_format=layout).requires_grad_()
        for shape in ((images, channels, height, width), (filters, channels, 3, 3))
    ]
    exact = F.conv2d(*(tensor.double() for tensor in inputs), padding=1)
    assert_equal_but_for_rounding(with_gradients(winograd.convolve(*inputs), *inputs), with_gradients(exact, *inputs))


@pytest.mark.parametrize(
    ("options", "rerouted"),
    [
        ({"kernel_size": 3, "padding": 1}, True),
        ({"kernel_size": 3, "padding": 1, "bias": False}, True),
        ({"kernel_size": 1}, False),
        ({"kernel_size": 1, "padding": 1}, False),
        ({"kernel_size": 1, "stride": 2}, False),
        ({"kernel_size": 3}, False),
        ({"kernel_size": 3, "padding": "same"}, False),
        ({"kernel_size": 3, "padding": 1, "padding_mode": "reflect"}, False),
        ({"kernel_size": 3, "padding": 1, "stride": 2}, False),
        ({"kernel_size": 3, "padding": 1, "dilation": 2}, False),
        ({"kernel_size": 3, "padding": 1, "groups": 2}, False),
        ({"kernel_size": (1, 3), "padding": 1}, False),
    ],
)
def test_only_plain_layers_are_rerouted_and_none_changes_its_answer(options, rerouted):
    torch.manual_seed(0)
    layer, maps = nn.Conv2d(256, 128, **options), torch.randn(7, 256, 9, 7, requires_grad=True)
    with FlopCounterMode(display=False) as counter, winograd.Winograd():
        outputs = layer(maps)
    assert (torch.ops.aten.convolution not in counter.get_flop_counts()["Global"]) == rerouted
    inputs = [maps, *layer.parameters()]
    assert_equal_but_for_rounding(with_gradients(outputs, *inputs), with_gradients(layer(maps), *inputs))
