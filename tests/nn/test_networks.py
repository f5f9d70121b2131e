from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from driftwise.nn import Blueprint, Classifier, risk_per_period
from driftwise.nn.architectures import ResNet18, UpsampledConvTranspose
from driftwise.nn.device import seeded
from driftwise.nn.period_gradients import period_gradients


@pytest.fixture(autouse=True)
def _seed():
    with seeded(0):
        yield


def blueprint(kind, shape, preset="compact"):
    return Blueprint(kind=kind, preset=preset, shape=shape, n_classes=3, periods=np.arange(3))


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_paper_networks_have_the_sizes_of_its_tables():
    table, digits = blueprint("mlp", (2,), "paper"), blueprint("mnist", (1, 28, 28), "paper")
    assert count(table.encoder()) == 3 * 512 + 3 * 513 * 512
    assert count(table.decoder(40)) == 41 * 16 + 17 * 64 + 65 * 128 + 129 * 2 + 2 * (16 + 64 + 128)
    assert count(digits.encoder()) == 9 * (64 + 64 * 128 + 2 * 128 * 128) + 3 * (64 + 3 * 128)
    assert count(digits.decoder(40)) == 43 * 1024 + 25 * (64 * 128 + 128 * 256) + 3 * (128 + 256) + 257


def test_resnet18_has_the_usual_size_and_names():
    resnet = ResNet18()
    assert count(resnet) == 11_176_512
    assert {
        "conv1.weight",
        "layer2.0.downsample.1.running_var",
        "layer4.1.bn2.bias",
    } < resnet.state_dict().keys()


@pytest.mark.parametrize(("kind", "shape"), [("mnist", (1, 28, 28)), ("resnet18", (3, 84, 84))])
def test_the_paper_decoders_reach_their_size_without_resizing_and_can_draw_dark_pixels(kind, shape):
    decoder, codes = blueprint(kind, shape, "paper").decoder(4), torch.randn(2, 4)
    assert decoder[:-2](codes).shape == (2, *shape)
    assert decoder(codes).min() < 0.4


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 40), (3, 28, 28), (3, 100, 67)])
@pytest.mark.parametrize("kind", ["linear", "mlp", "mnist", "resnet18"])
@pytest.mark.parametrize("design", [1, 2])
def test_compact_networks_take_any_image_size(kind, shape, design):
    made, x = replace(blueprint(kind, shape), design=design), torch.rand(2, 2, *shape)
    assert made.decoder(5)(made.encoder_to(5)(x).flatten(0, 1)).shape == (4, *shape)


@pytest.mark.parametrize("factor", [2, 4])
def test_the_strided_convolution_equals_upsampling_and_a_plain_one(factor):
    layer = UpsampledConvTranspose(3, 4, factor).double()
    x = torch.randn(2, 3, 4, 5, dtype=torch.float64, requires_grad=True)
    fast, plain = layer(x), layer.plain(F.interpolate(x, scale_factor=factor))
    assert_close(fast, plain)
    assert_close(*(torch.autograd.grad(out.sin().sum(), [x, *layer.parameters()]) for out in (fast, plain)))


def gradients_by_period(kind, shape):
    net = Classifier(blueprint(kind, shape)).double()
    x, y = torch.randn(3, 4, *shape, dtype=torch.float64), torch.randint(3, (3, 4))
    _, found = period_gradients(net, lambda: risk_per_period(net(x), y))
    found = {parameter: torch.cat(list(blocks)) for parameter, blocks in found}
    parameters = list(net.parameters())
    risks = risk_per_period(net(x), y)
    each = [torch.autograd.grad(risk, parameters, retain_graph=True) for risk in risks]
    return [found[parameter] for parameter in parameters], list(map(torch.stack, zip(*each, strict=True)))


@pytest.mark.parametrize(("kind", "shape"), [("mlp", (5,)), ("mnist", (3, 9, 9))])
def test_one_pass_gives_the_gradients_of_a_pass_for_each_period(kind, shape):
    assert_close(*gradients_by_period(kind, shape))


def test_under_batch_normalization_the_periods_gradients_add_up_to_the_whole():
    found, expected = gradients_by_period("resnet18", (1, 9, 9))
    assert_close([each.sum(dim=0) for each in found], [each.sum(dim=0) for each in expected])
