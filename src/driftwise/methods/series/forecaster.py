"""Forecasts each series by a blend of smoothing, trees that learn what that misses, and the table's model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.errors import DriftwiseError, require
from driftwise.features.past.lags import Lags, Requests
from driftwise.features.past.panel import Panel
from driftwise.methods.base import State
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.series.known_ahead import KnownAhead
from driftwise.methods.series.members import (
    KNOWN_SPAN,
    MEMBERS,
    ErrorModel,
    every_request,
    members_of,
    table_of,
)
from driftwise.methods.series.smoothing import smoothing_forecasts
from driftwise.methods.stored import RecordedMethod
from driftwise.validation.out_of_time import OutOfTime

NO_SERIES = "{} forecasts series, and none were found. Name their columns with --series, or choose auto."


@dataclass(kw_only=True)
class Forecaster(RecordedMethod):
    """It answers for rows that lie after the panel's origin, and are of a series that has a past.

    Attributes:
        observed_, panel_: the series as they were, and without the effect of the columns known ahead.
        smoothed_: (series, step ahead) what exponential smoothing forecasts from the origin.
        usual_: (series, column) the recent means of those columns.
        trees_: None if they take no part, or the past is too short for them.
        weights_: those of the `MEMBERS`.
        newcomers_: the series that came after the fit. Nothing has learned them, so they are only smoothed.
    """

    if TYPE_CHECKING:  # they are fitted, and no settings
        observed_: Panel = field(init=False)
        panel_: Panel = field(init=False)
        smoothed_: np.ndarray = field(init=False)
        known_: KnownAhead = field(init=False)
        usual_: np.ndarray = field(init=False)
        trees_: Pipeline | None = field(init=False)
        weights_: np.ndarray = field(init=False)
        errors_: ErrorModel = field(init=False)
        newcomers_: np.ndarray = field(init=False)

    name: ClassVar[str] = "auto/forecaster"
    tasks = ("regression",)
    record = "forecaster-state"
    monotone = True
    series_members: ClassVar[tuple[str, ...]] = MEMBERS

    def fit(self, data: Domains, context: Context) -> Self:
        self.fit_beside(data, context, self.series_members, None)
        return self

    def fit_beside(
        self, data: Domains, context: Context, members: tuple[str, ...], tested: OutOfTime | None
    ) -> np.ndarray | None:
        """Fit a blend of these members, and give what it would have predicted for the rows of `tested`.

        That is the table's model on the newest fold. All targets are in the user's units.
        """
        from driftwise.methods.series.fitting import fit_blend

        if data.series is None:
            raise DriftwiseError(NO_SERIES.format(self.name))
        parts, predicted = fit_blend(data, members, tested, context)
        for name, part in parts.items():
            setattr(self, f"{name}_", part)
        return predicted

    def set_state(self, state: State) -> None:
        super().set_state(state)
        n_series = len(self.panel_.keys)
        shapes = self.smoothed_.shape, self.usual_.shape, self.weights_.shape
        require(
            shapes == ((n_series, self.panel_.reach), (n_series, len(self.known_.columns)), (len(MEMBERS),)),
            "the series",
        )

    @cached_property
    def lags(self) -> Lags:
        return Lags(self.panel_)

    def predict_raw(self, rows: Rows) -> np.ndarray:
        """Without a table's model, the mean of all series stands in for it."""
        return self.predict(rows, np.full(len(rows), np.nanmean(self.observed_.values)))[:, None]

    def predict(self, rows: Rows, by_table: np.ndarray) -> np.ndarray:
        """`by_table` is what the table's model predicts. It stands for the other rows."""
        own, asked = self._asked(rows)
        if not len(own):
            return by_table
        found, base = by_table.copy(), self.smoothed_[asked.series, asked.ahead - 1]
        later = rows.take(own)
        table, by_table = (
            self._table(later, asked) if self.trees_ else None,
            self.known_.removed(later, by_table[own]),
        )
        members = members_of(self.lags, asked, base, table, self.trees_, by_table)
        if (
            self.known_.multiplies and rows.directions.any()
        ):  # a factor would turn a negative part the wrong way
            members[np.array(MEMBERS) != "table"] = members[np.array(MEMBERS) != "table"].clip(0)
        blend = (self.weights_[:, None] * members).sum(axis=0)
        if self.weights_[MEMBERS.index("table")] or self.trees_:
            blend = np.where(np.isin(self.panel_.keys[asked.series], self.newcomers_), members[0], blend)
        found[own] = self.known_.restored(later, blend)
        return np.where(self._never_negative(rows, own, asked), found.clip(0), found)

    def quantiles(
        self, rows: Rows, predicted: np.ndarray, levels: np.ndarray, by_table: np.ndarray
    ) -> np.ndarray:
        """(row, level). `by_table` stands for the other rows."""
        own, asked = self._asked(rows)
        if not len(own):
            return by_table
        found, scale = by_table.copy(), self.panel_.scale[asked.series, asked.origin].astype(np.float64)
        plain = self.known_.removed(later := rows.take(own), predicted[own])
        offsets = self.errors_.offsets(self._table(later, asked), plain / scale, levels)
        assert rows.step is not None
        beyond = np.sqrt(((rows.step[own] - self.panel_.origin) / self.panel_.horizon).clip(1))
        found[own] = self.known_.restored(later, plain[:, None] + (scale * beyond)[:, None] * offsets)
        return np.where(self._never_negative(rows, own, asked)[:, None], found.clip(0), found)

    def updated(self, data: Domains) -> Self:
        """Moved forward by these rows, whose targets are in the user's units. Nothing is fitted again."""
        known = self.known_.with_series_of(data)
        panel = self.panel_.with_values(data, known.removed(data, data.y))
        usual = np.full((len(panel.keys), len(known.columns)), np.nan, np.float32)
        usual[panel.keys.searchsorted(self.panel_.keys)] = self.usual_
        (series, step), x = panel.places_of(data), data.without_constrained().x[:, known.columns]
        for one in np.unique(step[step + panel.first > self.panel_.origin]):
            own, new = series[step == one], x[step == one]
            moved = usual[own] + 2 / (KNOWN_SPAN + 1) * (new - usual[own])
            usual[own] = np.where(np.isnan(moved), np.fmax(usual[own], new), moved)
        forward = type(self)(**self.get_params(deep=False))
        forward.observed_, forward.known_, forward.panel_ = (
            self.observed_.with_values(data, data.y),
            known,
            panel,
        )
        forward.usual_, forward.trees_, forward.weights_, forward.errors_ = (
            usual,
            self.trees_,
            self.weights_,
            self.errors_,
        )
        forward.newcomers_ = np.union1d(self.newcomers_, np.setdiff1d(panel.keys, self.panel_.keys))
        forward.smoothed_ = smoothing_forecasts(panel, *every_request(panel)).reshape(len(panel.keys), -1)
        return forward

    def _asked(self, rows: Rows) -> tuple[np.ndarray, Requests]:
        panel = self.panel_
        series, step = panel.places_of(rows)
        own = np.flatnonzero((series >= 0) & (step >= panel.length) & (panel.last_seen[series, -1] >= 0))
        ahead, season = (
            step[own] - panel.length + 1,
            max((one for one in panel.seasons if one < 200), default=1),
        )
        ahead -= season * -(-(ahead - panel.reach).clip(0) // season)
        return own, Requests(series[own], np.full(len(own), panel.length - 1), ahead)

    def _table(self, rows: Rows, asked: Requests) -> Rows:
        base = self.smoothed_[asked.series, asked.ahead - 1]
        return table_of(
            self.lags,
            asked,
            base,
            rows.without_constrained().x[:, self.known_.columns],
            self.usual_[asked.series],
        )

    def _never_negative(self, rows: Rows, own: np.ndarray, asked: Requests) -> np.ndarray:
        """A series that has been at 0 and never below stops there. One that is only falling may go on."""
        stops = np.zeros(len(rows), bool)
        stops[own] = self._stops_at_zero[asked.series]
        return stops

    @cached_property
    def _stops_at_zero(self) -> np.ndarray:
        values = self.observed_.values
        return ~(values < 0).any(axis=1) & (((values == 0).sum(axis=1) > 1) | ((values == 0).mean() > 0.01))
