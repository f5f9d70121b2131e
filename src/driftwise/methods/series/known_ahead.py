"""The plain effect of columns that are known ahead. It is taken out of a series before that is smoothed.

A past promotion would otherwise pass for a higher level, or for part of the season.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from driftwise.data.domains import Domains, Rows
from driftwise.errors import require
from driftwise.plan.keys import places_among

_MOST_ROWS, _MOST_COLUMNS, _MOST_STATES = 100_000, 16, 100
_WORTHWHILE, _ROWS_FOR_HALF_TRUST, _LARGEST_LOG = 0.95, 5.0, 3.0
# In standard errors. A rare day's effect smooths the series little, and may still be beyond doubt.
_SURE = 4.0
# Prices that double in a decade stay well within this factor, and a century of growth does not.
_OUTGROWN, _FEWEST_STEPS = 8.0, 10
# A state closes a series if nearly all its rows are zero, and that is so unlikely by chance (as a logarithm).
_NEARLY_ALL, _BEYOND_CHANCE = 0.95, -8.0


def _no_states() -> np.ndarray:
    return np.zeros((0, 3))


@dataclass(frozen=True, eq=False)
class KnownAhead:
    """`columns` are those that change within a series.

    Attributes:
        slopes: each one's effect, which `multiplies` or else adds. It is 0 unless the past bears it out.
        keys, centres: the sorted hashes of the series, and (series, column) the values that have no effect.
        states: (state, 3) a column of categories, one of its codes, and the effect of that.
        closed: likewise, the states in which the target is 0, as in a stock-out. Such rows say nothing.
    """

    columns: np.ndarray
    slopes: np.ndarray
    multiplies: bool
    keys: np.ndarray
    centres: np.ndarray
    states: np.ndarray = field(default_factory=_no_states)
    closed: np.ndarray = field(default_factory=_no_states)

    def __post_init__(self) -> None:
        shapes = self.centres.shape, self.slopes.shape, self.states.shape[1:], self.closed.shape[1:]
        require(shapes == ((len(self.keys), len(self.columns)), self.columns.shape, (3,), (3,)), "the series")

    @classmethod
    def fit(cls, data: Domains, past: Domains | None) -> "KnownAhead":
        """The effects come from how the rows of `past` change from one step to the next. None gives none."""
        newest = data.take(slice(-_MOST_ROWS, None))
        columns = _changing(newest)
        none = cls(
            columns, np.zeros(len(columns)), False, np.zeros(0, np.uint64), np.zeros((0, len(columns)))
        )
        none = none.with_series_of(data)
        if past is None or not len(columns):
            return none
        none, past = replace(none, closed=_closed(newest, columns)), past.take(slice(-_MOST_ROWS, None))
        past = past.take(~none.is_closed(past))
        before, after = _neighbours(past)
        numeric = [not data.columns[at].categorical for at in columns]
        states = _uncommon_states(past, columns[np.logical_not(numeric)])
        terms = np.hstack([past.x[:, columns] * numeric, _in_states(past, states)]).astype(np.float64)
        x = np.nan_to_num(terms[after] - terms[before])
        directions = np.append(data.directions[columns], np.zeros(len(states)))
        size = pd.Series(abs(past.y)).groupby(past.series).transform("mean").to_numpy()
        size = size + 1e-3 * size.sum() / max(1, len(size)) + 1e-300

        def having(slopes: np.ndarray, multiplies: bool) -> "KnownAhead":
            own = np.column_stack([states[:, :2], slopes[len(columns) :]])
            return replace(
                none, slopes=slopes[: len(columns)], multiplies=multiplies, states=own[own[:, 2] != 0]
            )

        def roughness(one: KnownAhead) -> float:
            left = one.removed(past, past.y)
            return float(np.sum(abs(left[after] - left[before]) / size[after]))

        changes = {False: (x / size[after, None], (past.y[after] - past.y[before]) / size[after])}
        if (past.y >= 0).all():
            logs = np.log(past.y + (0.1 if (past.y < 0.1 * size).any() else 0.01) * size)
            changes[True] = x, logs[after] - logs[before]
        tried = [having(_slopes(*pair, directions), multiplies) for multiplies, pair in changes.items()]
        best = min(tried, key=roughness)
        # Nothing else gives a column that has a direction its effect.
        if directions.any() or roughness(best) < _WORTHWHILE * roughness(none):
            return best
        x, y = changes[best.multiplies]
        sure = _sure(x, y) & (np.count_nonzero(x, axis=0) < len(x) / 4)
        return having(_slopes(x * sure, y, directions), best.multiplies) if sure.any() else none

    def with_series_of(self, rows: Rows) -> "KnownAhead":
        means = pd.DataFrame(rows.x[:, self.columns], dtype=np.float64).groupby(rows.series).mean()
        keys = np.unique(np.asarray(rows.series))
        new = ~np.isin(keys, self.keys)
        order = np.argsort(keys := np.append(self.keys, keys[new]))
        return replace(
            self, keys=keys[order], centres=np.vstack([self.centres, means.to_numpy()[new]])[order]
        )

    def is_closed(self, rows: Rows) -> np.ndarray:
        return np.asarray(_in_states(rows, self.closed).any(axis=1))

    def removed(self, rows: Rows, y: np.ndarray) -> np.ndarray:
        """NaN where a series is closed."""
        plain = y / np.exp(self._effect(rows)) if self.multiplies else y - self._effect(rows)
        return np.where(self.is_closed(rows), np.nan, plain)

    def restored(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        """`values` may be (row, level)."""
        whole = values.T * np.exp(self._effect(rows)) if self.multiplies else values.T + self._effect(rows)
        return np.where(self.is_closed(rows), 0.0, whole).T

    def _effect(self, rows: Rows) -> np.ndarray:
        assert rows.series is not None
        centres = self._centres[places_among(self.keys, rows.series)]
        effect = (np.nan_to_num(rows.x[:, self.columns] - centres) * self.slopes).sum(axis=1)
        effect += _in_states(rows, self.states) @ self.states[:, 2]
        return effect.clip(-_LARGEST_LOG, _LARGEST_LOG) if self.multiplies else effect

    @cached_property
    def _centres(self) -> np.ndarray:
        """The last is for a series that is new."""
        return np.vstack([self.centres, pd.DataFrame(self.centres).mean()])


def _in_states(rows: Rows, states: np.ndarray) -> np.ndarray:
    return rows.x[:, states[:, 0].astype(np.int64)] == states[:, 1].astype(np.float32)


def _uncommon_states(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """All but the commonest of each column, which may be an empty cell."""
    found = []
    for at in columns:
        counts = pd.Series(rows.x[:, at]).value_counts(dropna=False).iloc[1:]
        found += [(at, code, count) for code, count in counts.items() if pd.notna(code)]
    return np.array(sorted(found, key=lambda state: -state[2])[:_MOST_STATES]).reshape(-1, 3)


def _closed(data: Domains, columns: np.ndarray) -> np.ndarray:
    zero, found = data.y == 0, []
    for at in columns[data.directions[columns] == 0]:
        shares = pd.Series(zero).groupby(data.x[:, at]).mean()
        # Of a measurement, only none at all is a state.
        named = data.columns[at].categorical or len(shares) <= 2 or shares.index == 0
        for value in shares.index[(shares >= _NEARLY_ALL) & named]:
            own = data.x[:, at] == value
            others = pd.DataFrame({"zeros": zero & ~own, "rows": ~own}).groupby(data.series).transform("sum")
            if np.log((others["zeros"] + 0.5) / (others["rows"] + 0.5))[own & zero].sum() < _BEYOND_CHANCE:
                found.append((at, value, 0))
    return np.array(found, np.float64).reshape(-1, 3)


def _neighbours(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each row that has a later one in its series, and the first of those. The rows are in time order."""
    assert rows.series is not None
    order = np.argsort(rows.series, kind="stable")
    same = np.diff(rows.series[order]) == 0
    return order[:-1][same], order[1:][same]


def _changing(data: Domains) -> np.ndarray:
    """Of too many, those that change most with the target."""
    before, after = _neighbours(data)
    before, after = before[np.argsort(after)], np.sort(after)
    changes, scores = np.sign(data.y[after] - data.y[before]), {}
    for at, column in enumerate(data.columns):
        values = np.nan_to_num(data.x[:, at], nan=-1) if column.categorical else data.x[:, at]
        own = np.nan_to_num(values[after].astype(np.float64) - values[before])
        if column.role in ("value", "calendar") and own.any() and (column.categorical or not _outgrows(own)):
            scores[at] = (
                np.inf if column.direction or column.categorical else abs(own @ changes) / np.linalg.norm(own)
            )
    return np.array(sorted(sorted(scores, key=lambda at: -scores[at])[:_MOST_COLUMNS]), np.int64)


def _outgrows(changes: np.ndarray) -> bool:
    """Whether a column's newest steps dwarf its earlier ones, so that what those did says nothing."""
    steps = abs(changes[changes != 0])
    earlier, newest = steps[: len(steps) // 2], steps[-len(steps) // 5 :]
    return len(earlier) >= _FEWEST_STEPS and bool(np.median(newest) > _OUTGROWN * np.median(earlier))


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


def _sure(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    slopes = _slopes(x, y, np.zeros(x.shape[1]))
    left, mass = y - x @ slopes, (x**2).sum(axis=0)
    # A step up and the step back share their luck, and a rare day's few errors may be small by chance.
    variance = 2 * np.maximum(left**2 @ x**2, mass * np.mean(left**2))
    return abs(slopes) * mass > _SURE * np.sqrt(variance)
