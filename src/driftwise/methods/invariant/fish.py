from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Count, Positive, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch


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
