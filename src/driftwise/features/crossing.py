"""Two categorical columns as one, where a series is known by both: a product in a shop, say."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.context import Context
from driftwise.data.domains import Column, Domains
from driftwise.data.groups import centred, explained_share
from driftwise.features.transforms import R, Transform

_MOST_CODES = 255
_MOST_COLUMNS = 6
_ROWS = 10_000
_LEAST_SHARE = 0.05  # of the variance that the two columns leave when each acts alone
_LEAST_COVERED = 0.9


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
        telling = sorted(categorical, key=lambda at: -explained_share(y, codes[at]))[:_MOST_COLUMNS]
        best, found = _LEAST_SHARE, type(self)()
        for pair in combinations(sorted(telling), 2):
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
