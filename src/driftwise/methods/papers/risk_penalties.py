"""Baselines that penalize or reweigh the periods' risks: IRM, VREx, SD and GroupDRO."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Share, Uniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Classifier, PeriodBatch
from driftwise.nn.losses import scale_gradients


@dataclass(kw_only=True)
class WarmedUpPenalty(NeuralMethod):
    """The penalty weighs at most 1 for the share `warm_up` of the steps: 500 of 5,000 by default."""

    min_periods = 2

    penalty: Weight = 1.0
    warm_up: Share = tunable(0.1, Uniform(0, 1))

    def penalty_at(self, batch: PeriodBatch) -> float:
        return self.penalty if batch.step >= round(self.warm_up * batch.steps) else min(self.penalty, 1.0)

    def update(self, net: Classifier, batch: PeriodBatch, optimizer: Optimizer) -> Tensor:
        if batch.step == round(self.warm_up * batch.steps):
            optimizer.state.clear()  # Adam's running sizes would lag far behind the jump in the gradients
        return super().update(net, batch, optimizer)


@dataclass(kw_only=True)
class IRM(WarmedUpPenalty):
    """Penalize how much each period would gain by rescaling the logits (Arjovsky et al., 2019)."""

    name = "irm"
    tasks = EVERY_TASK

    penalty: Weight = tunable(100.0, LogUniform(0.1, 1e5))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        logits = net(batch.x)
        gradients = scale_gradients(logits, batch.y, net.blueprint.smoothing)
        # The mean product of two different rows estimates the square of a period's mean slope without bias.
        n_rows = gradients.shape[1]
        squares = (gradients.sum(dim=1).square() - gradients.square().sum(dim=1)) / (n_rows * (n_rows - 1))
        return net.risk(logits, batch.y) + self.penalty_at(batch) * squares.mean()


@dataclass(kw_only=True)
class VREx(WarmedUpPenalty):
    """Penalize the variance of the risk across periods (Krueger et al., 2021)."""

    name = "vrex"
    tasks = EVERY_TASK

    penalty: Weight = tunable(10.0, LogUniform(0.1, 1e5))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        risks = net.risk_per_period(net(batch.x), batch.y)
        return risks.mean() + self.penalty_at(batch) * risks.var(correction=0)


@dataclass(kw_only=True)
class SD(NeuralMethod):
    """Spectral decoupling: penalize the size of the logits (Pezeshki et al., 2021)."""

    name = "sd"
    tasks = EVERY_TASK

    penalty: Weight = tunable(0.1, LogUniform(1e-5, 0.1))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        logits = net(batch.x)
        return net.risk(logits, batch.y) + self.penalty * logits.square().mean()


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
