from dataclasses import dataclass

from torch import Tensor

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.invariant.warm_up import WarmedUpPenalty
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.nn import Classifier, PeriodBatch


@dataclass(kw_only=True)
class VREx(WarmedUpPenalty):
    """Penalize the variance of the risk across periods (Krueger et al., 2021)."""

    name = "vrex"
    tasks = EVERY_TASK

    penalty: Weight = tunable(10.0, LogUniform(0.1, 1e5))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        risks = net.risk_per_period(net(batch.x), batch.y)
        return risks.mean() + self.penalty_at(batch) * risks.var(correction=0)
