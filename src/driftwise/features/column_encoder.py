"""What every encoder of an input column is told, and what it offers."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.periods import Places
from driftwise.data.table import RawColumn, Table
from driftwise.data.words import Words


@dataclass(frozen=True)
class ColumnContext:
    """What is known at `fit` besides a column's cells.

    Attributes:
        y, places: each row's encoded target, and its time.
        n_classes: none where the targets are numbers.
        spelling: that of the time column, if there is one.
        decimal: the decimal mark, if the user gave it or the table shows it.
        declared: whether the user or the column's type chose the encoder, which then does not second-guess.
        vetted: whether these rows are part of a table that has been checked as a whole.
        delay: as in `Domains`.
    """

    y: np.ndarray
    places: Places
    n_classes: int = 0
    horizon: int = 1
    spelling: TimeSpelling | None = None
    decimal: str | None = None
    declared: bool = False
    vetted: bool = False
    delay: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        delay = None if self.delay is None else self.delay[rows]
        return replace(self, y=self.y[rows], places=self.places.take(rows), delay=delay)


@dataclass(frozen=True)
class TargetContext:
    """What is known at `fit` besides the targets.

    Attributes:
        table, inputs, places: the rows, the places of their input columns, and their times.
        bounds: the range that the user stated for numbers.
        vetted: whether these are part of a table that has been checked as a whole.
    """

    table: Table
    inputs: list[int]
    places: Places
    bounds: tuple[float, float] | None = None
    vetted: bool = False


class ColumnEncoder(Protocol):
    """Turns one input column into a numeric column, cell by cell, by a rule that is fixed at `fit`."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | str:
        """An encoder, or the reason to leave the column out."""

    def encode(self, column: RawColumn) -> np.ndarray:
        """float32, as (column, row)."""

    def encode_plain(self, cells: list[Any] | None) -> np.ndarray | None:
        """The same, more quickly, from `few_cells`; None unless they are all plain."""

    def describe(self) -> str:
        """What is particular about the way that it reads, in a few words, or nothing."""


class Encoded(NamedTuple):
    """`values` are float32, as (column, row). `keys` are the hashes of the rows' entities."""

    values: np.ndarray
    words: Words | None = None
    keys: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Encoded":
        keys = None if self.keys is None else self.keys[rows]
        return Encoded(self.values[:, rows], self.words and self.words.take(rows), keys)


class DerivedEncoder(Protocol):
    """Makes columns that depend on more than a cell: on the row's time, on earlier rows, or on a vocabulary.

    Attributes:
        kind: what the input column is taken for: "date", "entity" or "text".
    """

    kind: ClassVar[str]

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> tuple[Self, Encoded] | str:
        """An encoder and the training rows as they are to be learned from, or the reason for none."""

    def encode(self, column: RawColumn, places: Places, spellings: Spellings) -> Encoded: ...

    def describe(self) -> str: ...
