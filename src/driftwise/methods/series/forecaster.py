"""Forecasts each series by a blend of smoothing, trees that learn what that misses, and the table's model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.errors import DriftwiseError, require
from driftwise.features.past.drivers import Driver
from driftwise.features.past.lags import Lags, Requests, values_at
from driftwise.features.past.panel import Panel
from driftwise.features.past.shocks import without_shocks
from driftwise.methods.base import State
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.series.known_ahead import KnownAhead
from driftwise.methods.series.members import (
    ERRORS_IN_A_UNIT,
    KNOWN_SPAN,
    MEMBERS,
    ErrorModel,
    Examples,
    every_request,
    units_of,
)
from driftwise.methods.series.newcomers import Kin, Traits
from driftwise.methods.series.pretrained import PretrainedForecasts
from driftwise.methods.series.smoothing import smoothing_forecasts
from driftwise.methods.stored import RecordedMethod
from driftwise.validation.out_of_time import OutOfTime

NO_SERIES = "{} forecasts series, and none were found. Name their columns with --series, or choose auto."
_FALLING = 0.3  # of a series' past mean
_TABLE_LEADS = (0.4, 0.9)
_MOST_PAST_ERRORS, _PAST_ORIGINS = 1_000_000, (12, 80)


@dataclass(kw_only=True)
class Forecaster(RecordedMethod):
    """It answers for rows that lie after the panel's origin.

    Attributes:
        observed_, panel_: the series as they were, and without the effect of the columns known ahead.
        smoothed_: (series, step ahead) what exponential smoothing forecasts from the origin.
        units_: what each series' errors are counted in. An older file has None, and counts in its scale.
        drivers_: the columns that are known only afterwards.
        traits_: what tells a new series' kind; None leaves it to the table's model.
        usual_: (series, column) the recent means of the columns known ahead.
        trees_: None if they take no part, or the past is too short for them.
        weights_: those of the `MEMBERS`.
        newcomers_: the series that came after the fit. Nothing has learned them, so they are only smoothed.
    """

    if TYPE_CHECKING:  # they are fitted, and no settings
        observed_: Panel = field(init=False)
        panel_: Panel = field(init=False)
        smoothed_: np.ndarray = field(init=False)
        units_: np.ndarray | None = field(init=False)
        drivers_: tuple[Driver, ...] = field(init=False)
        traits_: Traits | None = field(init=False)
        pretrained_: PretrainedForecasts | None = field(init=False)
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
        self.__dict__.update({f"{name}_": part for name, part in parts.items()})
        return predicted

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self.weights_ = np.pad(
            self.weights_, (0, len(MEMBERS) - len(self.weights_))
        )  # older files have fewer
        n_series, ahead = (
            len(self.panel_.keys),
            self.pretrained_.values if self.pretrained_ else self.smoothed_,
        )
        shaped = self.smoothed_.shape == ahead.shape == (n_series, self.panel_.reach)
        shaped &= self.usual_.shape == (n_series, len(self.known_.columns)) and self._units.shape == (
            n_series,
        )
        panels = (self.observed_, *(one.panel for one in self.drivers_))
        require(shaped and all(one.values.shape == self.panel_.values.shape for one in panels), "the series")

    @cached_property
    def lags(self) -> Lags:
        return Lags(self.panel_)

    def predict_raw(self, rows: Rows) -> np.ndarray:
        """Without a table's model, the mean of all series stands in for it."""
        return self.predict(rows, np.full(len(rows), np.nanmean(self.observed_.values)))[:, None]

    def predict(self, rows: Rows, by_table: np.ndarray) -> np.ndarray:
        """`by_table` is what the table's model predicts. It stands for the other rows."""
        found, (own, asked) = by_table.copy(), self._asked(rows)
        if len(own):
            later = rows.take(own)
            examples = self._examples(later, asked)
            pretrained = self.pretrained_.values[asked.series, asked.ahead - 1] if self.pretrained_ else None
            members = examples.members(
                self.lags, self.trees_, self.known_.removed(later, by_table[own]), pretrained
            )
            members = members if self.units_ is None else examples.reined_in(members)
            if self.known_.multiplies and rows.directions.any():  # a factor would turn a negative part round
                members[np.array(MEMBERS) != "table"] = members[np.array(MEMBERS) != "table"].clip(0)
            plain = self.units_ is None or rows.directions.any()
            blend = (
                (self.weights_[:, None] * members).sum(axis=0)
                if plain
                else examples.blended(members, self.weights_, self.errors_)
            )
            if self.weights_[MEMBERS.index("table")] or self.trees_:
                blend = np.where(np.isin(self.panel_.keys[asked.series], self.newcomers_), members[0], blend)
            found[own] = self._floored(self.known_.restored(later, blend), asked)
        if (new := self._likened(rows)).any() and self._kin:
            found[new] = self._like_its_kin(self._kin, rows.take(new), np.array([0.5]))[0]
        return found

    def quantiles(
        self, rows: Rows, predicted: np.ndarray, levels: np.ndarray, by_table: np.ndarray
    ) -> np.ndarray:
        """(row, level). `by_table` are those of the table's model."""
        found, (own, asked) = by_table.copy(), self._asked(rows)
        if len(own):
            later = rows.take(own)
            examples = self._examples(later, asked)
            plain = self.known_.removed(later, predicted[own])
            offsets = self.errors_.offsets(examples, plain, levels)
            beyond = np.sqrt(((np.asarray(later.step) - self.panel_.origin) / self.panel_.horizon).clip(1))
            ours = self.known_.restored(later, plain[:, None] + beyond[:, None] * offsets)
            # Our errors are those of the other members, and say little once the table's model leads.
            share = np.interp(
                self.weights_[MEMBERS.index("table")], _TABLE_LEADS, (0, self.units_ is not None)
            )
            share = share * ~self.known_.is_closed(later)[:, None]
            found[own] = self._floored(ours + share * (by_table[own] - ours), asked)
        if (new := self._likened(rows)).any() and self._kin:
            found[new] = self._like_its_kin(self._kin, rows.take(new), levels)[1]
        return found

    def past_errors(self, rows: Rows) -> np.ndarray:
        """(row, origin): how smoothing missed each row's series so far ahead, with a mean square of 1."""
        panel, (series, _) = self.panel_, self.panel_.places_of(rows)
        furthest = max(1, min(panel.horizon, panel.length // 3))
        ahead = self._ahead(rows).clip(1, furthest)
        count = int(np.clip(_MOST_PAST_ERRORS // (len(panel.keys) * furthest), *_PAST_ORIGINS))
        last = max(0, panel.length - 1 - furthest)
        origins = np.unique(
            np.linspace(max(last // 4, last - count * furthest), last, count).round().astype(int)
        )
        asked = Requests(
            series.clip(0).repeat(len(origins)), np.tile(origins, len(rows)), ahead.repeat(len(origins))
        )
        forecast, usual = smoothing_forecasts(panel, asked)
        usual = units_of(usual, panel.scale[asked.series, asked.origin])
        missed = (values_at(panel.values, asked.series, asked.step) - forecast) / usual
        errors = np.where(np.isfinite(missed) & panel.varied[asked.series, asked.origin], missed, 0)
        errors = errors.reshape(len(rows), -1)
        if len(origins) >= _PAST_ORIGINS[0]:  # the other members learn what smoothing always misses
            errors -= (1 - self.weights_[0]) * errors.mean(axis=1, keepdims=True)
        # Of a series without a past, only the size is in doubt, and alike at every step.
        for key in np.unique(np.asarray(rows.series)[unknown := (series < 0) | ~errors.any(axis=1)]):
            errors[unknown & (rows.series == key)] = np.random.default_rng(key).choice([-1, 1], len(origins))
        return errors / np.sqrt(np.mean(errors**2, axis=1, keepdims=True))

    def is_new(self, rows: Rows) -> np.ndarray:
        """Which rows are of a series that has no past."""
        series = self.panel_.places_of(rows)[0]
        return (series < 0) | (self.panel_.last_seen[series, -1] < 0)

    def updated(self, data: Domains) -> Self:
        """Moved forward by these rows, whose targets are in the user's units. Nothing is fitted again."""
        known = self.known_.with_series_of(data)
        panel = self.panel_.with_values(data, known.removed(data, data.y))
        panel = without_shocks(panel) if "smoothing" in self.series_members else panel
        usual = np.full((len(panel.keys), len(known.columns)), np.nan, np.float32)
        usual[panel.keys.searchsorted(self.panel_.keys)] = self.usual_
        (series, step), x = panel.places_of(data), data.without_constrained().x[:, known.columns]
        for one in np.unique(step[step + panel.first > self.panel_.origin]):
            own, new = series[step == one], x[step == one]
            moved = usual[own] + 2 / (KNOWN_SPAN + 1) * (new - usual[own])
            usual[own] = np.where(np.isnan(moved), np.fmax(usual[own], new), moved)
        ahead, errors = smoothing_forecasts(panel, every_request(panel))
        forward = type(self)(**self.get_params(deep=False))
        forward.__dict__.update({name: part for name, part in vars(self).items() if name.endswith("_")})
        forward.observed_, forward.known_ = self.observed_.with_values(data, data.y), known
        forward.panel_, forward.usual_, forward.smoothed_ = panel, usual, ahead.reshape(len(panel.keys), -1)
        forward.units_ = None if self.units_ is None else units_of(errors[:: panel.reach], panel.scale[:, -1])
        forward.drivers_ = tuple(
            replace(one, panel=one.panel.with_values(data, np.asarray(data.past_only)[:, at]))
            for at, one in enumerate(self.drivers_)
        )
        forward.pretrained_ = self.pretrained_ and self.pretrained_.moved_to(panel)
        forward.newcomers_ = np.union1d(self.newcomers_, np.setdiff1d(panel.keys, self.panel_.keys))
        return forward

    def _asked(self, rows: Rows) -> tuple[np.ndarray, Requests]:
        series, step = self.panel_.places_of(rows)
        own = np.flatnonzero(~self.is_new(rows) & (step >= self.panel_.length))
        return own, Requests(series[own], np.full(len(own), self.panel_.length - 1), self._ahead(rows)[own])

    def _ahead(self, rows: Rows) -> np.ndarray:
        """Steps beyond the panel's reach repeat its last season."""
        panel, season = self.panel_, max((one for one in self.panel_.seasons if one < 200), default=1)
        ahead = np.asarray(rows.step) - panel.origin
        return ahead - season * -(-(ahead - panel.reach).clip(0) // season)

    def _examples(self, rows: Rows, asked: Requests) -> Examples:
        base, known = (
            self.smoothed_[asked.series, asked.ahead - 1],
            rows.without_constrained().x[:, self.known_.columns],
        )
        return Examples.of(
            self.lags, asked, base, self._units[asked.series], known, self.usual_[asked.series], self.drivers_
        )

    @property
    def _units(self) -> np.ndarray:
        return self.panel_.scale[:, -1] if self.units_ is None else self.units_

    def _likened(self, rows: Rows) -> np.ndarray:
        return self.is_new(rows) & (self._ahead(rows) > 0)

    def _like_its_kin(self, kin: Kin, rows: Rows, levels: np.ndarray) -> list[np.ndarray]:
        return [self.known_.restored(rows, one) for one in kin.forecast(rows, self._ahead(rows), levels)]

    @cached_property
    def _kin(self) -> Kin | None:
        panel, own = self.panel_, ~self.panel_.ended
        if self.traits_ is None:
            return None
        return Kin.of(
            self.traits_,
            panel.keys[own],
            self.smoothed_[own],
            self._units[own] / ERRORS_IN_A_UNIT,
            panel.floor,
        )

    def _floored(self, values: np.ndarray, asked: Requests) -> np.ndarray:
        return np.where(self._stops_at_zero[asked.series], values.T.clip(0), values.T).T

    @cached_property
    def _stops_at_zero(self) -> np.ndarray:
        """A series that has never been below 0 stops there, unless it is on its way down."""
        values = self.observed_.values
        at_zero = ((values == 0).sum(axis=1) > 1) | ((values == 0).mean() > 0.01)
        steady = self.smoothed_.mean(axis=1) > _FALLING * np.nan_to_num(values).sum(axis=1) / np.isfinite(
            values
        ).sum(axis=1).clip(1)
        return ~(values < 0).any(axis=1) & (at_zero | (steady & (self.units_ is not None)))
