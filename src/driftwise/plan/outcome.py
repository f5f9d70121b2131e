"""How much a column tells of the target, beyond what the period does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftwise.data.groups import centred, explained_share, quantile_groups
from driftwise.data.periods import Places

# Periods of fewer rows are pooled into a few blocks of time.
_ROWS_OF_A_PERIOD, _ROWS_OF_A_BLOCK, _MOST_BLOCKS = 20, 60, 12
_MOST_CLASSES = 4


@dataclass(frozen=True)
class Outcome:
    """`y` holds numbers, or the codes of `n_classes`."""

    y: np.ndarray
    n_classes: int
    places: Places

    @cached_property
    def period(self) -> np.ndarray:
        periods, index = np.unique(self.places.period, return_inverse=True)
        if len(periods) <= len(index) / _ROWS_OF_A_PERIOD:
            return index
        return quantile_groups(self.places.time, min(_MOST_BLOCKS, len(index) // _ROWS_OF_A_BLOCK))

    @cached_property
    def responses(self) -> np.ndarray:
        """(response, row): whether each has one of the commonest classes, or its number's rank."""
        if not self.n_classes:
            return 1.0 * np.sort(self.y).searchsorted(self.y)[None]
        return 1.0 * (self.y == np.argsort(-np.bincount(self.y))[:_MOST_CLASSES, None])

    @cached_property
    def _within_periods(self) -> list[np.ndarray]:
        return [left for one in self.responses if (left := centred(one, self.period)).any()]

    def explained(self, group: np.ndarray) -> np.ndarray:
        """The share of each response that the groups explain within periods."""
        return np.array([explained_share(one, group) for one in self._within_periods] or [0.0])

    def explained_alone(self, group: np.ndarray) -> float:
        """By how much the groups alone leave less than the periods alone do, on average."""
        left = [
            (1 - explained_share(one, group)) * one.var() / (centred(one, self.period).var() + 1e-12)
            for one in self.responses
        ]
        return float(1 - np.mean(left))

    def is_told_by(self, group: np.ndarray, least: float) -> bool:
        """Whether they explain more than this share of one, by three standard errors."""
        error = np.sqrt(2 * np.count_nonzero(np.bincount(group))) / len(group)
        return bool(self.explained(group).max() > least + 3 * error)
