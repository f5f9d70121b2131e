"""Baselines that perturb what the classifier sees: Mixup, RSC and SagNet."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Beta

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Fraction, LogUniform, Positive, Share, Uniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Classifier, PeriodBatch
from driftwise.nn.losses import frozen


@dataclass(kw_only=True)
class Mixup(NeuralMethod):
    """Train on blends of rows, and of their labels, from two periods (Yan et al., 2020)."""

    name = "mixup"
    tasks = EVERY_TASK

    alpha: Positive = tunable(0.2, LogUniform(0.1, 10))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        partner, share = (drawn.to(batch.x.device) for drawn in self.draw_blends(len(batch.x)))
        logits = net(torch.lerp(batch.x[partner], batch.x, share.view(-1, *[1] * (batch.x.ndim - 1))))
        own, borrowed = net.risk_per_period(logits, batch.y), net.risk_per_period(logits, batch.y[partner])
        return torch.lerp(borrowed, own, share).mean()

    def draw_blends(self, n_periods: int) -> tuple[Tensor, Tensor]:
        """Each period's partner, the next in a shuffled ring, and the period's own share of the blend."""
        ring = torch.randperm(n_periods)
        alpha = torch.tensor(float(self.alpha))
        return ring.roll(-1)[ring.argsort()], Beta(alpha, alpha, validate_args=False).sample((n_periods,))


@dataclass(kw_only=True)
class RSC(NeuralMethod):
    """Mute the features that a prediction leans on, in the rows that lean most (Huang et al., 2020)."""

    name = "rsc"

    feature_drop: Fraction = tunable(1 / 3, Uniform(0, 0.5))
    row_drop: Share = tunable(1 / 3, Uniform(0, 0.5))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        features, y = net.encoder(batch.x).flatten(0, 1), batch.y.flatten()
        return net.risk(net.head(features * self._kept(net, features, y)), y)

    @torch.no_grad()
    def _kept(self, net: Classifier, features: Tensor, y: Tensor) -> Tensor:
        """1 for each feature of each row, or 0 where it is muted."""
        gradients = net.head.weight  # a linear head's gradient of a class's logit by the features
        strongest = gradients.topk(round(self.feature_drop * gradients.shape[1])).indices
        kept = torch.ones_like(gradients).scatter_(1, strongest, 0)[y]
        lost = net.head(features).softmax(dim=1) - net.head(features * kept).softmax(dim=1)
        spared = lost.gather(1, y[:, None])[:, 0].argsort(descending=True)[round(self.row_drop * len(y)) :]
        return kept.index_fill_(0, spared, 1)


class StyledClassifier(Classifier):
    """A classifier by content, and a second head that tries to classify by style alone."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.style_head = nn.Linear(self.encoder.n_features, blueprint.n_classes)


@dataclass(kw_only=True)
class SagNet(NeuralMethod):
    """Classify by content, and make style useless for it (Nam et al., 2021).

    A row's style is the mean and spread of its features, and its content is what is left without them.
    """

    name = "sagnet"

    adversary: Weight = tunable(0.1, LogUniform(0.01, 10))

    def build(self, blueprint: Blueprint) -> StyledClassifier:
        return StyledClassifier(blueprint)

    def loss(self, net: StyledClassifier, batch: PeriodBatch) -> Tensor:
        features, y = net.encoder(batch.x).flatten(0, 1), batch.y.flatten()
        mean = features.mean(dim=1, keepdim=True)
        centred = features - mean
        spread = (centred.square().mean(dim=1, keepdim=True) + 1e-5).sqrt()
        content = centred / spread
        other, share = (drawn.to(features.device) for drawn in self.draw_swaps(len(y)))
        restyled = torch.addcmul(mean.lerp(mean[other], share), content, spread.lerp(spread[other], share))
        refilled = torch.addcmul(mean, content.detach()[other], spread)
        confusion = -frozen(net.style_head, refilled).log_softmax(dim=1).mean()
        content_risk, style_risk = (
            net.risk(net.head(restyled), y),
            net.risk(net.style_head(refilled.detach()), y),
        )
        return content_risk + style_risk + self.adversary * confusion

    def draw_swaps(self, n_rows: int) -> tuple[Tensor, Tensor]:
        """Each row's partner, and how much of the partner's style it takes."""
        return torch.randperm(n_rows), torch.rand(n_rows, 1)
