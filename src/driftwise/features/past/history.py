"""A column of entities, as what each one's earlier rows say: how often, how lately, and with what outcome."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from driftwise.data.capacity import MOST_CATEGORIES
from driftwise.data.domains import Column
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import require
from driftwise.features.cells import Encoded
from driftwise.features.past.known import Known, Labels
from driftwise.plan.keys import NO_KEY, Key, places_among
from driftwise.wording import counted

# An entity is believed half-way once it has this many rows.
_PRIOR_ROWS = 6.0
_ROWS_OF_A_LEVEL = 50.0
_LARGEST_OUTCOME = 8.0
MOST_ENTITIES = 200_000
_MOST_CLASSES_TRACKED = 8
_SHORTEST_HALF_LIFE = 4.0


@dataclass(frozen=True, eq=False)
class EntityHistory:
    """Outcomes are kept as deviations from their period's mean, so that the level's drift is no entity's.

    `enter` and `correct` change the arrays in place.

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

    def correct(
        self, period: np.ndarray, entity: np.ndarray, change: np.ndarray, labels: np.ndarray | None
    ) -> None:
        """Move the outcomes of rows that have been entered by `change`, in standard deviations."""
        change, newest = change.clip(-_LARGEST_OUTCOME, _LARGEST_OUTCOME), period == self.last[entity]
        np.add.at(self.sums, entity, self._fading(self.last[entity] - period)[:, None] * change)
        if labels is None:
            np.add.at(
                self.latest, entity[newest], change[newest, 0] / np.bincount(entity[newest])[entity[newest]]
            )
        else:
            self.latest[entity[newest]] = labels[newest]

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


@dataclass(frozen=True, eq=False)
class HistoryEncoder:
    """A training row is shown the labels that were final `horizon` periods before, as a future row will be.

    Attributes:
        keys: the sorted hashes of the entities, which have the same places in the history.
        tracked: the classes whose shares are kept; none where the target is a number.
    """

    kind: ClassVar[str] = "entity"

    key: Key
    keys: np.ndarray
    tracked: np.ndarray
    n_classes: int
    horizon: int
    history: EntityHistory

    def __post_init__(self) -> None:
        shape = len(self.keys), max(1, len(self.tracked))
        require(self.history.sums.shape == shape and len(self.keys) > 0, "the entities")

    @classmethod
    def fit(cls, key: Key, known: Known) -> tuple[Self, Encoded] | None:
        of_rows, period, n_classes = key.of(known.table), known.places.period, known.n_classes
        tracked = (
            np.ones(1, int) if n_classes == 2 else np.sort(known.commonest_classes()[:_MOST_CLASSES_TRACKED])
        )
        keys, entity = np.unique(of_rows, return_inverse=True)
        # A power of two, so that a few more periods seldom change how the earlier rows are encoded.
        half_life = max(2.0 ** round(math.log2((np.ptp(period) + 1) / 4)), _SHORTEST_HALF_LIFE)
        history = EntityHistory.blank(len(keys), max(1, len(tracked)), half_life)
        encoder = cls(key, keys, tracked, n_classes, known.horizon, history)
        values = np.empty((len(encoder.columns), len(period)), np.float32)
        for due, rows in known.replay():
            encoder._enter(due, entity)
            values[:, rows] = encoder._values(of_rows[rows], entity[rows], period[rows])
        return None if np.isnan(values[1]).all() else (encoder.bounded(), Encoded(values, keys=of_rows))

    @property
    def name(self) -> str:
        return self.key.names[0]

    @property
    def columns(self) -> tuple[Column, ...]:
        outcomes = [f"usual outcome {at + 1}" for at in range(len(self.tracked))]
        parts = ["how often", "periods since", *(outcomes if len(outcomes) > 1 else ["usual outcome"])]
        n_codes = min(self.n_classes, MOST_CATEGORIES) if self.n_classes > 2 else 0
        return (
            *(Column(f"{self.name}: {part}", 0, self.name, "history") for part in parts),
            Column(f"{self.name}: latest outcome", n_codes, self.name, "history"),
        )

    def describe(self) -> str:
        return f"the earlier rows of {counted(len(self.keys), 'value')}"

    def encode(self, table: Table, places: Places) -> Encoded:
        keys = self.key.of(table)
        return Encoded(self._values(keys, places_among(self.keys, keys), places.period), keys=keys)

    def updated(self, known: Known, most: int | None = None) -> Self:
        of_rows = self.key.of(known.table)
        keys = np.union1d(self.keys, of_rows)
        encoder = replace(self, keys=keys, history=self.history.take(places_among(self.keys, keys)))
        encoder._enter(known.at_the_end(), keys.searchsorted(of_rows))
        return encoder.bounded(most)

    def corrected(self, table: Table, old: np.ndarray, new: np.ndarray, period: np.ndarray) -> Self:
        """A copy in which rows that were entered with the `old` targets have the `new` ones."""
        history, entity = (
            self.history.take(np.arange(len(self.keys))),
            places_among(self.keys, self.key.of(table)),
        )
        change = (self._outcomes(new) - self._outcomes(old)) / np.sqrt(history.level[2] + 1e-12)
        known = entity >= 0
        history.correct(
            period[known], entity[known], change[known], new[known] if self.n_classes > 2 else None
        )
        return replace(self, history=history)

    def _outcomes(self, y: np.ndarray) -> np.ndarray:
        return 1.0 * (y[:, None] == self.tracked if len(self.tracked) else y[:, None])

    def _enter(self, due: list[Labels], entity: np.ndarray) -> None:
        for period, rows, labels in due:
            if (named := self.keys[entity[rows]] != NO_KEY).any():
                y = labels[named]
                self.history.enter(
                    period, entity[rows[named]], self._outcomes(y), y if self.n_classes > 2 else None
                )

    def _values(self, keys: np.ndarray, entity: np.ndarray, period: np.ndarray) -> np.ndarray:
        values = self.history.read(entity, period, self.horizon)
        if self.n_classes > MOST_CATEGORIES:
            values[-1, values[-1] >= MOST_CATEGORIES] = np.nan
        return np.where(keys == NO_KEY, np.nan, values).astype(np.float32)

    def bounded(self, most: int | None = None) -> Self:
        """With the entities that have the most recent rows."""
        standing = self.history.counts_at(np.arange(len(self.keys)), self.history.last.max())
        kept = np.sort(
            np.argsort(-standing, kind="stable")[: min(most or MOST_ENTITIES, (standing > 0).sum())]
        )
        return replace(self, keys=self.keys[kept], history=self.history.take(kept))
