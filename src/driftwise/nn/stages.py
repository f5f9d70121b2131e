"""Calendar time as a bounded number of stages, and batches that run through them."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from torch import Tensor

from driftwise.nn.batches import ClassGroups, Feed, RowGroups, spread_draw

_MOST_STAGES = 40
_MOST_STAGES_AHEAD = 200

Periods = TypeVar("Periods", np.ndarray, Tensor)


@dataclass(frozen=True)
class Stages:
    """The steps of the recurrences, ending with the newest training period.

    A stage is one calendar period, with or without rows. Over a long span it is `width` of them, since a
    recurrence of a thousand steps is slow and learns little.
    """

    first: int
    width: int
    count: int

    @classmethod
    def spanning(cls, periods: np.ndarray) -> Self:
        span = int(periods[-1]) - int(periods[0]) + 1
        width = -(-span // _MOST_STAGES)
        count = -(-span // width)
        return cls(int(periods[-1]) + 1 - count * width, width, count)

    def of(self, period: Periods) -> Periods:
        """Each period's stage. Earlier periods get stage 0, and forecasts stop changing far ahead."""
        return ((period - self.first) // self.width).clip(min=0, max=self.count + _MOST_STAGES_AHEAD)


@dataclass(frozen=True, kw_only=True)
class Sequences:
    """Rows (seen stage, sequence, ...) of the stages that have any.

    Attributes:
        seen: the numbers of those stages.
        weight: the share of all sample weight that each of them holds.
        progress: the share of training that is done.
    """

    x: Tensor
    y: Tensor
    seen: Tensor
    weight: Tensor
    progress: float = 1.0


class SequenceSampler:
    """Draws from every stage at every step."""

    def __init__(self, feed: Feed, n_sequences: int, steps: int) -> None:
        self.feed, self.n_sequences, self.steps = feed, n_sequences, steps
        stages = Stages.spanning(feed.data.periods)
        self.groups = RowGroups(stages.of(feed.data.period), stages.count, feed.data.weight)
        self.seen = np.flatnonzero(self.groups.sizes)
        shares = self.groups.weights[self.seen] / self.groups.weights.sum()
        self._on_device = {"seen": feed.tensor(self.seen), "weight": feed.tensor(shares.astype(np.float32))}

    def draw(self, step: int) -> Sequences:
        rows = self.groups.draw(self.seen, self.n_sequences, self.feed.rng)
        x, y = self.feed.read(rows), self.feed.tensor(self.feed.data.y[rows])
        return Sequences(x=x, y=y, progress=step / self.steps, **self._on_device)


@dataclass(frozen=True, kw_only=True)
class Visit:
    """Rows (row, ...) of one stage.

    Attributes:
        previous: the stage that was visited before this one, or -1.
        n_earlier: how many stages were.
        progress: the share of all the visits' steps that is done.
    """

    x: Tensor
    y: Tensor
    stage: int
    previous: int
    n_earlier: int
    progress: float


class VisitSampler:
    """Visits the stages from `since` on, oldest first.

    Each gets steps in proportion to its weight, as a fixed number of epochs would give it, so that a period
    of three rows is not learned by heart. The last step is always the newest stage's.

    A class that a stage lacks would be forgotten, so it gets its overall share of the rows, borrowed.
    """

    def __init__(self, feed: Feed, n_rows: int, steps: int, since: int = 0) -> None:
        self.feed, self.n_rows = feed, n_rows
        stages = Stages.spanning(feed.data.periods)
        self.groups = RowGroups(stages.of(feed.data.period), stages.count, feed.data.weight)
        earlier_steps = spread_draw(self.groups.weights[since:], steps, feed.rng)[:-1]
        self.schedule = np.append(since + earlier_steps, stages.count - 1)
        self.visited = np.unique(self.schedule)
        self.by_class = (
            ClassGroups(stages.of(feed.data.period), stages.count, feed.data) if feed.data.classes else None
        )

    def draw(self, step: int) -> Visit:
        stage = self.schedule[step]
        rows = self.groups.draw(np.asarray(stage), self.n_rows, self.feed.rng)
        if own := self.by_class:
            lacking = (own.sizes[own.cells[stage]] == 0) * own.weights[own.cells].sum(axis=0)
            if count := round(self.n_rows * lacking.sum() / own.weights.sum()):
                classes = spread_draw(lacking, count := min(count, self.n_rows - 1), self.feed.rng)
                rows[:count] = own.draw(own.borrowed[stage, classes], 1, self.feed.rng)[:, 0]
        n_earlier = int(np.searchsorted(self.visited, stage))
        return Visit(
            x=self.feed.read(rows),
            y=self.feed.tensor(self.feed.data.y[rows]),
            stage=int(stage),
            previous=int(self.visited[n_earlier - 1]) if n_earlier else -1,
            n_earlier=n_earlier,
            progress=step / len(self.schedule),
        )
