"""Sums over each entity's events up to a row's time. No later event takes part, even in the rounding."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Timeline:
    """Events gathered into *visits*, each of one entity at one time, and where each row stands among them.

    Attributes:
        visit: that of each event.
        entity, time: of each visit, sorted by both.
        moments, position: the distinct times, and a number for each visit that rises through them all.
        row_entity, row_time: of each row. An entity of -1 has no events.
        inclusive: whether a visit at a row's very time comes before it.
    """

    visit: np.ndarray
    entity: np.ndarray
    time: np.ndarray
    moments: np.ndarray
    position: np.ndarray
    row_entity: np.ndarray
    row_time: np.ndarray
    inclusive: bool

    @classmethod
    def of(
        cls, keys: np.ndarray, times: np.ndarray, row_keys: np.ndarray, row_times: np.ndarray, inclusive: bool
    ) -> Self:
        entity, names = pd.factorize(keys)
        moments, rank = np.unique(times, return_inverse=True)
        position, visit = np.unique(entity * (len(moments) + 1) + rank, return_inverse=True)
        entity, rank = np.divmod(position, len(moments) + 1)
        row_entity = np.where(np.isnan(row_times), -1, pd.Index(names).get_indexer(pd.Index(row_keys)))
        return cls(
            visit, entity.astype(np.int32), moments[rank], moments, position, row_entity, row_times, inclusive
        )

    def end(self, before: float = 0.0) -> np.ndarray:
        """For each row, the place after its entity's last visit by this long before its time."""
        rank = self.moments.searchsorted(self.row_time - before, "right" if self.inclusive else "left")
        return self.position.searchsorted(self.row_entity * (len(self.moments) + 1) + rank)

    def by_visit(self, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the events' values, or their count."""
        return np.bincount(self.visit, values, len(self.time)).astype(np.float64)

    def running(self, values: np.ndarray) -> np.ndarray:
        """Of values by visit: each entity's total so far, after a first place that holds 0."""
        return np.append(0.0, pd.Series(values).groupby(self.entity, sort=False).cumsum())


@dataclass(frozen=True)
class Spans:
    """For each row, the visits from each of several `starts` up to `end`. Its entity's begin at `first`."""

    timeline: Timeline
    first: np.ndarray
    starts: dict[str, np.ndarray]
    end: np.ndarray

    def sums(self, values: np.ndarray) -> dict[str, np.ndarray]:
        running = self.timeline.running(values)
        total, *before = (running[at * (at > self.first)] for at in (self.end, *self.starts.values()))
        return {name: total - earlier for name, earlier in zip(self.starts, before, strict=True)}

    def latest(self, values: np.ndarray, back: int = 1) -> np.ndarray:
        """Of values by visit; NaN for a row without so many."""
        at = self.end - back
        return np.append(values, np.nan)[np.where(at >= self.first, at, -1)]
