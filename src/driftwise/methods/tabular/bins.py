"""Columns cut into bins before boosting, since scikit-learn's own cut is slow for weighted rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.data.domains import Rows

_MOST_BINS = 254
_ROWS_FOR_EDGES = 100_000


@dataclass(frozen=True)
class Bins:
    """The columns that vary, the categorical ones first, as scikit-learn orders them itself.

    Attributes:
        marks: for each, the category codes that were seen, or the edges between its bins.
    """

    n_columns: int
    n_categorical: int
    columns: list[int]
    marks: list[np.ndarray]

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        categorical, numeric = {}, {}
        for at, column in enumerate(rows.columns):
            values = rows.x[:: 1 if column.categorical else 1 + len(rows) // _ROWS_FOR_EDGES, at]
            present = values[~np.isnan(values)].astype(np.float64)
            distinct = np.unique(present)
            if len(distinct) + (len(present) < len(values)) < 2:
                continue
            if column.categorical:
                categorical[at] = distinct
                continue
            if len(distinct) > _MOST_BINS:
                cuts = np.quantile(present, np.linspace(0, 1, _MOST_BINS + 1)[1:-1], method="lower")
                below = np.unique(np.searchsorted(distinct[:-1], cuts).clip(max=len(distinct) - 2))
            else:
                below = np.arange(len(distinct) - 1)
            numeric[at] = (distinct[below] + distinct[below + 1]) / 2
        marks = categorical | numeric
        return cls(len(rows.columns), len(categorical), list(marks), list(marks.values()))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Each value's bin number; NaN for a missing value or an unseen category."""
        binned = np.empty((len(x), len(self.columns)), order="F")
        for feature, (column, marks) in enumerate(zip(self.columns, self.marks, strict=True)):
            values = x[:, column].astype(np.float64)
            usable = np.isin(values, marks) if feature < self.n_categorical else ~np.isnan(values)
            binned[:, feature] = np.where(usable, np.searchsorted(marks, values), np.nan)
        return binned
