"""A column of entities, as what each one's earlier rows say: how often, how lately, and with what outcome."""

import math
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import ClassVar, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.parsing.cells import is_missing
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Places
from driftwise.data.table import RawColumn
from driftwise.errors import require
from driftwise.features.category_column import MOST_CATEGORIES, loose_spelling
from driftwise.features.column_encoder import ColumnContext, Encoded
from driftwise.features.ledger import Ledger
from driftwise.wording import counted

MOST_ENTITIES = 200_000
_MOST_CLASSES_TRACKED = 8
_SHORTEST_HALF_LIFE = 4.0
_NO_ENTITY = 0


@dataclass(frozen=True, eq=False)
class HistoryEncoder:
    """A training row is shown the periods that ended `horizon` before its own, as a future row will be.

    Attributes:
        keys: the sorted hashes of the entities, which have the same places in the ledger.
        tracked: the classes whose shares are kept; none where the target is a number.
    """

    kind: ClassVar[str] = "entity"

    name: str
    keys: np.ndarray
    tracked: np.ndarray
    n_classes: int
    horizon: int
    ledger: Ledger

    def __post_init__(self) -> None:
        shape = len(self.keys), max(1, len(self.tracked))
        require(self.ledger.sums.shape == shape and len(self.keys) > 0, "the entities")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> tuple[Self, Encoded] | str:
        of_rows, period, n_classes = entity_keys(column), context.places.period, context.n_classes
        commonest = np.argsort(-np.bincount(context.y), kind="stable") if n_classes else np.zeros(0, int)
        tracked = np.ones(1, int) if n_classes == 2 else np.sort(commonest[:_MOST_CLASSES_TRACKED])
        keys, entity = np.unique(of_rows, return_inverse=True)
        # A power of two, so that a few more periods seldom change how the earlier rows are encoded.
        half_life = max(2.0 ** round(math.log2((np.ptp(period) + 1) / 4)), _SHORTEST_HALF_LIFE)
        ledger = Ledger.blank(len(keys), max(1, len(tracked)), half_life)
        encoder = cls(column.name, keys, tracked, n_classes, context.horizon, ledger)
        values = np.full((len(encoder.columns), len(period)), np.nan, np.float32)
        unentered = _by_period(period, of_rows != _NO_ENTITY)
        for now, rows in list(unentered):
            while unentered and unentered[0][0] <= now - context.horizon:
                encoder._enter(*unentered.pop(0), entity, context.y)
            values[:, rows] = encoder._values(entity[rows], period[rows])
        if np.isnan(values[1]).all():
            return "an identifier or free text"  # no entity ever came back
        for then, rows in unentered:
            encoder._enter(then, rows, entity, context.y)
        return encoder._bounded(), Encoded(values, keys=of_rows)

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

    def encode(self, column: RawColumn, places: Places, spellings: Spellings) -> Encoded:
        keys = entity_keys(column)
        values = self._values(self.places_of(keys), places.period)
        return Encoded(np.where(keys == _NO_ENTITY, np.nan, values).astype(np.float32), keys=keys)

    def places_of(self, keys: np.ndarray) -> np.ndarray:
        """-1 for an entity that is not in the ledger."""
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    def updated(self, column: RawColumn, y: np.ndarray, period: np.ndarray) -> Self:
        """A copy that has also entered these rows, which may be of any periods."""
        of_rows = entity_keys(column)
        keys = np.union1d(self.keys, of_rows)
        encoder = replace(self, keys=keys, ledger=self.ledger.take(self.places_of(keys)))
        entity = encoder.places_of(of_rows)
        for then, rows in _by_period(period, of_rows != _NO_ENTITY):
            encoder._enter(then, rows, entity, y)
        return encoder._bounded()

    def _enter(self, period: int, rows: np.ndarray, entity: np.ndarray, y: np.ndarray) -> None:
        outcomes = y[rows, None] == self.tracked if len(self.tracked) else y[rows, None]
        self.ledger.enter(period, entity[rows], outcomes * 1.0, y[rows] if self.n_classes > 2 else None)

    def _values(self, entity: np.ndarray, period: np.ndarray) -> np.ndarray:
        values = self.ledger.read(entity, period, self.horizon)
        if self.n_classes > MOST_CATEGORIES:
            values[-1, values[-1] >= MOST_CATEGORIES] = np.nan
        return values

    def _bounded(self) -> Self:
        """With the entities that have the most recent rows."""
        standing = self.ledger.counts_at(np.arange(len(self.keys)), self.ledger.last.max())
        kept = np.sort(np.argsort(-standing, kind="stable")[: min(MOST_ENTITIES, (standing > 0).sum())])
        return replace(self, keys=self.keys[kept], ledger=self.ledger.take(kept))


def entity_keys(column: RawColumn) -> np.ndarray:
    """A hash for each row, so that a model file holds nobody's name or number."""
    text, index = column.distinct
    spelled = (loose_spelling(cell).encode(errors="replace") for cell in text.to_pylist())
    keys = np.frombuffer(b"".join(blake2b(cell, digest_size=8).digest() for cell in spelled), "<u8")
    return np.where(is_missing(text), np.uint64(_NO_ENTITY), keys)[index]


def _by_period(period: np.ndarray, chosen: np.ndarray) -> list[tuple[int, np.ndarray]]:
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(period[rows], kind="stable")]
    periods, starts = np.unique(period[rows], return_index=True)
    return list(zip(periods.tolist(), np.split(rows, starts[1:]), strict=False))
