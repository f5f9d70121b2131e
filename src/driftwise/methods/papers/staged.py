"""The two ways in which neural methods step through time: all stages at once, or one after another."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint
from driftwise.nn.batches import Feed, Sampler
from driftwise.nn.presets import Plan
from driftwise.nn.stages import SequenceSampler, Stages, VisitSampler

_PAPER_ROWS_IN_A_VISIT = 64


@dataclass(kw_only=True)
class StagedMethod(NeuralMethod):
    """Counts time in `Stages`. `paper_lr` is its own paper's rate, where that is not the `paper` preset's."""

    min_periods = 2
    paper_lr: ClassVar[float | None] = None

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        plan = super().plan(blueprint, n_rows)
        return replace(plan, lr=self.lr or self.paper_lr or plan.lr) if self.preset == "paper" else plan

    def findings(self) -> list[str]:
        width = Stages.spanning(self.net_.blueprint.periods).width
        return super().findings() + [f"Each step of its recurrences covers {width} periods."] * (width > 1)


@dataclass(kw_only=True)
class SequenceMethod(StagedMethod):
    """Every stage is in every batch, so `compact` spreads its rows over all of them."""

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        plan = super().plan(blueprint, n_rows)
        n_stages = len(np.unique(Stages.spanning(blueprint.periods).of(blueprint.periods)))
        spread = plan.batch_size if self.preset == "paper" else max(2, plan.rows_per_step // n_stages)
        return replace(plan, batch_size=self.batch_size or spread, periods_per_step=n_stages)

    def sampler(self, feed: Feed, plan: Plan) -> Sampler:
        return SequenceSampler(feed, plan.batch_size, plan.steps)


@dataclass(kw_only=True)
class VisitingMethod(StagedMethod):
    """Learns one stage after another.

    The newest stage comes last, so the rate is low and constant, and no earlier checkpoint is worth keeping.
    """

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        plan = super().plan(blueprint, n_rows)
        rows = _PAPER_ROWS_IN_A_VISIT if self.preset == "paper" else plan.rows_per_step
        plan = replace(plan, periods_per_step=1, cosine_decay=False, n_checkpoints=1)
        rate = 1e-2 if blueprint.kind == "linear" else 1e-3
        return replace(plan, lr=self.lr or rate, batch_size=self.batch_size or rows)

    def sampler(self, feed: Feed, plan: Plan) -> Sampler:
        return VisitSampler(feed, plan.batch_size, plan.steps)
