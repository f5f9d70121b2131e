"""A network that acts as an ensemble, and whose inputs time may modulate."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from driftwise.data.weights import effective_count
from driftwise.methods import Context, Domains
from driftwise.methods.limits import Choice, Count, LogUniform, Positive, Weight, tunable
from driftwise.methods.tabular.network import Network
from driftwise.methods.tabular.tabm_training import Examples, Schedule, train_tabm

_EPOCHS = 3
_FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 100, 200, 300
_SMALLEST_BATCH, _LARGEST_BATCH = 64, 96


@dataclass(kw_only=True)
class TabM(Network):
    """One small network that acts as an ensemble (TabM), trained in a few hundred steps on the CPU.

    Attributes:
        batch: rows a step for each member; None scales them with the table.
        modulation: how freely each stretch of the past may scale and shift the columns; 0 is blind to time.
            The future is read as the newest stretch is.
    """

    name: ClassVar[str] = "tabm"

    width: Count = tunable(48, Choice(32, 48, 96))
    lr: Positive = tunable(0.06, LogUniform(0.02, 0.12))
    weight_decay: Weight = tunable(0.3, LogUniform(0.03, 1.0))
    batch: Count | None = None
    ramps: bool = True
    modulation: Weight = tunable(0.0, Choice(0.0, 0.3, 1.0))

    def train(
        self, x: np.ndarray, data: Domains, shakes: np.ndarray | None, context: Context
    ) -> list[list[np.ndarray]]:
        drawn = _EPOCHS * effective_count(data.weight)
        batch = self.batch or int(np.clip(drawn / _USUAL_STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))
        steps = self.steps or int(np.clip(drawn / batch, _FEWEST_STEPS, _MOST_STEPS))
        schedule = Schedule(
            self.members, self.width, steps, batch, self.lr, self.weight_decay, self.modulation
        )
        age = (data.time.max() - data.time) / (np.ptp(data.time) or 1)
        rows = Examples(x, age, self.task_.targets(data), data.weight)
        start, losses = self.task_.constant(data), self.task_.losses_and_slopes
        train = partial(train_tabm, rows, start, losses, schedule, shakes, context)
        return context.reused(data, (repr(self.task_), repr(self)), train)
