import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driftwise.methods import Domains
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.papers.staged import VisitingMethod
from driftwise.nn import Blueprint, Classifier
from driftwise.nn.inputs import map_rows
from driftwise.nn.losses import frozen
from driftwise.nn.predictors import perceptron
from driftwise.nn.stages import Stages, Visit

_SCALES = (1, 2, 3)
_HEAD_SIZE = 8
_FREE_VECTORS = 2
_LARGEST_LOG_DEVIATION = 20.0
_CUT_OFF = 2.0
_FEWEST_ROWS_MEASURED = 10
_MOST_ROWS_MEASURED = 256
# A few columns can never pass for Gaussian features, and trying hard unsettles their encoder.
_ADVERSARY_ON_TABLES = 0.01


class WindowAttention(nn.Module):
    """Self-attention among all windows of `scale` vectors. It gives the window that ends one stage ahead."""

    def __init__(self, scale: int, size: int, n_heads: int) -> None:
        super().__init__()
        self.scale, self.n_heads = scale, n_heads
        self.project = nn.Linear(scale * size, 3 * n_heads * _HEAD_SIZE)
        self.combine = nn.Linear(n_heads * _HEAD_SIZE, scale * size)
        for parameter in self.combine.parameters():
            nn.init.zeros_(parameter)

    def forward(self, vectors: Tensor) -> Tensor:
        """It reads bounded distances from the newest vector, so a forecast of forecasts cannot explode.

        Means are counted in deviations: in plain units, one step of Adam can move narrow features by several.
        """
        deviation = _mean_and_deviation(vectors[-1])[1]
        unit = torch.cat([deviation, torch.ones_like(deviation)])
        windows = ((vectors - vectors[-1]) / unit).tanh().unfold(0, self.scale, 1).mT.flatten(1)
        heads = self.project(windows).view(len(windows), 3, self.n_heads, _HEAD_SIZE).permute(1, 2, 0, 3)
        attended = F.scaled_dot_product_attention(*heads).mean(dim=1).flatten()
        return vectors[-1] + unit * self.combine(attended).view(self.scale, -1) / _HEAD_SIZE


class StandardizingClassifier(Classifier):
    """A head that reads (f − μ) / σ, and each stage's vector (μ, log σ).

    Attributes:
        vectors: as each stage left its own. Forecasts are made from these.
        measured: those of the stages before the newest, under the final encoder. Their rows get these.
    """

    vectors: Tensor
    measured: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.stages = Stages.spanning(blueprint.periods)
        size = self.encoder.n_features
        heads, width = (32, 256) if blueprint.preset == "paper" else (2, 64)
        self.free_vector = nn.Parameter(torch.zeros(2 * size))
        self.attentions = nn.ModuleList(WindowAttention(scale, 2 * size, heads * scale) for scale in _SCALES)
        self.discriminator = perceptron([size, width, width, 1])
        self.register_buffer("vectors", torch.zeros(self.stages.count, 2 * size))
        self.register_buffer("measured", self.vectors[:-1].clone())

    def parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        """The encoder learns slowest, since any change in it looks like drift."""
        return [
            {"params": self.encoder.parameters(), "lr": lr * (0.3 if self.blueprint.kind == "mlp" else 1)},
            {"params": [*self.attentions.parameters(), *self.discriminator.parameters()], "lr": lr},
            {"params": self.head.parameters(), "lr": 10 * lr},
            {"params": [self.free_vector], "lr": 30 * lr},
        ]

    def forecast(self, earlier: Tensor) -> tuple[Tensor, Tensor]:
        """The next vector, and how far the scales' other slots are from the vectors that they stand for."""
        windows = [attention(earlier) for attention in self.attentions[: max(1, len(earlier) - 1)]]
        misses = [(window[:-1] - earlier[1 - len(window) :]).norm() for window in windows[1:]]
        return torch.stack([window[-1] for window in windows]).mean(dim=0), sum(misses, earlier.new_zeros(()))

    @torch.no_grad()
    def store(self, vector: Tensor, stage: int, previous: int) -> None:
        """Stages without rows lie on the line between their neighbours. Those not yet visited repeat it."""
        self.vectors[stage:] = vector
        fractions = torch.linspace(0, 1, stage - previous + 1).to(vector)[1:-1, None]
        self.vectors[previous + 1 : stage] = self.vectors[previous].lerp(vector, fractions)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        stage, vectors = self.stages.of(period), self.vectors
        while len(vectors) <= stage.max():
            vectors = torch.cat([vectors, self.forecast(vectors[-self.stages.count :])[0][None]])
        return standardized(self.encoder(x), torch.cat([self.measured, vectors[len(self.measured) :]])[stage])

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        return self.head(self.embed(x, period))


def _mean_and_deviation(vector: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_deviation = vector.chunk(2, dim=-1)
    return mean, log_deviation.clamp(-_LARGEST_LOG_DEVIATION, _LARGEST_LOG_DEVIATION).exp()


def standardized(features: Tensor, vector: Tensor) -> Tensor:
    mean, deviation = _mean_and_deviation(vector)
    return (features - mean) / deviation


@dataclass(kw_only=True)
class EvoS(VisitingMethod):
    """Standardize each period's features by a mean and deviation that attention forecasts (Xie et al., 2023).

    Attributes:
        standardization: the weight of the standardized features' distance from mean 0 and variance 1.
        consistency: the weight of the attention's error on the vectors that it already knows.
        adversary: the weight of the game that keeps features like those of earlier periods; by default 1
            for images and 0.01 for tables.
    """

    name = "evos"

    standardization: Weight = 1.0
    consistency: Weight = 1.0
    adversary: Weight | None = tunable(None, LogUniform(0.01, 2))

    def build(self, blueprint: Blueprint) -> StandardizingClassifier:
        return StandardizingClassifier(blueprint)

    def loss(self, net: StandardizingClassifier, batch: Visit) -> Tensor:
        features, earlier = net.encoder(batch.x), net.vectors[: batch.stage].clone()
        vector, miss = (net.free_vector, 0) if batch.n_earlier < _FREE_VECTORS else net.forecast(earlier)
        net.store(vector, batch.stage, batch.previous)
        loss = (
            net.risk(net.head(standardized(_moments_held(features), vector.detach())), batch.y)
            + self.standardization * moment_error(features.detach(), vector)
            + self.consistency * miss
        )
        if batch.n_earlier == 0:
            return loss
        usual = 1.0 if net.blueprint.images else _ADVERSARY_ON_TABLES
        weight = usual if self.adversary is None else self.adversary
        return loss + weight * discrimination(net.discriminator, features, earlier, batch.progress)

    def summarize(self, net: StandardizingClassifier, data: Domains) -> None:
        """The encoder has moved since it left each earlier stage, so their vectors are measured again."""
        net.measured.copy_(net.vectors[:-1])
        stage = net.stages.of(data.period)
        for number in np.unique(stage)[:-1]:
            rows = data.take(stage == number).sample(_MOST_ROWS_MEASURED)
            if len(rows) >= _FEWEST_ROWS_MEASURED:
                features = map_rows(lambda x, _: net.encoder(x), net, self.inputs_, rows)
                vector = np.concatenate([features.mean(axis=0), np.log(features.std(axis=0) + 1e-6)])
                net.measured[number] = torch.from_numpy(vector).to(net.measured)


def _moments_held(features: Tensor) -> Tensor:
    """The same values, with no gradient that would shift or stretch them all: μ and σ would only follow."""
    variance, mean = torch.var_mean(features, dim=0, correction=0)
    deviation = (variance + 1e-6).sqrt()
    return (features - mean) * (deviation.detach() / deviation) + mean.detach()


def moment_error(features: Tensor, vector: Tensor) -> Tensor:
    """The standardized rows' distance from mean 0 and variance 1. σ must not grow to hide a wrong μ."""
    mean, deviation = _mean_and_deviation(vector)
    offset = (features.mean(dim=0) - mean) / deviation.detach()
    return offset.norm() + (features.var(dim=0, correction=0) / deviation.square() - 1).norm()


def discrimination(discriminator: nn.Module, features: Tensor, earlier: Tensor, progress: float) -> Tensor:
    """The loss of telling features from draws of earlier stages. The features learn to pass for draws."""
    mean, deviation = _mean_and_deviation(earlier[torch.randint(len(earlier), (len(features),))])
    draws = mean + deviation * torch.randn_like(features).clamp(-_CUT_OFF, _CUT_OFF)
    real, drawn = discriminator(torch.stack([features.detach(), draws]))
    disguise = math.tanh(5 * progress) * F.softplus(frozen(discriminator, features))
    return (F.softplus(-real) + F.softplus(drawn) + disguise).mean() / 2
