"""Running statistics of each entity's rows, in which the older ones fade."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.errors import require

# An entity is believed half-way once it has this many rows.
_PRIOR_ROWS = 6.0
_ROWS_OF_A_LEVEL = 50.0
_LARGEST_OUTCOME = 8.0


@dataclass(frozen=True, eq=False)
class Ledger:
    """Outcomes are kept as deviations from their period's mean, so that the level's drift is no entity's.

    `enter` changes the arrays in place.

    Attributes:
        counts, sums: each entity's rows and their outcomes, faded up to its `last` period.
        latest: its mean outcome in that period or, among several classes, its last label.
        level: the rows behind the newest estimate of the outcomes' means and variances, and those two.
    """

    half_life: float
    counts: np.ndarray
    sums: np.ndarray
    last: np.ndarray
    latest: np.ndarray
    level: np.ndarray

    def __post_init__(self) -> None:
        alike = self.counts.shape == self.last.shape == self.latest.shape == self.sums.shape[:1]
        require(alike and self.level.shape == (3, self.sums.shape[1]) and self.half_life >= 1, "the entities")

    @classmethod
    def blank(cls, n_entities: int, width: int, half_life: float) -> Self:
        counts, latest = np.zeros((2, n_entities), np.float32)
        sums, last = np.zeros((n_entities, width), np.float32), np.zeros(n_entities, np.int32)
        return cls(half_life, counts, sums, last, latest, np.zeros((3, width)))

    def take(self, places: np.ndarray) -> Self:
        """A copy with these entities. The place -1 gives a blank one."""
        taken = [part[places] for part in (self.counts, self.sums, self.last, self.latest)]
        for part in taken:
            part[places < 0] = 0
        counts, sums, last, latest = taken
        return type(self)(self.half_life, counts, sums, last, latest, self.level.copy())

    def enter(self, period: int, entity: np.ndarray, outcomes: np.ndarray, labels: np.ndarray | None) -> None:
        """Add rows of one period, which may be older than others that have been entered."""
        seen, index, sizes = np.unique(entity, return_inverse=True, return_counts=True)
        sums = np.column_stack([np.bincount(index, one) for one in self._deviations(outcomes).T])
        latest = sums[:, 0] / sizes
        if labels is not None:
            latest[index] = labels
        last = np.where(self.counts[seen] > 0, np.maximum(self.last[seen], period), period)
        old, new = self._fading(last - self.last[seen]), self._fading(last - period)
        self.counts[seen] = old * self.counts[seen] + new * sizes
        self.sums[seen] = old[:, None] * self.sums[seen] + new[:, None] * sums
        self.latest[seen] = np.where(last == period, latest, self.latest[seen])
        self.last[seen] = last

    def read(self, entity: np.ndarray, period: np.ndarray, horizon: int) -> np.ndarray:
        """(value, row): how often, periods since, each usual outcome, and the latest outcome.

        An entity without rows is an average one. None is shown as more recent than `horizon`, since no
        training row could be.
        """
        known = (entity >= 0) & (self.counts[entity] > 0)
        since = np.maximum(period - self.last[entity], horizon)
        fading = known * self._fading(since - horizon)
        counts = self.counts[entity] * fading
        usual = self.sums[entity].T * fading / (counts + _PRIOR_ROWS)
        since, latest = np.where(known, [since, self.latest[entity]], np.nan)
        return np.vstack([np.log1p(counts), since, usual, latest])

    def counts_at(self, entity: np.ndarray, period: int) -> np.ndarray:
        return self.counts[entity] * self._fading(period - self.last[entity])

    def _fading(self, age: np.ndarray) -> np.ndarray:
        return 0.5 ** (age / self.half_life).clip(0, 100)

    def _deviations(self, outcomes: np.ndarray) -> np.ndarray:
        """From the period's mean, in its spreads. A period of few rows borrows from those before it."""
        rows, mean, variance = self.level
        share = len(outcomes) / (len(outcomes) + rows)
        mean += share * (outcomes.mean(axis=0) - mean)
        variance += share * (((outcomes - mean) ** 2).mean(axis=0) - variance)
        rows[:] = np.minimum(rows + len(outcomes), _ROWS_OF_A_LEVEL)
        return ((outcomes - mean) / np.sqrt(variance + 1e-300)).clip(-_LARGEST_OUTCOME, _LARGEST_OUTCOME)
