"""Exponential smoothing (Holt, 1957; Winters, 1960) by a bank of filters, each weighted by its past errors.

One pass gives the forecast from every origin, and each uses only the values up to its origin.
"""

from itertools import product

import numpy as np
import pandas as pd

from driftwise.features.past.panel import Panel
from driftwise.progress import track

_LEVEL_GAINS = (0.02, 0.08, 0.25, 0.55, 0.95)
_TRENDS = ((0.0, 0.0), (0.08, 0.98), (0.35, 0.88))  # the gain, as a share of the level's, and the damping
_SEASON_GAINS = (0.1, 0.35)
_SHARPNESS, _FIRST_SEASON = 20.0, 0.8
_MOST_GROWTH = 200
_CELLS_AT_ONCE, _MOST_LAG = 12_000_000, 12


def smoothing_forecasts(
    panel: Panel, series: np.ndarray, origin: np.ndarray, ahead: np.ndarray
) -> np.ndarray:
    """Of each series, from an origin (a place among the panel's steps), so many steps ahead."""
    seasons = [one for one in panel.seasons if one < panel.length]
    size = int(np.clip(_CELLS_AT_ONCE // (60 * sum(seasons) + 1), 8, 1000))
    parts, found = (
        np.array_split(np.arange(len(panel.keys)), -(-len(panel.keys) // size)),
        np.empty(len(series)),
    )
    for part in track(parts, "Smoothing the series"):
        asked = np.flatnonzero((series >= part[0]) & (series <= part[-1]))
        by_origin = pd.Series(asked).groupby(origin[asked]).indices
        bank = _Bank(panel, part, seasons)
        for step in range(max(by_origin, default=-1) + 1):
            bank.observe(step)
            if step in by_origin:
                own = asked[by_origin[step]]
                found[own] = bank.forecast(step, series[own] - part[0], ahead[own])
    return found


class _Bank:
    """States are (filter, series).

    Filters work on the values as multiples of a unit, or on their logarithms.
    """

    def __init__(self, panel: Panel, part: np.ndarray, seasons: list[int]) -> None:
        values = panel.values[part]
        self.start = (~np.isnan(values)).argmax(axis=1)
        self.unit = panel.scale[part, self.start].astype(np.float64)
        self.values = (values / self.unit[:, None]).T.astype(np.float32)
        self.scale = (panel.scale[part] / self.unit[:, None]).T.astype(np.float32)
        self.shift = (panel.floor / self.unit).astype(np.float32)
        shapes = [(0, 0.0), *product(seasons, _SEASON_GAINS)]
        table = np.array(
            [
                (log, *shape, level, *trend)
                for log, shape, level, trend in product((0, 1), shapes, _LEVEL_GAINS, _TRENDS)
            ]
        )
        self.half, self.length = len(table) // 2, table[:, 1].astype(np.int64)
        self.gamma, self.alpha, self.beta, self.phi = table[:, 2:].T.astype(np.float32)[..., None]
        self.level, self.trend, self.errors = np.zeros((3, len(table), len(part)), np.float32)
        self.filters = {length: np.flatnonzero(self.length == length) for length in seasons}
        self.seasons = {
            length: np.zeros((length, len(own), len(part)), np.float32)
            for length, own in self.filters.items()
        }
        self.lag = int(np.clip(panel.horizon // 2, 1, _MOST_LAG))
        self.foreseen = np.full((self.lag, *self.level.shape), np.nan, np.float32)
        self.fading = 1 - 1 / max(24, 2 * panel.horizon, *(2 * one for one in seasons if one < 200))
        self.negative, self.count = np.zeros(len(part), bool), np.zeros(len(part), np.float32)
        self.damped = np.hstack([0 * self.phi, (self.phi ** np.arange(1, panel.reach + 1)).cumsum(axis=1)])

    def _linked(self, values: np.ndarray, series: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(2, ...): as they are, and as logarithms."""
        return np.array([values, np.log(np.maximum(values, 0) + self.shift[series])])

    def _unlinked(self, linked: np.ndarray, series: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.vstack(
            [linked[: self.half], np.exp(linked[self.half :].clip(-30, 30)) - self.shift[series]]
        )

    def _season(self, step: int) -> np.ndarray:
        season = np.zeros_like(self.level)
        for length, own in self.filters.items():
            season[own] = self.seasons[length][step % length]
        return season

    def observe(self, step: int) -> None:
        y, scale = self.values[step], self.scale[step]
        seen, linked = ~np.isnan(y), np.repeat(self._linked(np.nan_to_num(y)), self.half, axis=0)
        self.negative |= y < 0
        self.trend *= self.phi
        self.level = np.where(step <= self.start, linked, self.level + self.trend)
        expected, judged = self.level + self._season(step), seen & (step > self.start)
        misses = ((self._unlinked(expected) - y) / scale) ** 2
        far = ((self.foreseen[step % self.lag] - y) / scale) ** 2
        misses = np.minimum(misses + np.where(np.isnan(far), misses, far), 50)
        self.errors = np.where(judged, self.fading * self.errors + misses, self.errors)
        self.count = np.where(judged, self.fading * self.count + 1, self.count)
        error = (linked - expected) * judged
        # The first few values are averaged, however slow the filter.
        self.level += np.maximum(self.alpha, 1 / (1 + (step - self.start).clip(0)), dtype=np.float32) * error
        self.trend += self.alpha * self.beta * error
        for length, own in self.filters.items():
            gain = self.gamma[own] * (1 - self.alpha[own]) * (step >= self.start + length)
            self.seasons[length][step % length] += gain * error[own]
            if len(due := np.flatnonzero(step == self.start + length - 1)):
                self._start_season(step, length, due)
        later = self.level + self.damped[:, self.lag, None] * self.trend + self._season(step + self.lag)
        self.foreseen[step % self.lag] = np.where(step >= self.start, self._unlinked(later), np.nan)

    def _start_season(self, step: int, length: int, series: np.ndarray) -> None:
        """Until its first season has passed, a seasonal filter is a plain one."""
        own, steps = self.filters[length], np.arange(step - length + 1, step + 1)
        linked = np.repeat(self._linked(self.values[steps][:, series], series), len(own) // 2, axis=0)
        level = np.nansum(linked, axis=1) / (~np.isnan(linked)).sum(axis=1).clip(1)
        self.level[np.ix_(own, series)], self.trend[np.ix_(own, series)] = level, 0
        shape = _FIRST_SEASON * np.nan_to_num(linked - level[:, None])
        self.seasons[length][np.ix_(steps % length, np.arange(len(own)), series)] = shape.swapaxes(0, 1)

    def forecast(self, step: int, series: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        linked = self.level[:, series] + self.damped[:, ahead] * self.trend[:, series]
        for length, own in self.filters.items():
            linked[own] += self.seasons[length][(step + ahead) % length, :, series].T
        logs = np.log(self.errors + 1e-9 + 1e-3 * self.errors.mean(axis=0))
        shared = (logs - logs.mean(axis=0)) @ self.count / (self.count.sum() + 1e-9)
        count = self.count[series]
        merit = -_SHARPNESS / 2 * (logs[:, series] * count / (count + 6) + shared[:, None])
        merit[self.half :, self.negative[series]] = -np.inf
        weights, most = np.exp(merit - merit.max(axis=0)), _MOST_GROWTH * self.scale[step, series]
        forecasts = self._unlinked(linked, series).clip(-most, most)
        return (weights * forecasts).sum(axis=0) / weights.sum(axis=0) * self.unit[series]
