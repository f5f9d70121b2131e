"""The terms of an additive model: each column as a curve, each category, and a few products of two."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.context import Context
from driftwise.data.domains import Column, Domains, Rows
from driftwise.data.groups import centred, explained_share
from driftwise.features.dense import DenseEncoder
from driftwise.features.transforms import PiecewiseLinearEncoding, R, Transform

_MOST_CODES = 255
_MOST_COLUMNS = 6
_ROWS = 10_000
_LEAST_SHARE = 0.05  # of the variance that the two columns leave when each acts alone
_LEAST_COVERED = 0.9
_MOST_INDICATORS = 500
_COLUMNS_SEARCHED = 16
_MOST_PRODUCTS = 24
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Crossing(Transform):
    """Adds the pair that acts most on a numeric target together, if any does. `codes` is (code, 2)."""

    columns: tuple[int, ...] = ()
    codes: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    def fit(self, data: Domains, context: Context) -> Self:
        data = data.sample(_ROWS)
        y = centred(pd.Series(data.y).rank(pct=True).to_numpy(), pd.factorize(data.period)[0])
        categorical = [at for at, column in enumerate(data.columns) if column.n_categories > 1]
        codes = {at: np.nan_to_num(data.x[:, at], nan=_MOST_CODES).astype(np.int64) for at in categorical}
        strongest = sorted(categorical, key=lambda at: -explained_share(y, codes[at]))[:_MOST_COLUMNS]
        best, found = _LEAST_SHARE, type(self)()
        for pair in combinations(sorted(strongest), 2):
            left, key = y, codes[pair[0]] * (_MOST_CODES + 1) + codes[pair[1]]
            for at in pair * 3:
                left = centred(left, codes[at])
            known = np.maximum(codes[pair[0]], codes[pair[1]]) < _MOST_CODES
            commonest = pd.Series(key[known]).value_counts()[:_MOST_CODES]
            if commonest.sum() >= _LEAST_COVERED * len(y) and (share := explained_share(left, key)) > best:
                pairs = np.column_stack(np.divmod(commonest.index.to_numpy(), _MOST_CODES + 1))
                best, found = share, type(self)(pair, pairs)
        return found

    def apply(self, rows: R) -> R:
        if not self.columns:
            return rows
        table = np.full((_MOST_CODES + 1, _MOST_CODES + 1), np.nan, np.float32)
        table[tuple(self.codes.T)] = np.arange(len(self.codes))
        own = np.nan_to_num(rows.x[:, list(self.columns)], nan=_MOST_CODES).astype(np.int64)
        x = np.column_stack([rows.x, table[tuple(own.T)]])
        return replace(rows, x=x, columns=(*rows.columns, Column("crossing", len(self.codes))))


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
