from dataclasses import dataclass

import torch
from torch import Tensor

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Classifier, PeriodBatch


class WeightedClassifier(Classifier):
    """A classifier, and the logarithm of each period's weight up to a constant."""

    log_weights: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.register_buffer("log_weights", torch.zeros(len(blueprint.periods)))


@dataclass(kw_only=True)
class GroupDRO(NeuralMethod):
    """Keep shifting weight to the periods with the highest risk (Sagawa et al., 2020)."""

    name = "groupdro"
    tasks = EVERY_TASK
    min_periods = 2

    eta: Weight = tunable(0.01, LogUniform(1e-3, 0.1))

    def build(self, blueprint: Blueprint) -> WeightedClassifier:
        return WeightedClassifier(blueprint)

    def loss(self, net: WeightedClassifier, batch: PeriodBatch) -> Tensor:
        risks = net.risk_per_period(net(batch.x), batch.y)
        slots = net.slot(batch.period)
        # Only the excess over the batch's mean counts, or a period would gain just by being drawn often.
        net.log_weights.index_put_((slots,), self.eta * (risks - risks.mean()).detach(), accumulate=True)
        return net.log_weights[slots].softmax(dim=0) @ risks
