"""What a neural method builds: the blueprint, the plain classifier, and its weights as arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from driftwise.errors import DriftwiseError, ModelFileError
from driftwise.nn import architectures, losses
from driftwise.nn.architectures import Encoder, Shape
from driftwise.nn.device import image_layout

Preset = Literal["compact", "paper"]
EncoderName = Literal["auto", "linear", "mlp", "mnist", "resnet18"]
Design = Literal[1, 2]

_LARGEST_MNIST_SIDE = 32
_IMAGE_DECODER_WIDTH = 256
_LABEL_SMOOTHING = 0.1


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
        width/depth: of the `mlp` encoder; `width` also counts the `linear` one's outputs.
        design: which networks and schedule `compact` gives to images. 1 is quicker, and is what older model
            files hold. 2 holds up better on images unlike those it has seen.
    """

    kind: EncoderName
    preset: Preset
    shape: Shape
    n_classes: int
    periods: np.ndarray
    width: int | None = None
    depth: int | None = None
    dropout: float = 0.0
    design: Design = 2

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    @property
    def image_recipe(self) -> bool:
        """Whether design 2 applies. Tables and the `paper` preset are the same in both designs."""
        return self.images and self.preset == "compact" and self.design == 2

    @property
    def pooled(self) -> bool:
        """Whether the encoder is the pooled convolutional network of design 2."""
        return self.image_recipe and self.kind == "mnist"

    @property
    def smoothing(self) -> float:
        """The share of each training label that is spread over all classes."""
        return _LABEL_SMOOTHING if self.image_recipe else 0.0

    @property
    def code_size(self) -> int:
        """Dimensions of an autoencoder's Gaussian code. A linear head needs about one for each class."""
        return max(20 if self.preset == "paper" or self.images else 8, min(self.n_outputs, 64))

    def encoder(self) -> Encoder:
        """A newly initialized encoder."""
        paper = self.preset == "paper"
        if self.kind == "linear":
            made = architectures.mlp(self.shape, self.width or max(16, self.n_outputs), depth=1)
        elif self.kind == "mlp":
            made = architectures.mlp(self.shape, self.width or (512 if paper else 64), self.depth or 4)
        elif self.pooled:
            made = architectures.pooled_convnet(self.shape)
        elif self.kind == "mnist":
            made = (
                architectures.mnist_convnet(self.shape)
                if paper
                else architectures.flattened_convnet(self.shape)
            )
        else:
            resnet = architectures.ResNet18(self.shape[0], width=64 if paper else 16)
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
            "linear": (architectures.linear_decoder, architectures.linear_decoder),
            "mlp": (architectures.compact_mlp_decoder, architectures.mlp_decoder),
            "mnist": (architectures.compact_image_decoder, architectures.mnist_decoder),
            "resnet18": (architectures.compact_image_decoder, architectures.photo_decoder),
        }[self.kind]
        if self.pooled and max(self.shape[1:]) <= _LARGEST_MNIST_SIDE:
            made = architectures.compact_mlp_decoder(n_codes, self.shape, _IMAGE_DECODER_WIDTH)
        else:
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

    def risk(self, logits: Tensor, y: Tensor) -> Tensor:
        """`risk`, with the label smoothing that this network trains under."""
        return losses.risk(logits, y, self.blueprint.smoothing)

    def risk_per_period(self, logits: Tensor, y: Tensor) -> Tensor:
        """`risk_per_period`, with that smoothing."""
        return losses.risk_per_period(logits, y, self.blueprint.smoothing)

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


def place(net: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """Move a network, and give its convolutions the layout that suits the device."""
    return net.to(device, dtype, memory_format=image_layout(device))  # type: ignore[call-overload]


def settle(net: Network) -> Network:
    """Put a network in the form that predicts: on the CPU, and for tables in double precision."""
    net.zero_grad()
    dtype = torch.float32 if net.blueprint.images else torch.float64
    return place(net.cpu().eval(), torch.device("cpu"), dtype)


def export_weights(net: Network) -> dict[str, np.ndarray]:
    """Copies, in the single precision that they were trained in."""
    return {
        name: np.array(
            (value.float() if value.is_floating_point() else value).cpu().numpy(), order="C", ndmin=1
        )
        for name, value in net.state_dict().items()
    }


def restore_network(build: Callable[[], Network], arrays: dict[str, np.ndarray]) -> Network:
    """The network that `build` describes, holding these arrays.

    It is built without storage, so sizes claimed by a stranger's file allocate nothing.
    """
    with torch.device("meta"):
        net = build()
    blanks = net.state_dict()
    if blanks.keys() != arrays.keys():
        raise _damaged("its arrays are not those of the method's network")
    values = {}
    for name, blank in blanks.items():
        array = arrays[name]
        if not isinstance(array, np.ndarray) or array.shape != (tuple(blank.shape) or (1,)):
            raise _damaged(f"{name} has the wrong shape")
        if not np.isfinite(array).all():
            raise _damaged(f"{name} is not finite")
        values[name] = torch.tensor(array, dtype=blank.dtype).view(blank.shape)
    net.load_state_dict(values, assign=True)
    return net


def _damaged(cause: str) -> ModelFileError:
    return ModelFileError(f"The stored network is damaged: {cause}. Fit the model again.")
