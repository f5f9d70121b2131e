import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Share, Uniform, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch
from driftwise.nn.period_gradients import period_gradients


@dataclass(kw_only=True)
class ANDMask(NeuralMethod):
    """Follow only the gradient components whose sign the periods agree on (Parascandolo et al., 2021).

    Attributes:
        tau: the agreement that a component needs: the size of its mean sign across periods.
        least_kept: many periods are almost never unanimous, so in each array `tau` is lowered until this
            share of the components passes. 0 gives the published rule.
    """

    name = "andmask"
    tasks = EVERY_TASK
    min_periods = 2

    tau: Share = tunable(1.0, Uniform(0.5, 1))
    least_kept: Share = 0.1

    def update(self, net: Classifier, batch: PeriodBatch, optimizer: Optimizer) -> Tensor:
        risks, gradients = period_gradients(net, lambda: net.risk_per_period(net(batch.x), batch.y))
        for parameter, blocks in gradients:
            parameter.grad = self.masked_mean(parameter, blocks, len(risks))
        optimizer.step()
        return risks.mean()

    def masked_mean(self, parameter: Tensor, blocks: Iterable[Tensor], n_periods: int) -> Tensor:
        """The mean of the periods' gradients where they agree, scaled up by the share that was masked."""
        total, votes = torch.zeros_like(parameter), torch.zeros_like(parameter)
        for block in blocks:
            total += block[0] if len(block) == 1 else block.sum(dim=0)
            block.sign_()
            votes += block[0] if len(block) == 1 else block.sum(dim=0)
        votes = votes.abs_().nan_to_num_()
        # Counted from the top: how many components have at least each margin of votes.
        passing = votes.flatten().int().bincount(minlength=n_periods + 1).flip(0).cumsum(dim=0)
        reachable = n_periods - (passing < self.least_kept * votes.numel()).sum()
        mask = votes.ge_(reachable.clamp(min=1).clamp(max=math.ceil(self.tau * n_periods - 1e-9)))
        return total.mul_(mask).div_(n_periods * mask.mean().clamp(min=1e-10))
