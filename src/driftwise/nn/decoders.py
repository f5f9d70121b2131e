"""Networks that turn a code back into a row or an image. Table numbers are those of the LSSAE paper.

Each takes (row, code) and leaves its output unbounded: the caller adds the sigmoid that pixels need.
"""

import math
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from driftwise.nn.device import image_layout
from driftwise.nn.encoders import Shape


def linear_decoder(n_codes: int, shape: Shape) -> nn.Sequential:
    return nn.Sequential(nn.Linear(n_codes, math.prod(shape)), nn.Unflatten(1, shape))


def compact_mlp_decoder(n_codes: int, shape: Shape, width: int = 64) -> nn.Sequential:
    hidden = [nn.Linear(n_codes, width), nn.LeakyReLU(0.2), nn.Linear(width, width), nn.LeakyReLU(0.2)]
    return nn.Sequential(*hidden, *linear_decoder(width, shape))


def mlp_decoder(n_codes: int, shape: Shape) -> nn.Sequential:
    """Table 7."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([n_codes, 16, 64, 128]):
        layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, *linear_decoder(128, shape))


def compact_image_decoder(n_codes: int, shape: Shape) -> nn.Sequential:
    """Doubles a picture of at most 8 by 8 places until it has the size asked for."""
    channels, height, width = shape
    doublings = max(1, math.ceil(math.log2(max(height, width) / 8)))
    start = (32, -(-height // 2**doublings), -(-width // 2**doublings))
    layers: list[nn.Module] = [*linear_decoder(n_codes, start), _ChannelsLast()]
    for inputs, outputs in pairwise([32, *[16] * (doublings - 1), channels]):
        layers += [nn.LeakyReLU(0.2), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)]
    return nn.Sequential(*layers, _Resize(height, width))


def mnist_decoder(n_codes: int, shape: Shape) -> nn.Sequential:
    """Table 9, which draws 28 pixels a side."""
    channels, height, width = shape
    return nn.Sequential(*_trunk(n_codes, 2), nn.Conv2d(256, channels, 1), _Resize(height, width))


def photo_decoder(n_codes: int, shape: Shape) -> nn.Sequential:
    """Table 10, which draws 84 pixels a side, without the last ReLU: it kept every pixel above 0.5."""
    channels, height, width = shape
    last = [_Resize(80, 80), nn.ConvTranspose2d(256, channels, 5), nn.BatchNorm2d(channels)]
    return nn.Sequential(*_trunk(n_codes, 4), *last, _Resize(height, width))


def _trunk(n_codes: int, first_factor: int) -> list[nn.Module]:
    """The eleven layers that tables 9 and 10 share."""
    return [
        *(nn.Linear(n_codes, 1024), nn.BatchNorm1d(1024), nn.ReLU(inplace=True)),
        *(nn.Unflatten(1, (64, 4, 4)), _ChannelsLast()),
        *(UpsampledConvTranspose(64, 128, first_factor), nn.BatchNorm2d(128), nn.ReLU(inplace=True)),
        *(UpsampledConvTranspose(128, 256, 2), nn.BatchNorm2d(256), nn.ReLU(inplace=True)),
    ]


class UpsampledConvTranspose(nn.Module):
    """Nearest-neighbour upsampling and then a 5 by 5 transposed convolution, done as one strided one.

    Upsampling repeats each pixel, and each repeat stamps the same kernel one place further on. Summing those
    shifted kernels first gives the same output and gradients, at 36% of the products for a factor of two.
    """

    def __init__(self, inputs: int, outputs: int, factor: int) -> None:
        super().__init__()
        self.plain = nn.ConvTranspose2d(inputs, outputs, 5)
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(self.plain.weight, [self.factor - 1] * 4)
        kernel = F.avg_pool2d(padded, self.factor, stride=1) * self.factor**2
        return F.conv_transpose2d(x, kernel, self.plain.bias, stride=self.factor)


class _ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=image_layout(x.device))


class _Resize(nn.Module):
    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.size = (height, width)

    def forward(self, x: Tensor) -> Tensor:
        return x if x.shape[2:] == self.size else F.interpolate(x, self.size)
