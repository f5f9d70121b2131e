from dataclasses import dataclass

from torch import Tensor

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch


@dataclass(kw_only=True)
class SD(NeuralMethod):
    """Spectral decoupling: penalize the size of the logits (Pezeshki et al., 2021)."""

    name = "sd"
    tasks = EVERY_TASK

    penalty: Weight = tunable(0.1, LogUniform(1e-5, 0.1))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        logits = net(batch.x)
        return net.risk(logits, batch.y) + self.penalty * logits.square().mean()
