"""What a fit is told besides its data."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from driftwise.data.domains import Domains
from driftwise.data.reuse import Reuse

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Context:
    """The circumstances of one fit.

    Attributes:
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        horizon: how many periods ahead the model will be used.
        deadline: the `time.monotonic()` reading by which to finish with what has been learned.
        validation: later periods to choose with (a checkpoint, a tree count), never to train on.
        memory: what `once` has kept; None keeps nothing.
        reuse: what other fits have left for `reused`; None if this fit stands alone.
    """

    seed: int = 0
    device: str = "auto"
    horizon: int = 1
    deadline: float = math.inf
    validation: Domains | None = None
    memory: dict[tuple[int, str], tuple[Domains, Any]] | None = None
    reuse: Reuse | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> Self:
        """The same context with only a fraction of the time that is left."""
        return replace(self, deadline=time.monotonic() + fraction * self.seconds_left)

    def remembering(self) -> Self:
        return replace(self, memory={} if self.memory is None else self.memory)

    def once(self, data: Domains, name: str, make: Callable[[], T]) -> T:
        """What `make` gives for this very `data`, so that candidates share the work on it."""
        if self.memory is None:
            return make()
        if (id(data), name) not in self.memory:
            self.memory[id(data), name] = data, make()  # keeping `data` keeps its id from being used again
        return self.memory[id(data), name][1]

    def reused(self, data: Domains, recipe: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives for these rows, perhaps from another fit. Work under a deadline is not kept."""
        if self.reuse is None or math.isfinite(self.deadline):
            return make()
        return self.reuse.get(data, (recipe, self.seed, self.horizon), make)
