"""What every encoder of an input column is told, and what it offers."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.table import RawColumn


@dataclass(frozen=True)
class ColumnContext:
    """What is known at `fit` besides a column's cells.

    Attributes:
        y, time: each row's encoded target, and its time in periods.
        decimal: the decimal mark, if the user gave it or the table shows it.
        declared: whether the user or the column's type chose the encoder, which then does not second-guess.
    """

    y: np.ndarray
    time: np.ndarray
    decimal: str | None = None
    declared: bool = False


class ColumnEncoder(Protocol):
    """Turns one input column into one or several numeric columns, by a rule that is fixed at `fit`."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | str:
        """An encoder, or the reason to leave the column out."""

    def encode(self, column: RawColumn) -> np.ndarray:
        """float32, as (column, row)."""

    def describe(self) -> str:
        """What is particular about the way that it reads, in a few words, or nothing."""
