"""The terms of an additive model: each column as a curve, each category, and a few products of two."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.features.crossing import Crossing
from driftwise.features.dense import DenseEncoder
from driftwise.features.piecewise_linear import PiecewiseLinearEncoding

_MOST_INDICATORS = 500
_COLUMNS_SEARCHED = 16
_MOST_PRODUCTS = 24
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class AdditiveTerms:
    """`pairs` (product, 2) are places among the encoder's columns."""

    crossing: Crossing
    encoder: DenseEncoder
    ramps: PiecewiseLinearEncoding
    pairs: np.ndarray

    @classmethod
    def fit(cls, data: Domains) -> Self:
        """The products are those that go best with the target within periods, where drift cannot mislead."""
        crossing = Crossing().fit(data, Context())
        data = crossing.apply(data)
        sizes = np.array([column.n_categories for column in data.columns])
        each = max(
            most for most in range(1, 256) if sizes.clip(max=most).sum() <= _MOST_INDICATORS or most == 1
        )
        encoder = DenseEncoder.fit(data, "log", each)
        ramps = PiecewiseLinearEncoding().fit(data, Context())
        sample = data.sample(5000)
        x = encoder.transform(sample.x).astype(np.float64)
        period = np.unique(sample.period, return_inverse=True)[1]

        def links(columns: np.ndarray, y: np.ndarray) -> np.ndarray:
            y = y - (np.bincount(period, y) / np.bincount(period))[period]
            return abs(y @ columns) / (columns.std(axis=0) + 0.1)

        searched = np.argsort(-links(x, sample.y) - 1e-9 * x.var(axis=0), kind="stable")[:_COLUMNS_SEARCHED]
        pairs = np.array([*combinations(np.sort(searched), 2)], np.int64).reshape(-1, 2)
        design = np.column_stack([np.ones(len(x)), x[:, searched]])
        left = sample.y - design @ np.linalg.lstsq(design, sample.y, rcond=None)[0]
        best = np.argsort(-links(x[:, pairs[:, 0]] * x[:, pairs[:, 1]], left), kind="stable")
        return cls(crossing, encoder, ramps, pairs[best[: min(_MOST_PRODUCTS, len(data) // 50)]])

    def of(self, rows: Rows) -> np.ndarray:
        """float32 (row, term). The scaled numeric columns come first."""
        rows = self.crossing.apply(rows)
        x = self.encoder.transform(rows.x)
        ramps = self.ramps.apply(rows).x[:, rows.x.shape[1] :]
        return np.hstack([x, ramps, x[:, self.pairs[:, 0]] * x[:, self.pairs[:, 1]] / 4])

    def summed(self, rows: Rows, coefficients: np.ndarray) -> np.ndarray:
        starts = range(0, max(1, len(rows)), _ROWS_AT_ONCE)
        return np.concatenate(
            [self.of(rows.take(slice(at, at + _ROWS_AT_ONCE))) @ coefficients for at in starts]
        )
