"""Forecasts each series by a blend of smoothing, trees that learn what that misses, and the table's model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from driftwise.data.domains import Domains, Rows, numbered_columns
from driftwise.errors import require
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.series.known_ahead import KnownAhead
from driftwise.methods.series.lags import Lags, Questions
from driftwise.methods.series.panel import Panel
from driftwise.methods.series.smoothing import smoothing_forecasts

MEMBERS = ("smoothing", "trees", "table", "naive")
LEVELS = np.r_[0.0005, 0.002, 0.005, np.linspace(0.01, 0.99, 99), 0.995, 0.998, 0.9995]
KNOWN_SPAN = 12


@dataclass(frozen=True)
class ErrorModel:
    """`size` learns the scaled absolute error. `shapes` (kind, level) are quantiles of errors over that.

    Attributes:
        edges: the forecasts, in sizes of an error, that part the kinds. Errors near zero are lopsided.
    """

    size: Pipeline
    least: float
    edges: np.ndarray
    shapes: np.ndarray

    def __post_init__(self) -> None:
        require(self.shapes.shape == (len(self.edges) + 1, len(LEVELS)) and self.least > 0, "the intervals")

    def sizes(self, table: Rows) -> np.ndarray:
        return self.size.predict(table)[:, 0].clip(self.least)

    def offsets(self, table: Rows, forecast: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(row, level), over the scale, as `forecast` is."""
        size = self.sizes(table)
        shapes = np.array([np.interp(levels, LEVELS, one) for one in self.shapes])
        return size[:, None] * shapes[self.edges.searchsorted(forecast / size)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecaster:
    """It answers for rows that lie after the panel's origin, and are of a series that has a past.

    Attributes:
        observed, panel: the series as they were, and with the effect of the columns that are `known` removed.
        smoothed: (series, step ahead) what exponential smoothing forecasts from the origin.
        usual: (series, column) the recent means of those columns.
        trees: None if they take no part, or the past is too short for them.
        weights: those of the `MEMBERS`.
    """

    observed: Panel
    panel: Panel
    smoothed: np.ndarray
    known: KnownAhead
    usual: np.ndarray
    trees: Pipeline | None
    weights: np.ndarray
    errors: ErrorModel

    def __post_init__(self) -> None:
        n_series = len(self.panel.keys)
        shapes = self.smoothed.shape, self.usual.shape, self.weights.shape
        require(
            shapes == ((n_series, self.panel.reach), (n_series, len(self.known.columns)), (len(MEMBERS),)),
            "the series",
        )

    @cached_property
    def lags(self) -> Lags:
        return Lags(self.panel)

    def predict(self, rows: Rows, by_table: np.ndarray) -> np.ndarray:
        """`by_table` is what the table's model predicts. It stands for the other rows."""
        own, asked = self._asked(rows)
        if not len(own):
            return by_table
        found, base = by_table.copy(), self.smoothed[asked.series, asked.ahead - 1]
        later = rows.take(own)
        table, by_table = (
            self._table(later, asked) if self.trees else None,
            self.known.removed(later, by_table[own]),
        )
        members = members_of(self.lags, asked, base, table, self.trees, by_table)
        found[own] = self.known.restored(later, (self.weights[:, None] * members).sum(axis=0))
        return np.where(self._never_negative(rows, own, asked), found.clip(0), found)

    def quantiles(
        self, rows: Rows, predicted: np.ndarray, levels: np.ndarray, by_table: np.ndarray
    ) -> np.ndarray:
        """(row, level). `by_table` stands for the other rows."""
        own, asked = self._asked(rows)
        if not len(own):
            return by_table
        found, scale = by_table.copy(), self.panel.scale[asked.series, asked.origin].astype(np.float64)
        plain = self.known.removed(later := rows.take(own), predicted[own])
        offsets = self.errors.offsets(self._table(later, asked), plain / scale, levels)
        assert rows.step is not None
        beyond = np.sqrt(((rows.step[own] - self.panel.origin) / self.panel.horizon).clip(1))
        found[own] = self.known.restored(later, plain[:, None] + (scale * beyond)[:, None] * offsets)
        return np.where(self._never_negative(rows, own, asked)[:, None], found.clip(0), found)

    def updated(self, data: Domains) -> Self:
        """Moved forward by these rows, whose targets are in the user's units. Nothing is fitted again."""
        known = self.known.with_series_of(data)
        panel = self.panel.with_values(data, known.removed(data, data.y))
        usual = np.full((len(panel.keys), len(known.columns)), np.nan, np.float32)
        usual[panel.keys.searchsorted(self.panel.keys)] = self.usual
        series, step = panel.places_of(data)
        for one in np.unique(step[step + panel.first > self.panel.origin]):
            own, new = series[step == one], data.x[step == one][:, known.columns]
            moved = usual[own] + 2 / (KNOWN_SPAN + 1) * (new - usual[own])
            usual[own] = np.where(np.isnan(moved), np.fmax(usual[own], new), moved)
        return replace(
            self,
            observed=self.observed.with_values(data, data.y),
            known=known,
            panel=panel,
            usual=usual,
            smoothed=smoothing_forecasts(panel, *every_question(panel)).reshape(len(panel.keys), -1),
        )

    def _asked(self, rows: Rows) -> tuple[np.ndarray, Questions]:
        panel = self.panel
        series, step = panel.places_of(rows)
        own = np.flatnonzero((series >= 0) & (step >= panel.length) & (panel.last_seen[series, -1] >= 0))
        ahead, season = (
            step[own] - panel.length + 1,
            max((one for one in panel.seasons if one < 200), default=1),
        )
        ahead -= season * -(-(ahead - panel.reach).clip(0) // season)
        return own, Questions(series[own], np.full(len(own), panel.length - 1), ahead)

    def _table(self, rows: Rows, asked: Questions) -> Rows:
        base = self.smoothed[asked.series, asked.ahead - 1]
        return table_of(self.lags, asked, base, rows.x[:, self.known.columns], self.usual[asked.series])

    def _never_negative(self, rows: Rows, own: np.ndarray, asked: Questions) -> np.ndarray:
        """A series that has been at 0 and never below stops there. One that is only falling may go on."""
        stops = np.zeros(len(rows), bool)
        stops[own] = self._stops_at_zero[asked.series]
        return stops

    @cached_property
    def _stops_at_zero(self) -> np.ndarray:
        values = self.observed.values
        return ~(values < 0).any(axis=1) & (((values == 0).sum(axis=1) > 1) | ((values == 0).mean() > 0.01))


def every_question(panel: Panel) -> Questions:
    series, ahead = np.divmod(np.arange(len(panel.keys) * panel.reach), panel.reach)
    return Questions(series, np.full(len(series), panel.length - 1), ahead + 1)


def table_of(lags: Lags, asked: Questions, base: np.ndarray, known: np.ndarray, usual: np.ndarray) -> Rows:
    relative = (base / lags.panel.scale[asked.series, asked.origin]).clip(-3, 3)[:, None]
    x = np.hstack([*lags.columns(asked, base), (known - usual) * relative, known]).astype(np.float32)
    return Rows(x=x, columns=numbered_columns(x.shape[1]), period=0 * asked.ahead, time=np.zeros(len(x)))


def members_of(
    lags: Lags,
    asked: Questions,
    base: np.ndarray,
    table: Rows | None,
    trees: Pipeline | None,
    by_table: np.ndarray,
) -> np.ndarray:
    """(member, question)."""
    missed = trees.predict(table)[:, 0] if trees and table is not None else 0.0
    return np.array(
        [base, base + lags.panel.scale[asked.series, asked.origin] * missed, by_table, lags.naive(asked)]
    )
