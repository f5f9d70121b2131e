"""Batches that hold the same number of rows from each of several periods.

Rows are drawn with replacement, in proportion to their weights. So a loss needs no weights of its own, and
a period smaller than the batch is no special case.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from driftwise.data.domains import Domains
from driftwise.nn.inputs import Reader
from driftwise.nn.presets import Plan


@dataclass(frozen=True, kw_only=True)
class PeriodBatch:
    """One step's rows, oldest period first. A period with more than its share of rows may come twice.

    Attributes:
        x: float32 (period, row, ...).
        y: int64 (period, row).
        period: int64 (period,), counted in calendar time.
        step/steps: how many updates came before this one, and how many there will be in all.
    """

    x: Tensor
    y: Tensor
    period: Tensor
    step: int = 0
    steps: int = 1


class Sampler(Protocol):
    def draw(self, step: int) -> Any: ...


@dataclass(frozen=True)
class Feed:
    """What a sampler draws from, and with."""

    data: Domains
    read: Reader
    device: torch.device
    rng: np.random.Generator

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)


class RowGroups:
    """Rows sorted into numbered groups, for weighted draws from many groups at once."""

    def __init__(self, group: np.ndarray, n_groups: int, weight: np.ndarray) -> None:
        self.sizes = np.bincount(group, minlength=n_groups)
        self.weights = np.bincount(group, weight, minlength=n_groups)
        self._order = np.argsort(group, kind="stable")
        self._starts = np.cumsum(self.sizes) - self.sizes
        # Every group that has rows spans one unit of this scale, however light it is beside the others.
        self._scale = np.cumsum((weight / self.weights[group])[self._order])
        self._offsets = np.cumsum(self.sizes > 0) - 1

    def members(self, group: int) -> np.ndarray:
        return self._order[self._starts[group] :][: self.sizes[group]]

    def draw(self, groups: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Row numbers shaped (*groups.shape, count). An empty group gives rows of another, to be masked."""
        groups = groups[..., None]
        found = np.searchsorted(self._scale, self._offsets[groups] + rng.random((*groups.shape[:-1], count)))
        first = self._starts[groups]
        return self._order[np.minimum(np.maximum(found, first), first + self.sizes[groups] - 1)]


class ClassGroups(RowGroups):
    """Rows by slot and class.

    Attributes:
        cells: (slot, class) the number of each group.
        borrowed: the same, but an empty one's is that of its class's latest earlier slot, or else its first.
    """

    def __init__(self, slot: np.ndarray, n_slots: int, data: Domains) -> None:
        super().__init__(slot * data.n_classes + data.y, n_slots * data.n_classes, data.weight)
        self.cells = np.arange(len(self.sizes)).reshape(n_slots, -1)
        filled = self.sizes[self.cells] > 0
        first = self.cells[filled.argmax(axis=0), np.arange(data.n_classes)]
        self.borrowed = np.maximum.accumulate(np.where(filled, self.cells, first))


def spread_draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic sampling: ascending indices in proportion to weight. Equal weights are drawn equally."""
    scale = np.cumsum(weights)
    return np.searchsorted(scale[:-1], (np.arange(count) + rng.random()) * (scale[-1] / count), side="right")


class PeriodSampler:
    """Draws periods in proportion to their weight, so that the mean over a batch estimates the risk."""

    def __init__(self, feed: Feed, plan: Plan) -> None:
        self.feed, self.plan = feed, plan
        self.periods, slot = np.unique(feed.data.period, return_inverse=True)
        self.groups = RowGroups(slot, len(self.periods), feed.data.weight)

    def draw(self, step: int) -> PeriodBatch:
        feed = self.feed
        slots = spread_draw(self.groups.weights, self.plan.periods_per_step, feed.rng)
        rows = self.groups.draw(slots, self.plan.batch_size, feed.rng)
        return PeriodBatch(
            x=feed.read(rows),
            y=feed.tensor(feed.data.y[rows]),
            period=feed.tensor(self.periods[slots]),
            step=step,
            steps=self.plan.steps,
        )
