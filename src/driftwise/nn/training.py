"""The steps of a torch network, as the training loop takes them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from driftwise.errors import TrainingError
from driftwise.nn.batches import Sampler
from driftwise.nn.presets import Plan
from driftwise.training_loop import run_steps

# Reading a loss makes the host wait for a GPU, so losses are summed there and read only now and then.
_STEPS_BETWEEN_READINGS = 10


@dataclass(kw_only=True)
class Training:
    """A network, its batches, its update rule and its optimizer."""

    name: str
    net: Any
    optimizer: Optimizer
    sampler: Sampler
    update: Callable[[Any, Any, Optimizer], Tensor]
    plan: Plan

    def __post_init__(self) -> None:
        self._first_rates = [group["lr"] for group in self.optimizer.param_groups]

    def step(self, number: int) -> Tensor:
        """Make the update that has this number, counted from 0, and return its loss."""
        if self.plan.cosine_decay:
            decay = self.plan.decay(number)
            for group, rate in zip(self.optimizer.param_groups, self._first_rates, strict=True):
                group["lr"] = rate * decay
        return self.update(self.net, self.sampler.draw(number), self.optimizer).detach()

    def run(
        self, deadline: float, at_checkpoint: Callable[[int, bool], bool | None], interval: int | None = None
    ) -> None:
        """As `run_steps` does. At a checkpoint, the network is set to predict."""
        losses: Tensor | float = 0.0

        def step(done: int) -> None:
            nonlocal losses
            losses = losses + self.step(done - 1)
            if done % _STEPS_BETWEEN_READINGS == 0:
                self._require_finite([losses], done)

        def checkpoint(done: int, last: bool) -> bool | None:
            self._require_finite([losses, *self.net.state_dict().values()], done)
            self.net.eval()
            with torch.no_grad():
                ended = at_checkpoint(done, last)
            self.net.train()
            return ended

        steps, name = self.plan.steps, f"Training {self.name}"
        interval = interval or math.ceil(steps / self.plan.n_checkpoints)
        run_steps(step, checkpoint, steps=steps, interval=interval, deadline=deadline, shown_as=name)

    def _require_finite(self, values: list[Any], done: int) -> None:
        if not all(value.isfinite().all() for value in values):
            raise TrainingError(
                f"The loss of {self.name} is not finite by step {done}. Try a lower learning rate "
                f"(--set lr={self.plan.lr / 10:.0e}), smaller penalties, or --set scaling=robust."
            )
