"""Numeric columns as ramps between their quantiles, so that a network can cut a column as sharply as a tree.

This is the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022).
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.features.transforms import R, Transform

_MOST_RAMPS = 96
_MOST_A_COLUMN = 8
_ROWS_FOR_QUANTILES = 20_000


@dataclass(frozen=True)
class PiecewiseLinearEncoding(Transform):
    """Each rises from 0 to 1 as its column goes from `low` to `high`. A wide table gets none."""

    column: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    low: np.ndarray = field(default_factory=lambda: np.zeros(0))
    high: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def fit(self, data: Domains, context: Context) -> Self:
        count = min(_MOST_A_COLUMN, _MOST_RAMPS // max(1, data.x.shape[1]))
        found = []
        for at, values in enumerate(data.x[:: 1 + len(data) // _ROWS_FOR_QUANTILES].T.astype(np.float64)):
            if not data.columns[at].categorical and not np.isnan(values).all():
                edges = np.unique(np.nanquantile(values, np.linspace(0.02, 0.98, count + 1)))
                found += [(at, *ends) for ends in pairwise(edges) if len(edges) > 2]
        column, low, high = np.array(found).reshape(-1, 3).T
        return type(self)(column.astype(np.int64), low, high)

    def apply(self, rows: R) -> R:
        heights = ((rows.x[:, self.column] - self.low) / (self.high - self.low)).clip(0, 1)
        return rows.with_columns(np.where(np.isnan(heights), 0.5, heights), ["ramp"] * len(self.column))
