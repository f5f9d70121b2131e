from dataclasses import dataclass

import torch
from torch import Tensor, nn

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Fraction, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Classifier, PeriodBatch


class MarginalClassifier(Classifier):
    """A classifier whose head also reads the period's embedding: a moving average of its mean features."""

    embeddings: Tensor
    visits: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.period_head = nn.Linear(self.encoder.n_features, blueprint.n_outputs, bias=False)
        self.register_buffer("embeddings", torch.zeros(len(blueprint.periods), self.encoder.n_features))
        self.register_buffer("visits", torch.zeros(len(blueprint.periods)))

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        """A period too small to have been drawn more than a few times leans on the usual embedding."""
        offsets = self.period_head(self.embeddings)
        usual = self.visits @ offsets / self.visits.sum()
        trust = (self.visits / (self.visits + 1))[:, None]
        return self(x) + torch.lerp(usual, offsets, trust)[self.slot(period)]


@dataclass(kw_only=True)
class MTL(NeuralMethod):
    """Marginal transfer: classify a row together with its period's mean features (Blanchard et al., 2021).

    A future period gets the newest period's stored embedding, never the mean of the rows being predicted.
    """

    name = "mtl"
    tasks = EVERY_TASK

    moving_average: Fraction = tunable(0.99, Choice(0.5, 0.9, 0.99))

    def build(self, blueprint: Blueprint) -> MarginalClassifier:
        return MarginalClassifier(blueprint)

    def loss(self, net: MarginalClassifier, batch: PeriodBatch) -> Tensor:
        features, slots = net.encoder(batch.x), net.slot(batch.period)
        repeats = (slots[:, None] == slots).to(features)  # a large period may come twice in a batch
        means = repeats @ features.mean(dim=1) / repeats.sum(dim=1, keepdim=True)
        net.visits[slots] += 1
        # A plain average at first, so that the zeros it starts from leave no trace.
        rate = net.visits[slots, None].reciprocal().clamp(min=1 - self.moving_average)
        embeddings = torch.lerp(net.embeddings[slots], means, rate)
        net.embeddings[slots] = embeddings.detach()
        return net.risk(net.head(features) + net.period_head(embeddings)[:, None], batch.y)
