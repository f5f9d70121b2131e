"""Baselines that make the periods' gradients agree: ANDMask, Fish and MLDG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Count, LogUniform, Positive, Share, Uniform, Weight, tunable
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


@dataclass(kw_only=True)
class Fish(NeuralMethod):
    """Match gradients: step through periods in turn, then go part of the way there (Shi et al., 2022).

    Attributes:
        inner_steps: the most steps in a turn. With more periods than that, a step takes several at once.
    """

    name = "fish"
    tasks = EVERY_TASK
    min_periods = 2

    meta_step: Positive = tunable(0.5, Choice(0.05, 0.1, 0.5))
    inner_steps: Count = 5

    def update(self, net: Classifier, batch: PeriodBatch, optimizer: Optimizer) -> Tensor:
        starts = [parameter.detach().clone() for parameter in net.parameters()]
        losses = []
        for chosen in torch.randperm(len(batch.x)).tensor_split(min(self.inner_steps, len(batch.x))):
            optimizer.zero_grad()
            losses.append(net.risk(net(batch.x[chosen]), batch.y[chosen]))
            losses[-1].backward()
            optimizer.step()
        with torch.no_grad():
            for parameter, start in zip(net.parameters(), starts, strict=True):
                parameter.lerp_(start, 1 - self.meta_step)
        return torch.stack(losses).mean()


@dataclass(kw_only=True)
class MLDG(NeuralMethod):
    """Meta-learn: a step on some periods should also help the others (Li et al., 2018), to first order."""

    name = "mldg"
    tasks = EVERY_TASK
    min_periods = 2

    beta: Weight = tunable(1.0, LogUniform(0.1, 10))

    def update(self, net: Classifier, batch: PeriodBatch, optimizer: Optimizer) -> Tensor:
        train, test = self.split_periods(len(batch.x))
        optimizer.zero_grad()
        train_risk = net.risk(net(batch.x[train]), batch.y[train])
        train_risk.backward()
        # Adam's first step moves every parameter by the rate. Gradients at the result flow to the originals.
        lr = optimizer.param_groups[0]["lr"]
        stepped = {
            name: value.sub(value.grad.sign(), alpha=lr)
            for name, value in net.named_parameters()
            if value.grad is not None
        }
        test_risk = self.beta * net.risk(
            torch.func.functional_call(net, stepped, batch.x[test]), batch.y[test]
        )
        test_risk.backward()
        optimizer.step()
        return train_risk + test_risk

    def split_periods(self, n_periods: int) -> tuple[Tensor, Tensor]:
        """Periods to step on, and a random third (one at least) to test the step on."""
        order, n_tested = torch.randperm(n_periods), max(1, n_periods // 3)
        return order[n_tested:], order[:n_tested]
