from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch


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
