"""What IRM and VREx share: a large penalty that starts only after a warm-up."""

from dataclasses import dataclass

from torch import Tensor
from torch.optim import Optimizer

from driftwise.methods.limits import Share, Uniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch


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
