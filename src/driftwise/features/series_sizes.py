"""Series of very different sizes. A method learns each target as a multiple of its series' usual size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Column, Rows
from driftwise.data.groups import centred, explained_share, quantile_groups
from driftwise.data.table import RawColumn, Table
from driftwise.errors import require
from driftwise.features.column_encoder import ColumnContext
from driftwise.features.columns import mostly_numbers
from driftwise.features.dense import DenseEncoder
from driftwise.features.history_column import entity_keys
from driftwise.features.number_column import IDENTIFIER_NAME
from driftwise.features.roles import holds_dates
from driftwise.wording import listed

_MOST_ROWS, _MOST_NAMING_COLUMNS, _ROWS_OF_A_SERIES = 200_000, 4, 3
_FAR_APART = 20  # the ratio of large series to small ones
_MOST_TIMES_USUAL = 30
_LEAST_GAIN = 0.25  # of the variance that the columns before it leave
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class SeriesSizes:
    """The logarithm of the recent mean absolute target of each series, which the columns `names` tell apart.

    Attributes:
        keys: the sorted hashes of the series.
        encoder, coefficients: a linear model of `logs` from the plain columns, for a series that is new.
    """

    names: tuple[str, ...]
    keys: np.ndarray
    logs: np.ndarray
    encoder: DenseEncoder | None = None
    coefficients: np.ndarray | None = None

    def __post_init__(self) -> None:
        require(
            self.names and 0 < len(self.keys) == len(self.logs) and (abs(self.logs) < 700).all(), "the series"
        )

    @classmethod
    def fit(
        cls, table: Table, columns: Sequence[int], context: ColumnContext
    ) -> tuple[Self, np.ndarray] | None:
        """The sizes, and each training row's logarithm. None unless sizes lie far apart."""
        names = _naming_columns(table, columns, context)
        if not names:
            return None
        keys, series = np.unique(
            series_keys([table.raw(table.names.index(name)) for name in names]), return_inverse=True
        )
        amount, period = abs(context.y), context.places.period
        overall = np.bincount(series, amount) / np.bincount(series)
        small, large = np.quantile(overall[overall > 0], [0.05, 0.95], method="nearest")
        if large < _FAR_APART * small:
            return None
        # What all series do together is left for the model of drift to find.
        root = np.sqrt(np.where(overall > 0, overall, np.inf))[series]
        common = np.bincount(period, amount / root) / np.bincount(period, overall[series] / root).clip(1e-300)
        common = common.clip(1 / _MOST_TIMES_USUAL)[period]
        half_lives = np.geomspace(max(1, context.horizon / 4), period.max() + 1, 6)
        tried = [_running_means(amount / common, series, period, context.horizon, one) for one in half_lives]
        known, newest = min(tried, key=lambda pair: (abs(amount - common * pair[0]) / root).sum())
        floor = np.where(overall > 0, overall / _MOST_TIMES_USUAL, small)
        known = np.maximum(np.maximum(known, floor[series]), amount / common / _MOST_TIMES_USUAL)
        return cls(names, keys, np.log(np.maximum(newest, floor))), np.log(known).astype(np.float32)

    def with_fallback(self, plain: Rows, logs: np.ndarray) -> Self:
        from sklearn.linear_model import Ridge

        few = slice(None, None, 1 + len(plain) // 20_000)
        encoder = DenseEncoder.fit(plain.take(few), "log")
        # A series' rows are all one piece of evidence.
        fitted = Ridge(len(logs[few]) / len(self.keys)).fit(encoder.transform(plain.x[few]), logs[few])
        return replace(self, encoder=encoder, coefficients=np.append(fitted.coef_, fitted.intercept_))

    @property
    def mean(self) -> float:
        return float(np.exp(self.logs).mean())

    @property
    def column(self) -> Column:
        return Column(f"{self.names[0]}: usual size", 0, self.names[0], "history")

    def describe(self) -> str:
        return f"{listed(self.names, _MOST_NAMING_COLUMNS)} ({len(self.keys):,} series, each at its own size)"

    def encode(self, columns: list[RawColumn], plain: Callable[[], np.ndarray]) -> np.ndarray:
        """Each row's logarithm. For new series, `plain` gives the plain columns, as (row, column)."""
        keys = series_keys(columns)
        at = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        logs, new = self.logs[at], self.keys[at] != keys
        if new.any() and self.encoder is not None and self.coefficients is not None:
            guessed = self.encoder.transform(plain()[new]) @ self.coefficients[:-1] + self.coefficients[-1]
            logs[new] = guessed.clip(self.logs.min(), self.logs.max())
        return logs.astype(np.float32)


def _running_means(
    amount: np.ndarray, series: np.ndarray, period: np.ndarray, horizon: int, half_life: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's series' fading mean, as a model fitted every `horizon` knew it; and the newest ones.

    A series starts with its first amount, and the rows that have no past are given their own mean.
    """
    age, n_series = period.max() - period, series.max() + 1
    sums, counts, known = np.zeros(n_series), np.zeros(n_series), np.empty(len(amount))
    for rows in reversed(pd.Series(age).groupby(age // horizon).indices.values()):
        own, new = series[rows], sums == 0
        before = sums[own] / counts[own].clip(1e-300)
        weight = 0.5 ** (age[rows] % horizon / half_life)
        fading = np.where(np.bincount(own, minlength=n_series), 0.5 ** (horizon / half_life), 1) * ~new
        sums = fading * sums + np.bincount(own, weight * amount[rows], n_series)
        counts = fading * counts + np.bincount(own, weight, n_series)
        known[rows] = np.where(new[own], sums[own] / counts[own], before)
    return known, sums / counts.clip(1e-300)


def series_keys(columns: list[RawColumn]) -> np.ndarray:
    keys = np.zeros(len(columns[0].cells), np.uint64)
    for column in columns:
        keys = keys * _MIXER + entity_keys(column)
    return keys


def _naming_columns(table: Table, columns: Sequence[int], context: ColumnContext) -> tuple[str, ...]:
    """Those that together say most of the size of the target, one at a time while each says much more."""
    rows = np.flatnonzero(context.y)
    rows = rows[np.argsort(context.places.time[rows], kind="stable")][-_MOST_ROWS:]
    if len(rows) < 4 * _ROWS_OF_A_SERIES:
        return ()
    few, context = table.take(rows), context.take(rows)
    logs = np.log(abs(context.y))
    if np.ptp(logs) < np.log(_FAR_APART):
        return ()
    moment = np.unique(context.places.time, return_inverse=True)[1]
    logs = centred(logs, np.unique(context.places.period, return_inverse=True)[1])
    codes = {
        one.name: one.distinct[1] for one in map(few.raw, columns) if _may_name_series(one, moment, context)
    }
    names: list[str] = []
    series, left = np.zeros(len(rows), np.int64), 1.0
    while codes and len(names) < _MOST_NAMING_COLUMNS:
        parts = {name: pd.factorize(series * (code.max() + 1) + code)[0] for name, code in codes.items()}
        shares = {
            name: explained_share(logs, part)
            for name, part in parts.items()
            if part.max() < len(part) / _ROWS_OF_A_SERIES
        }
        best = max(shares, key=shares.__getitem__, default=None)
        if best is None or 1 - shares[best] > (1 - (_LEAST_GAIN if names else 0.1)) * left:
            break
        names.append(best)
        series, left = parts[best], 1 - shares[best]
        del codes[best]
    return tuple(names) if left < 0.5 else ()


def _may_name_series(column: RawColumn, moment: np.ndarray, context: ColumnContext) -> bool:
    """Its values come again, and run side by side. An hour or a month's name is no series."""
    if mostly_numbers(column) and column.numbers.has_fractions():
        return False
    code = column.distinct[1]
    if not 0 < code.max() < len(code) / _ROWS_OF_A_SERIES or holds_dates(column, context):
        return False
    if mostly_numbers(column) and not IDENTIFIER_NAME.fullmatch(column.name):
        # Numbers must show that they are names: each comes once at a time, or their order says little.
        pairs = pd.unique(moment * (code.max() + 1) + code)
        by_size = quantile_groups(column.numbers.read()[0], 4)
        ordered = explained_share(np.log(abs(context.y)), by_size) > 0.5 * explained_share(
            np.log(abs(context.y)), code
        )
        return len(pairs) > 1.5 * (moment.max() + 1) and (len(pairs) == len(code) or not ordered)
    return True
