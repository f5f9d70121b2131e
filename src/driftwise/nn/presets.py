"""How long each preset trains, at what rate and on how many rows."""

import math
from dataclasses import dataclass

import numpy as np

from driftwise.nn.networks import Blueprint

_PAPER_RATES = {"linear": 1e-3, "mlp": 5e-5, "mnist": 1e-3, "resnet18": 5e-5}
_COMPACT_RATES = {"linear": 1e-2, "mlp": 3e-3, "mnist": 2e-3, "resnet18": 2e-3}
_POOLED_RATE = 8e-3
_WARM_UP_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The schedule of one fit. A step draws `batch_size` rows from each of `periods_per_step` periods."""

    steps: int
    lr: float
    batch_size: int
    periods_per_step: int
    cosine_decay: bool
    n_checkpoints: int
    warm_up_steps: int = 0

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * self.periods_per_step

    def decay(self, step: int) -> float:
        """The share of `lr` at this step under cosine decay. A warm-up is at most a tenth of the steps."""
        rise = (step + 1) / max(1, min(self.warm_up_steps, self.steps // 10))
        return min(1, rise) * (1 + math.cos(math.pi * step / self.steps)) / 2


def preset_plan(blueprint: Blueprint, n_rows: int) -> Plan:
    """`paper` is fixed. `compact` keeps the cost of a step fixed, and takes more steps on more rows."""
    n_periods = len(blueprint.periods)
    if blueprint.preset == "paper":
        return Plan(
            steps=5000,
            lr=_PAPER_RATES[blueprint.kind],
            batch_size=48 if blueprint.kind == "mnist" else 24,
            periods_per_step=min(n_periods, 40),
            cosine_decay=False,
            n_checkpoints=50,
        )
    if blueprint.image_recipe:
        rows_per_step, most_periods, steps = 64, 20, np.clip(16 * math.sqrt(n_rows), 400, 5000)
    elif blueprint.images:
        rows_per_step, most_periods, steps = 100, 20, np.clip(1.5 * n_rows / 100, 600, 2000)
    else:
        rows_per_step, most_periods, steps = 256, 32, np.clip(8 * n_rows / 256, 1000, 5000)
    periods_per_step = min(n_periods, most_periods)
    return Plan(
        steps=math.ceil(steps),
        lr=_POOLED_RATE if blueprint.pooled else _COMPACT_RATES[blueprint.kind],
        batch_size=rows_per_step // periods_per_step,
        periods_per_step=periods_per_step,
        cosine_decay=True,
        n_checkpoints=10,
        warm_up_steps=_WARM_UP_STEPS if blueprint.pooled else 0,
    )
