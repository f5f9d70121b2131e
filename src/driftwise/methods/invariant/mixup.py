from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Beta

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Positive, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch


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
