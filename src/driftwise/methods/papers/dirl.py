import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Classifier, PeriodBatch, risk
from driftwise.nn.losses import frozen

_MAPPED_SHARE = 0.25
_CYCLE_WEIGHT = 10.0
_PERIOD_CODE = 16


class PeriodMap(nn.Module):
    """StarGAN's generator: carries rows (period, row, ...) from their own periods to others."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.encoder = blueprint.encoder()
        self.codes = nn.Parameter(torch.empty(len(blueprint.periods), _PERIOD_CODE).uniform_(-1, 1))
        self.decoder = blueprint.decoder(self.encoder.n_features + 2 * _PERIOD_CODE, bounded=False)

    def forward(self, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        route = torch.embedding(self.codes, torch.stack([source, target], dim=1)).flatten(1)
        codes = torch.cat([self.encoder(x), route[:, None].expand(-1, x.shape[1], -1)], dim=2)
        return x + self.decoder(codes.flatten(0, 1)).reshape(x.shape)


class MappedClassifier(Classifier):
    """A classifier, the map, and a critic that scores a row as real for each class and guesses its period."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        small = replace(blueprint, preset="compact", dropout=0.0)
        self.map = PeriodMap(small)
        self.critic = small.encoder_to(blueprint.n_classes + len(blueprint.periods))


@dataclass(kw_only=True)
class DIRL(NeuralMethod):
    """Make features invariant under learned maps between periods (Nguyen et al., 2021).

    The maps are one StarGAN, trained beside the classifier on a quarter of each batch. The penalty rises
    from 0 over the first half of the steps, while the maps are still poor.
    """

    name = "dirl"
    min_periods = 2

    penalty: Weight = tunable(1.0, LogUniform(0.1, 10))

    def build(self, blueprint: Blueprint) -> MappedClassifier:
        return MappedClassifier(blueprint)

    def loss(self, net: MappedClassifier, batch: PeriodBatch) -> Tensor:
        n_mapped = math.ceil(_MAPPED_SHARE * batch.y.shape[1])
        x, y, source = batch.x[:, :n_mapped], batch.y[:, :n_mapped], net.slot(batch.period)
        target = source[torch.randperm(len(source))]
        mapped = net.map(x, source, target)
        features = net.encoder(batch.x)
        change = F.mse_loss(net.encoder(mapped.detach()), features[:, :n_mapped])
        weight = self.penalty * min(1, 2 * batch.step / batch.steps)
        stargan = _stargan_loss(net, x, mapped, y, source, target)
        return net.risk(net.head(features), batch.y) + weight * change + stargan


def _stargan_loss(
    net: MappedClassifier, x: Tensor, mapped: Tensor, y: Tensor, source: Tensor, target: Tensor
) -> Tensor:
    """The critic's loss plus the map's. Each reaches only its own parameters."""

    def judge(scores: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        """How real the rows look for their class, and the risk of taking them for these periods."""
        period_risk = risk(scores[..., net.blueprint.n_classes :], slots[:, None].expand_as(y))
        return scores.gather(2, y[..., None]), period_risk

    real, source_risk = judge(net.critic(x), source)
    fake, _ = judge(net.critic(mapped.detach()), target)
    fooling, target_risk = judge(frozen(net.critic, mapped), target)
    critic_loss = F.softplus(-real).mean() + F.softplus(fake).mean() + source_risk
    cycle = F.l1_loss(net.map(mapped, target, source), x)
    return critic_loss + F.softplus(-fooling).mean() + target_risk + _CYCLE_WEIGHT * cycle
