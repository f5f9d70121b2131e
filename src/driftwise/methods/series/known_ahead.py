"""The plain effect of columns that are known ahead. It is taken out of a series before that is smoothed.

A past promotion would otherwise pass for a higher level, or for part of the season.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Domains, Rows
from driftwise.errors import require
from driftwise.plan.keys import places_among

_MOST_ROWS, _MOST_COLUMNS = 100_000, 16
_WORTHWHILE, _ROWS_FOR_HALF_TRUST, _LARGEST_LOG = 0.95, 5.0, 3.0


@dataclass(frozen=True, eq=False)
class KnownAhead:
    """`columns` are those that change within a series. A category's code stands for it.

    Attributes:
        slopes: each one's effect, which `multiplies` or else adds. They are all 0 unless that smooths the
            series.
        keys, centres: the sorted hashes of the series, and (series, column) the values that have no effect.
    """

    columns: np.ndarray
    slopes: np.ndarray
    multiplies: bool
    keys: np.ndarray
    centres: np.ndarray

    def __post_init__(self) -> None:
        require(
            self.centres.shape == (len(self.keys), len(self.columns))
            and self.slopes.shape == self.columns.shape,
            "the series",
        )

    @classmethod
    def fit(cls, data: Domains, past: Domains | None) -> Self:
        """The slopes come from how the rows of `past` change from one step to the next. None gives none."""
        columns = _changing(data.take(slice(-_MOST_ROWS, None)))
        none = cls(
            columns, np.zeros(len(columns)), False, np.zeros(0, np.uint64), np.zeros((0, len(columns)))
        ).with_series_of(data)
        if past is None or not len(columns):
            return none
        past = past.take(slice(-_MOST_ROWS, None))
        before, after = _neighbours(past)
        numeric = [data.columns[at].n_categories <= 2 for at in columns]
        x = np.nan_to_num(past.x[after][:, columns] - past.x[before][:, columns]).astype(np.float64) * numeric
        directions = data.directions[columns]
        size = pd.Series(abs(past.y)).groupby(past.series).transform("mean").to_numpy()
        size = size + 1e-3 * size.mean() + 1e-300
        tried = [
            replace(
                none,
                slopes=_slopes(
                    x / size[after, None], (past.y[after] - past.y[before]) / size[after], directions
                ),
            )
        ]
        if past.y.min() >= 0:
            logs = np.log(past.y + 0.1 * size)
            tried.append(
                replace(none, slopes=_slopes(x, logs[after] - logs[before], directions), multiplies=True)
            )

        def roughness(one: Self) -> float:
            left = one.removed(past, past.y)
            return float(np.sum(abs(left[after] - left[before]) / size[after]))

        best = min(tried, key=roughness)
        # Nothing else gives a column that has a direction its effect.
        return best if directions.any() or roughness(best) < _WORTHWHILE * roughness(none) else none

    def with_series_of(self, rows: Rows) -> Self:
        means = pd.DataFrame(rows.x[:, self.columns], dtype=np.float64).groupby(rows.series).mean()
        keys = np.unique(np.asarray(rows.series))
        new = ~np.isin(keys, self.keys)
        order = np.argsort(keys := np.append(self.keys, keys[new]))
        return replace(
            self, keys=keys[order], centres=np.vstack([self.centres, means.to_numpy()[new]])[order]
        )

    def removed(self, rows: Rows, y: np.ndarray) -> np.ndarray:
        return y / np.exp(self._effect(rows)) if self.multiplies else y - self._effect(rows)

    def restored(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        """`values` may be (row, level)."""
        return (values.T * np.exp(self._effect(rows)) if self.multiplies else values.T + self._effect(rows)).T

    def _effect(self, rows: Rows) -> np.ndarray:
        assert rows.series is not None
        centres = self.centres[places_among(self.keys, rows.series)]
        effect = (np.nan_to_num(rows.x[:, self.columns] - centres) * self.slopes).sum(axis=1)
        return effect.clip(-_LARGEST_LOG, _LARGEST_LOG) if self.multiplies else effect


def _neighbours(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each row that has a later one in its series, and the first of those. The rows are in time order."""
    assert rows.series is not None
    order = np.argsort(rows.series, kind="stable")
    same = np.diff(rows.series[order]) == 0
    return order[:-1][same], order[1:][same]


def _changing(data: Domains) -> np.ndarray:
    """Of too many, those that change most with the target."""
    before, after = _neighbours(data)
    changes, scores = np.sign(data.y[after] - data.y[before]), {}
    for at, column in enumerate(data.columns):
        own = np.nan_to_num(data.x[after, at].astype(np.float64) - data.x[before, at])
        if column.role in ("value", "calendar") and own.any():
            scores[at] = np.inf if column.direction else abs(own @ changes) / np.linalg.norm(own)
    return np.array(sorted(sorted(scores, key=lambda at: -scores[at])[:_MOST_COLUMNS]), np.int64)


def _slopes(x: np.ndarray, y: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """A column whose slope goes against its direction gets none."""
    gram = x.T @ x
    penalty = (
        _ROWS_FOR_HALF_TRUST * gram.diagonal() / max(1, len(x))
        + 1e-6 * gram.diagonal()
        + (gram.diagonal() == 0)
    )
    slopes = np.linalg.solve(gram + np.diag(penalty), x.T @ y)
    against = slopes * directions < 0
    return _slopes(x * ~against, y, directions) if against.any() else slopes
