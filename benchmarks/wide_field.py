"""The candidates that compete for a place in `auto`: those that have one, and others that might."""

from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Column
from driftwise.data.groups import explained_share
from driftwise.features.dense import DenseEncoder
from driftwise.features.transforms import R, Transform
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.auto.candidates import PHASES, REPEATED, TIME, USUAL_TREES
from driftwise.methods.auto.fitting import CANDIDATES
from driftwise.methods.auto.number_candidates import ADDITIVE, LEVEL
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import NetworkEnsemble
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.tasks import task_of

_CODES, _PRIOR_ROWS = 256, 3


def _codes(rows: Rows, *columns: int) -> np.ndarray:
    own = np.nan_to_num(rows.x[:, columns], nan=_CODES - 1).astype(np.int64)
    return np.ravel_multi_index(tuple(own.T), (_CODES,) * len(columns))


def _strongest(data: Domains, categorical: bool, count: int) -> list[int]:
    data, shares = data.sample(5000), {}
    responses = task_of(data).responses(data)
    y = responses[:, responses.var(axis=0).argmax()]
    for at, (column, values) in enumerate(zip(data.columns, data.x.T, strict=True)):
        if column.role == "value" and categorical and column.n_categories > 2:
            shares[at] = explained_share(y, _codes(data, at))
        elif (
            column.role == "value" and not (categorical or column.categorical) and len(np.unique(values)) > 8
        ):
            shares[at] = explained_share(
                y, (8 * pd.Series(values).rank(pct=True).fillna(1.2)).to_numpy().astype(int)
            )
    return sorted(shares, key=lambda at: -shares[at])[:count]


@dataclass(frozen=True)
class GroupMeans(Transform):
    """The mean of each strong number in each strong category, and the row's distance from it."""

    means: tuple[tuple[int, int, np.ndarray], ...] = ()

    def fit(self, data: Domains, context: Context) -> Self:
        found = []
        for group, number in product(_strongest(data, True, 3), _strongest(data, False, 4)):
            rows = data.take(~np.isnan(data.x[:, number]))
            code, values = _codes(rows, group), rows.x[:, number]
            sums = np.bincount(code, values, _CODES) + _PRIOR_ROWS * values.mean()
            found.append((group, number, sums / (np.bincount(code, minlength=_CODES) + _PRIOR_ROWS)))
        return type(self)(tuple(found))

    def apply(self, rows: R) -> R:
        added = []
        for group, number, means in self.means:
            added += [own := means[_codes(rows, group)], rows.x[:, number] - own]
        return rows.with_columns(np.array(added).T, ["by group"] * len(added))


@dataclass(frozen=True)
class Interactions(Transform):
    """Sums and differences of the strong numbers, and pairs of the strong categories."""

    encoder: DenseEncoder | None = None
    pairs: tuple[tuple[int, int], ...] = ()
    crossings: tuple[tuple[tuple[int, int], pd.Index], ...] = ()

    def fit(self, data: Domains, context: Context) -> Self:
        encoder = DenseEncoder.fit(data.sample(5000), "log")
        pairs = combinations(encoder.numeric.searchsorted(_strongest(data, False, 4)).tolist(), 2)
        crossings = (
            (pair, pd.Series(_codes(data, *pair)).value_counts().index[: _CODES - 1])
            for pair in combinations(_strongest(data, True, 3), 2)
        )
        return type(self)(encoder, tuple(pairs), tuple(crossings))

    def apply(self, rows: R) -> R:
        assert self.encoder is not None
        numbers = self.encoder.numbers(rows.x)
        added = [numbers[:, one] + sign * numbers[:, other] for one, other in self.pairs for sign in (1, -1)]
        rows = rows.with_columns(np.array(added).T, ["pair"] * len(added))
        for pair, known in self.crossings:
            code = known.get_indexer(pd.Index(_codes(rows, *pair)))
            x = np.column_stack([rows.x, np.where(code < 0, np.nan, code).astype(np.float32)])
            rows = replace(rows, x=x, columns=(*rows.columns, Column("crossing", len(known))))
        return rows


_DEEPER = replace(USUAL_TREES, depth=6)
_FOR_BOTH = [
    Pipeline("random trees with time", USUAL_TREES, (PHASES, TIME)),
    Pipeline("modulated network", TabM(modulation=0.3, weight_decay=0.1), (REPEATED,)),
]
_OTHERS = {
    "classification": [
        Pipeline("trees with group means", USUAL_TREES, (PHASES, TIME, GroupMeans())),
        Pipeline("trees with interactions", USUAL_TREES, (PHASES, TIME, Interactions())),
        Pipeline("newest trees", RandomTrees(n_trees=50, cuts=2, depth=4), (PHASES,), memory=1 / 15),
        Pipeline("recent network", TabM(), (REPEATED,), memory=1 / 5),
        Pipeline("torch network", NetworkEnsemble(steps=500), (REPEATED,), memory=1 / 2),
    ],
    "regression": [
        Pipeline("level and trees with group means", _DEEPER, (LEVEL, GroupMeans())),
        Pipeline("level and trees with interactions", _DEEPER, (LEVEL, Interactions())),
        Pipeline("level and network", TabM(weight_decay=0.1), (LEVEL,), memory=1 / 2),
        Pipeline("level and additive", Linear(l2=100.0), (ADDITIVE,), memory=1 / 4),
        Pipeline("network", TabM(ramps=False, weight_decay=0.1), (PHASES,)),
    ],
}


def field_for(task: str) -> list[Pipeline]:
    placed = [one for tier in CANDIDATES[task].FOR_TABLES for one in tier]
    return list({one.label: one for one in (*_FOR_BOTH, *_OTHERS[task], *placed)}.values())
