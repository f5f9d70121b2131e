"""Exponential smoothing (Holt, 1957; Winters, 1960) by a bank of filters, each weighted by its past errors.

One pass gives the forecast from every origin, and each uses only the values up to its origin. Some filters
carry on half or all of the past's mean change, as the Theta method does (Hyndman and Billah, 2003), and some
have two seasons (Taylor, 2003).
"""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from driftwise.features.past.lags import Requests
from driftwise.features.past.panel import Panel, smoothed
from driftwise.progress import track

_LEVEL_GAINS = (0.02, 0.08, 0.25, 0.55, 0.95)
# The trend's gain, as a share of the level's; its damping; and the share of the mean change that goes on.
_TRENDS = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.5), (0.0, 0.0, 1.0), (0.08, 0.98, 0.0), (0.35, 0.88, 0.0))
_SEASON_GAINS = (0.1, 0.35, 0.9)
_SHORTER_GAIN, _LONGER_GAIN = 0.1, 0.2
_SHARPNESS, _FIRST_SEASON = 16.0, 0.8
_ERRORS_FOR_HALF_TRUST, _SPAN_OF_THE_DRIFT = 6, 80
# A season takes up no more than so many usual errors, so that a shock that came once does not come back.
_LARGEST_SURPRISE = 4.0
_MOST_GROWTH = 200
_CELLS_AT_ONCE, _MOST_LAG = 12_000_000, 12


class Smoothed(NamedTuple):
    """For each request, the forecast, and the usual error of its series by then."""

    forecast: np.ndarray
    error: np.ndarray


def smoothing_forecasts(panel: Panel, requests: Requests) -> Smoothed:
    series, origin, ahead = requests
    seasons = [one for one in panel.seasons if one < panel.length]
    size = int(np.clip(_CELLS_AT_ONCE // (100 * sum(seasons) + 1), 8, 400))
    parts = np.array_split(np.arange(len(panel.keys)), -(-len(panel.keys) // size))
    found = np.empty((2, len(series)))
    for part in track(parts, "Smoothing the series"):
        asked = np.flatnonzero((series >= part[0]) & (series <= part[-1]))
        by_origin = pd.Series(asked).groupby(origin[asked]).indices
        bank = _Bank(panel, part, seasons)
        for step in range(bank.start.min(), max(by_origin, default=-1) + 1):
            bank.observe(step)
            if step in by_origin:
                own = asked[by_origin[step]]
                found[:, own] = bank.forecast(step, series[own] - part[0], ahead[own])
    return Smoothed(*found)


def _season_gains(n_seasons: int) -> np.ndarray:
    """(shape, season): no season, each alone, and each with the next longer one."""
    one = np.eye(n_seasons)
    alone = [gain * season for season in one for gain in _SEASON_GAINS]
    paired = [_SHORTER_GAIN * short + _LONGER_GAIN * long for short, long in pairwise(one)]
    return np.array([np.zeros(n_seasons), *alone, *paired])


class _Bank:
    """States are (shape of the seasons, link, filter, series).

    Filters work on the values as multiples of a unit, or on their logarithms.
    """

    def __init__(self, panel: Panel, part: np.ndarray, seasons: list[int]) -> None:
        values = panel.values[part]
        self.start = (~np.isnan(values)).argmax(axis=1)
        self.unit = panel.scale[part, self.start].astype(np.float64)
        self.values = (values / self.unit[:, None]).T.astype(np.float32)
        self.scale = (panel.scale[part] / self.unit[:, None]).T.astype(np.float32)
        self.shift = (panel.floor / self.unit).astype(np.float32)
        self.linked = np.stack([self.values, np.log(np.maximum(self.values, 0) + self.shift)], axis=1)[
            :, :, None
        ]
        table = np.array([(level, *trend) for level, trend in product(_LEVEL_GAINS, _TRENDS)], np.float32)
        self.alpha, self.beta, self.phi, self.carried = table.T[..., None]
        gains = _season_gains(len(seasons))
        self.level, self.trend, self.errors, self.usual = np.zeros(
            (4, len(gains), 2, len(table), len(part)), np.float32
        )
        self.seasons = [
            _Season(
                shape,
                float(gains[shape, at]),
                not gains[shape, :at].any(),
                np.zeros((seasons[at], *self.level.shape[1:]), np.float32),
            )
            for shape, at in np.argwhere(gains)
        ]
        self.lag = int(np.clip(panel.horizon // 2, 1, _MOST_LAG))
        self.foreseen = np.full((self.lag, *self.level.shape), np.nan, np.float32)
        self.fading = 1 - 1 / max(24, 2 * panel.horizon, *(2 * one for one in seasons if one < 200))
        self.negative, self.count = np.zeros(len(part), bool), np.zeros(len(part), np.float32)
        self.damped = np.hstack(
            [0 * self.phi, (self.phi ** np.arange(1, panel.reach + 1)).cumsum(axis=1)]
        ).astype(np.float32)
        back, flat = min(seasons, default=1), pd.DataFrame(self.linked.reshape(len(self.linked), -1))
        span = max(_SPAN_OF_THE_DRIFT, 8 * back)
        # It is carried on no further than it was seen.
        self.lasting = span * np.tanh(np.arange(panel.reach + 1, dtype=np.float32) / span)
        changes = flat.diff(back).to_numpy().T / back
        self.drift = np.nan_to_num(smoothed(changes, span)).T.reshape(self.linked.shape)

    def _expected(
        self, step: int, ahead: int | np.ndarray, series: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """On the linked scale, so many steps after `step`."""
        drift = self.carried * (self.drift[step][..., series] * self.lasting[ahead])
        linked = (
            self.level[..., series] + self.damped[:, np.atleast_1d(ahead)] * self.trend[..., series] + drift
        )
        for one in self.seasons:
            own = one.values[(step + ahead) % len(one.values), :, :, series]
            linked[one.shape] += own if np.isscalar(ahead) else np.moveaxis(own, 0, -1)
        return linked

    def _unlinked(self, linked: np.ndarray, series: np.ndarray | slice = slice(None)) -> np.ndarray:
        linked[:, 1] = np.exp(linked[:, 1].clip(-30, 30)) - self.shift[series]
        return linked

    def observe(self, step: int) -> None:
        y, linked, age = self.values[step], np.nan_to_num(self.linked[step]), step - self.start
        judged = ~np.isnan(y) & (age > 0)
        self.negative |= y < 0
        self.trend *= self.phi
        self.level += self.trend + self.carried * self.drift[max(0, step - 1)]
        self.level[..., age == 0] = linked[..., age == 0]
        expected = self._expected(step, 0)
        error = (linked - expected) * judged
        near, far = (
            abs((one - y) / self.scale[step])
            for one in (self._unlinked(expected), self.foreseen[step % self.lag])
        )
        misses = np.minimum(near + np.where(np.isnan(far), near, far), 50)
        self.errors = np.where(judged, self.fading * self.errors + misses, self.errors)
        self.count = np.where(judged, self.fading * self.count + 1, self.count)
        # The first few values are averaged, however slow the filter.
        self.level += np.maximum(self.alpha, 1 / (1 + age.clip(0)), dtype=np.float32) * error
        self.trend += self.alpha * self.beta * error
        most = np.where(
            age > 2 * len(self.seasons[0].values if self.seasons else ()),
            _LARGEST_SURPRISE * self.usual,
            np.inf,
        )
        for one in self.seasons:
            length, own = len(one.values), error[one.shape].clip(-most[one.shape], most[one.shape])
            one.values[step % length] += one.gain * (1 - self.alpha) * (age >= length * one.shortest) * own
            if one.shortest and len(due := np.flatnonzero(age == length - 1)):
                self._start_season(step, one, due)
        self.usual += (abs(error) - self.usual) * (judged / self.count.clip(1))
        self.foreseen[step % self.lag] = np.where(
            age >= 0, self._unlinked(self._expected(step, self.lag)), np.nan
        )

    def _start_season(self, step: int, season: "_Season", series: np.ndarray) -> None:
        """Until its first season has passed, a seasonal filter is a plain one."""
        steps = np.arange(step - len(season.values) + 1, step + 1)
        linked = self.linked[steps][..., series]
        level = np.nansum(linked, axis=0) / (~np.isnan(linked)).sum(axis=0).clip(1)
        self.level[season.shape][..., series], self.trend[season.shape][..., series] = level, 0
        season.values[..., series] = np.roll(_FIRST_SEASON * np.nan_to_num(linked - level), step + 1, axis=0)

    def forecast(self, step: int, series: np.ndarray, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = self.errors.reshape(-1, len(self.count))
        logs = np.log(errors + 1e-9 + 1e-6 * errors.mean(axis=0))
        shared = (logs - logs.mean(axis=0)) @ self.count / (self.count.sum() + 1e-9)
        count, scale = self.count[series], self.scale[step, series]
        merit = -_SHARPNESS * (logs[:, series] * count / (count + _ERRORS_FOR_HALF_TRUST) + shared[:, None])
        merit.reshape(*self.level.shape[:-1], -1)[:, 1, :, self.negative[series]] = -np.inf
        weights, most = np.exp(merit - merit.max(axis=0)), _MOST_GROWTH * scale
        weights /= weights.sum(axis=0)
        forecasts = (
            self._unlinked(self._expected(step, ahead, series), series)
            .reshape(weights.shape)
            .clip(-most, most)
        )
        # Before it has shown its errors, a series is taken to be off by a tenth.
        error = scale * ((weights * errors[:, series]).sum(axis=0) + 0.2 / (1 + count) ** 2) / (2 * count + 1)
        return (weights * forecasts).sum(axis=0) * self.unit[series], error * self.unit[series]


class _Season(NamedTuple):
    """One season of the filters of one `shape`. `values` are (place, link, filter, series)."""

    shape: int
    gain: float
    shortest: bool
    values: np.ndarray
