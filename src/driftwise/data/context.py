"""What a fit is told besides its data."""

import math
import time
from dataclasses import dataclass, replace
from typing import Self

from driftwise.data.domains import Domains


@dataclass(frozen=True, kw_only=True)
class Context:
    """The circumstances of one fit.

    Attributes:
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        horizon: how many periods ahead the model will be used.
        deadline: the `time.monotonic()` reading by which to finish with what has been learned.
        validation: later periods to choose with (a checkpoint, a tree count), never to train on.
    """

    seed: int = 0
    device: str = "auto"
    horizon: int = 1
    deadline: float = math.inf
    validation: Domains | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> Self:
        """The same context with only a fraction of the time that is left."""
        return replace(self, deadline=time.monotonic() + fraction * self.seconds_left)
