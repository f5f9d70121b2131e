"""What a neural method builds: the blueprint of its parts, and the plain classifier."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from driftwise.errors import DriftwiseError
from driftwise.nn import decoders, encoders
from driftwise.nn.encoders import Encoder, Shape

Preset = Literal["compact", "paper"]
EncoderName = Literal["auto", "linear", "mlp", "mnist", "resnet18"]

_LARGEST_MNIST_SIDE = 32


def choose_encoder(name: EncoderName, preset: Preset, shape: Shape) -> EncoderName:
    """The encoder that "auto" stands for, or the one named if it suits the input."""
    if len(shape) == 1:
        if name in ("mnist", "resnet18"):
            raise DriftwiseError(f"The {name} encoder reads images, and this is a table. Use mlp or linear.")
        return "mlp" if name == "auto" else name
    if name != "auto":
        return name
    return "resnet18" if preset == "paper" and max(shape[1:]) > _LARGEST_MNIST_SIDE else "mnist"


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """The sizes of a problem, and the encoders and decoders that suit it.

    Attributes:
        n_classes: the network's outputs; `n_outputs` is its name in code that serves any task.
        periods: the training periods, oldest first. A period's place among them is its slot.
        width, depth: of the `mlp` encoder; `width` also counts the `linear` one's outputs.
    """

    kind: EncoderName
    preset: Preset
    shape: Shape
    n_classes: int
    periods: np.ndarray
    width: int | None = None
    depth: int | None = None
    dropout: float = 0.0

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    @property
    def code_size(self) -> int:
        """Dimensions of an autoencoder's Gaussian code. A linear head needs about one for each class."""
        return max(20 if self.preset == "paper" or self.images else 8, min(self.n_outputs, 64))

    def encoder(self) -> Encoder:
        """A newly initialized encoder."""
        paper = self.preset == "paper"
        if self.kind == "linear":
            made = encoders.mlp(self.shape, self.width or max(16, self.n_outputs), depth=1)
        elif self.kind == "mlp":
            made = encoders.mlp(self.shape, self.width or (512 if paper else 64), self.depth or 4)
        elif self.kind == "mnist":
            made = encoders.mnist_convnet(self.shape) if paper else encoders.compact_convnet(self.shape)
        else:
            resnet = encoders.ResNet18(self.shape[0], width=64 if paper else 16)
            made = Encoder(resnet, self.shape, resnet.n_features)
        if self.dropout:
            made.layers = nn.Sequential(made.layers, nn.Dropout(self.dropout))
        return made

    def encoder_to(self, n_outputs: int) -> nn.Sequential:
        """A newly initialized encoder with a linear layer on top."""
        encoder = self.encoder()
        return nn.Sequential(encoder, nn.Linear(encoder.n_features, n_outputs))

    def decoder(self, n_codes: int, bounded: bool = True) -> nn.Sequential:
        """A newly initialized decoder of (row, code). Its pixels lie from 0 to 1 if it is `bounded`."""
        compact, paper = {
            "linear": (decoders.linear_decoder, decoders.linear_decoder),
            "mlp": (decoders.compact_mlp_decoder, decoders.mlp_decoder),
            "mnist": (decoders.compact_image_decoder, decoders.mnist_decoder),
            "resnet18": (decoders.compact_image_decoder, decoders.photo_decoder),
        }[self.kind]
        made = (paper if self.preset == "paper" else compact)(n_codes, self.shape)
        return made.append(nn.Sigmoid()) if self.images and bounded else made


class Network(nn.Module):
    """Everything that a method learns. Its parameters and buffers are what a model file keeps."""

    periods: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.register_buffer("periods", torch.tensor(blueprint.periods))

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        """Logits (row, class) for rows of any periods. A row's result must not depend on the others."""
        raise NotImplementedError

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        """The features that rows are classified by."""
        raise NotImplementedError

    def parameter_groups(self, lr: float) -> Iterable[dict[str, Any]]:
        return [{"params": self.parameters(), "lr": lr}]

    def slot(self, period: Tensor) -> Tensor:
        """The slot of the newest training period that is not after each period, or else of the first."""
        return (torch.searchsorted(self.periods, period, right=True) - 1).clamp(min=0)


class Classifier(Network):
    """An encoder and a linear head. Inputs may have any leading dimensions, such as (period, row)."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.encoder = blueprint.encoder()
        self.head = nn.Linear(self.encoder.n_features, blueprint.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(x))

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        return self(x)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return self.encoder(x)
