"""Networks that turn a row or an image into features, and back. Table numbers are the LSSAE paper's.

A decoder takes (row, code) and leaves its output unbounded: the caller adds the sigmoid that pixels need.
"""

import math
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from driftwise.nn.device import image_layout

Shape = tuple[int, ...]
"""One input: (columns,) or (channels, height, width)."""


class Encoder(nn.Module):
    """Layers that accept any leading dimensions, so that all periods pass through in one batch."""

    def __init__(self, layers: nn.Module, shape: Shape, n_features: int) -> None:
        super().__init__()
        self.layers = layers
        self.shape = shape
        self.n_features = n_features

    def forward(self, x: Tensor) -> Tensor:
        leading = x.shape[: x.ndim - len(self.shape)]
        x = x.reshape(-1, *self.shape)
        if x.ndim == 4:
            x = x.to(memory_format=image_layout(x.device))
        return self.layers(x).reshape(*leading, self.n_features)


def mlp(shape: Shape, width: int, depth: int) -> Encoder:
    """Table 6: `depth` linear layers with a ReLU between each two. One layer is a linear map."""
    layers: list[nn.Module] = [nn.Flatten(), nn.Linear(math.prod(shape), width)]
    for _ in range(depth - 1):
        layers += [nn.ReLU(inplace=True), nn.Linear(width, width)]
    return Encoder(nn.Sequential(*layers), shape, width)


def mnist_convnet(shape: Shape) -> Encoder:
    """Table 8."""
    layers: list[nn.Module] = []
    for (inputs, outputs), stride in zip(pairwise([shape[0], 64, 128, 128, 128]), [1, 2, 1, 1], strict=True):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(inplace=True), nn.GroupNorm(8, outputs)]
    return Encoder(nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), shape, 128)


def flattened_convnet(shape: Shape, n_features: int = 64) -> Encoder:
    """Convolutions of 16, 32, 64 and 64 channels, and more of 64 until at most 4 by 4 places are left."""
    channels, height, width = shape
    stages = [(16, 5, 2), (32, 3, 2), (64, 3, 1), (64, 3, 2)]
    stages += [(64, 3, 2)] * max(0, math.ceil(math.log2(max(height, width) / 32)))
    layers: list[nn.Module] = []
    for outputs, kernel, stride in stages:
        convolution = nn.Conv2d(channels, outputs, kernel, stride, kernel // 2)
        layers += [convolution, nn.GroupNorm(4, outputs), nn.ReLU(inplace=True)]
        channels, height, width = outputs, -(-height // stride), -(-width // stride)
    layers += [nn.Flatten(), nn.Linear(channels * height * width, n_features)]
    return Encoder(nn.Sequential(*layers), shape, n_features)


def pooled_convnet(shape: Shape) -> Encoder:
    """Convolutions of 32, 48, 64 and 96 channels, more of 48 for large images, and a mean over places.

    Only the halvings in the middle are padded, or a side that is too short: that halves the cost of a step.
    """
    channels, *sides = shape
    halvings = 1 + max(0, math.ceil(math.log2(max(sides) / 32)))
    stages = [(32, 5, 2, False), *[(48, 3, 2, True)] * halvings, (64, 3, 1, False), (96, 3, 1, False)]
    layers: list[nn.Module] = []
    for outputs, kernel, stride, padded in stages:
        down, across = pads = [kernel // 2 if padded or side <= kernel else 0 for side in sides]
        convolution = nn.Conv2d(channels, outputs, kernel, stride, (down, across))
        layers += [convolution, nn.ReLU(inplace=True), nn.GroupNorm(8, outputs)]
        channels = outputs
        sides = [(side + 2 * pad - kernel) // stride + 1 for side, pad in zip(sides, pads, strict=True)]
    return Encoder(nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), shape, channels)


def thumbnail_mlp(shape: Shape, width: int = 64) -> Encoder:
    """One layer on the image at 14 pixels a side or so. It keeps the layout, which a pooled network loses."""
    channels, *sides = shape
    down, across = blocks = [math.ceil(side / 14) for side in sides]
    n_values = channels * math.prod(-(-side // block) for side, block in zip(sides, blocks, strict=True))
    shrink = nn.AvgPool2d((down, across), ceil_mode=True)
    return Encoder(nn.Sequential(shrink, nn.Flatten(), nn.Linear(n_values, width), nn.ReLU()), shape, width)


class ResNet18(nn.Module):
    """ResNet-18 (He et al., 2016) without its last layer, under the parameter names that timm uses."""

    def __init__(self, channels: int = 3, width: int = 64) -> None:
        super().__init__()
        self.n_features = 8 * width
        self.conv1 = nn.Conv2d(channels, width, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = nn.Sequential(_Block(width, width), _Block(width, width))
        self.layer2 = nn.Sequential(_Block(width, 2 * width), _Block(2 * width, 2 * width))
        self.layer3 = nn.Sequential(_Block(2 * width, 4 * width), _Block(4 * width, 4 * width))
        self.layer4 = nn.Sequential(_Block(4 * width, 8 * width), _Block(8 * width, 8 * width))

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.bn1(self.conv1(x)).relu_())
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean(dim=(2, 3))


class _Block(nn.Module):
    """Two convolutions and a shortcut. A block that widens also halves the image."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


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
