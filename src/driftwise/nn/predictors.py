"""Small predictors that change with time, over a backbone that does not."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driftwise.nn import architectures
from driftwise.nn.architectures import Encoder
from driftwise.nn.networks import Blueprint, Network
from driftwise.nn.stages import Stages

# A forecast that feeds on itself can grow without limit, so it is held within this size.
_LARGEST_FORECAST = 1e3


def bounded(forecast: Tensor) -> Tensor:
    return forecast.nan_to_num().clamp(-_LARGEST_FORECAST, _LARGEST_FORECAST)


def perceptron(sizes: Sequence[int]) -> nn.Sequential:
    """Linear layers of these sizes, inputs first, with a ReLU between each two."""
    return nn.Sequential(*[part for pair in pairwise(sizes) for part in (nn.ReLU(), nn.Linear(*pair))][1:])


def backbone_and_sizes(blueprint: Blueprint) -> tuple[Encoder, list[int]]:
    """The backbone, and the sizes of the predictor's layers from its features to the outputs.

    Images get their encoder. A table is read as it is, or through one linear layer if it is wider than the
    predictor, whose count of weights then does not grow with the columns.
    """
    width = blueprint.width or (50 if blueprint.preset == "paper" else 32)
    n_values = math.prod(blueprint.shape)
    if blueprint.kind in ("mnist", "resnet18"):
        backbone, n_hidden = blueprint.encoder(), 1
    else:
        as_it_is = Encoder(nn.Flatten(), blueprint.shape, n_values)
        backbone = architectures.mlp(blueprint.shape, width, depth=1) if n_values > width else as_it_is
        n_hidden = 0 if blueprint.kind == "linear" else (blueprint.depth or 3) - 1
    return backbone, [backbone.n_features, *[width] * n_hidden, blueprint.n_outputs]


class WeightForecaster(Network):
    """A predictor whose weights are one vector, which a subclass supplies for each stage."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.stages = Stages.spanning(blueprint.periods)
        self.backbone, sizes = backbone_and_sizes(blueprint)
        self.layer_shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]  # and a bias
        self.n_weights = sum(map(math.prod, self.layer_shapes))

    def weights_at(self, stages: list[int]) -> list[Tensor]:
        """The predictor's weights at each of these ascending stages, whichever others are asked for."""
        raise NotImplementedError

    def initial_weights(self) -> Tensor:
        layers = [torch.empty(shape).uniform_(-1, 1) / math.sqrt(shape[0]) for shape in self.layer_shapes]
        return torch.cat([layer.flatten() for layer in layers])

    def activations(self, features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The last layer's inputs and outputs, from (..., row, feature) and (..., weight)."""
        parts = weights.split([math.prod(shape) for shape in self.layer_shapes], dim=-1)
        *hidden, last = [
            part.unflatten(-1, shape) for part, shape in zip(parts, self.layer_shapes, strict=True)
        ]
        for layer in hidden:
            features = F.dropout(_affine(features, layer).relu(), self.blueprint.dropout, self.training)
        return features, _affine(features, last)

    def outputs(self, features: Tensor, weights: Tensor) -> Tensor:
        return self.activations(features, weights)[1]

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        return self._by_stage(x, period)[1]

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return self._by_stage(x, period)[0]

    def _by_stage(self, x: Tensor, period: Tensor) -> list[Tensor]:
        """Every row passes through each stage's predictor, so rounding does not depend on the other rows."""
        features, stage = self.backbone(x), self.stages.of(period)
        present = stage.unique().tolist()
        found = [x.new_zeros(())] * 2
        for number, weights in zip(present, self.weights_at(present), strict=True):
            here = (stage == number)[:, None]
            found = [
                new.where(here, old)
                for new, old in zip(self.activations(features, weights), found, strict=True)
            ]
        return found


def _affine(x: Tensor, layer: Tensor) -> Tensor:
    matrix, bias = layer.split(x.shape[-1], dim=-2)
    return x @ matrix + bias
