"""Encoders that need only a cell and its row's time: what each is told, and what it offers."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.periods import Places
from driftwise.data.table import RawColumn
from driftwise.data.words import Words
from driftwise.plan.findings import Finding


@dataclass(frozen=True)
class ColumnContext:
    """What is known at `fit` besides a column's cells.

    Attributes:
        n_classes: none where the targets are numbers.
        spelling: that of the time column, if there is one.
        decimal: the decimal mark, if the user gave it or the table shows it.
        exact: whether letter case tells the column's values apart.
    """

    places: Places
    n_classes: int = 0
    spelling: TimeSpelling | None = None
    decimal: str | None = None
    exact: bool = False


class ColumnEncoder(Protocol):
    """Turns one input column into a numeric column, cell by cell, by a rule that is fixed at `fit`."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | Finding:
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

    def encode(self, column: RawColumn, places: Places, spellings: Spellings) -> Encoded: ...

    def describe(self) -> str: ...
