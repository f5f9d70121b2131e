from dataclasses import dataclass

from torch import Tensor

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.invariant.warm_up import WarmedUpPenalty
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.nn import Classifier, PeriodBatch
from driftwise.nn.losses import scale_slopes


@dataclass(kw_only=True)
class IRM(WarmedUpPenalty):
    """Penalize how much each period would gain by rescaling the logits (Arjovsky et al., 2019)."""

    name = "irm"
    tasks = EVERY_TASK

    penalty: Weight = tunable(100.0, LogUniform(0.1, 1e5))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        logits = net(batch.x)
        slopes = scale_slopes(logits, batch.y, net.blueprint.smoothing)
        # The mean product of two different rows estimates the square of a period's mean slope without bias.
        n_rows = slopes.shape[1]
        squares = (slopes.sum(dim=1).square() - slopes.square().sum(dim=1)) / (n_rows * (n_rows - 1))
        return net.risk(logits, batch.y) + self.penalty_at(batch) * squares.mean()
