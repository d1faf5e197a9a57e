import copy

import pytest
import torch
from torch import nn

from bench.engine.fastpaths.fully_connected import FullyConnected


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 2e-2)])
@pytest.mark.parametrize(("kernel", "side"), [(3, 3), (1, 1), (3, 4)])
def test_it_learns_as_the_convolution_does_whether_gradients_are_cleared_or_summed(kernel, side, bf16, tolerance):
    torch.manual_seed(0)
    plain, batches = nn.Conv2d(8, 16, kernel).to(memory_format=torch.channels_last), torch.randn(4, 5, 8, side, side)
    ours = FullyConnected(copy.deepcopy(plain))

    def steps(layer, autocast):
        optimizer = torch.optim.SGD(layer.parameters(), 0.1, fused=True)
        for number, maps in enumerate(batches.clone()):
            if number != 2:
                optimizer.zero_grad()
            with torch.autocast("cpu", enabled=autocast):
                outputs = layer(maps.requires_grad_())
            outputs.float().square().mean().backward()
            optimizer.step()
            yield from (outputs, maps.grad, layer.weight.grad, layer.bias.grad, layer.weight)
        yield layer.eval()(batches[0])

    for got, expected in zip(steps(ours, bf16), steps(plain, False), strict=True):
        assert got.shape == expected.shape and (got - expected).norm() < tolerance * expected.norm()


def test_each_step_writes_its_gradient_in_the_same_memory():
    layer, gradients = FullyConnected(nn.Conv2d(8, 16, 3).to(memory_format=torch.channels_last)), []
    for maps in torch.randn(2, 5, 8, 3, 3):
        layer.zero_grad()
        layer(maps).sum().backward()
        gradients.append(layer.weight.grad)
    assert gradients[0].data_ptr() == gradients[1].data_ptr()
