"""The one training loop. It needs no torch, so it also serves a network that NumPy trains."""

import time
from collections.abc import Callable

from driftwise.progress import track


def run_steps(
    step: Callable[[int], None],
    at_checkpoint: Callable[[int, bool], bool | None],
    *,
    steps: int,
    interval: int,
    deadline: float,
    shown_as: str | None = None,
) -> None:
    """Call `step(1)`, `step(2)` and so on, to the last or to the deadline, and for one step at least.

    `at_checkpoint(steps done, whether that is the end)` is called at each `interval` and at the end. If it
    returns true, training ends there.
    """
    numbers = range(1, steps + 1)
    for done in track(numbers, shown_as) if shown_as else numbers:
        step(done)
        last = done == steps or time.monotonic() >= deadline
        if ((last or done % interval == 0) and at_checkpoint(done, last)) or last:
            break
