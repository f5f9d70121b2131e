"""What a series' past says of one later step, as columns for a learner.

None reads a value after the origin.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from driftwise.features.past.panel import Panel, smoothed

_LAGS, _SEASONS_BACK, _SPANS = 4, 4, (3, 8, 26)
_WIDEST = 8.0
_LONG_SEASON = 300  # one step of so long a season says little of the next turn


class Requests(NamedTuple):
    """Which series is forecast, from which origin (a place among the panel's steps), and how far ahead."""

    series: np.ndarray
    origin: np.ndarray
    ahead: np.ndarray

    def take(self, kept: np.ndarray) -> Self:
        return type(self)(*(part[kept] for part in self))

    @property
    def step(self) -> np.ndarray:
        return self.origin + self.ahead


@dataclass(frozen=True, eq=False)
class Lags:
    panel: Panel

    def naive(self, asked: Requests) -> np.ndarray:
        """The last value at the same place in the shortest season, or else the last of all."""
        found = self._last(asked, 0)
        for length in self.panel.seasons[:1]:
            for values in self._seasonal(asked, length)[::-1]:
                found = np.where(np.isnan(values), found, values)
        return found

    def columns(self, asked: Requests, base: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(request, column) twice: other forecasts less the `base`, over the `unit`; and other facts."""
        panel, (series, origin, ahead) = self.panel, asked
        scale, levels = panel.scale[series, origin], [one[series, origin] for one in self._levels]
        rivals = [*(self._last(asked, back) for back in range(_LAGS)), *levels]
        growth = self._growth[origin]
        shared = [self._surprise[origin], growth * np.minimum(ahead, panel.horizon) * levels[0] / scale]
        facts = [ahead, np.log(scale), base / scale, origin - panel.last_seen[series, origin]]
        facts += [one[series, origin] for one in self._unrest]
        for length in panel.seasons:
            same, back = self._seasonal(asked, length), length * -(-ahead // length)
            usual = pd.DataFrame(same).mean().to_numpy()
            change = levels[1] - values_at(self._levels[1], series, origin - back)
            around = [
                values_at(panel.values, series, np.minimum(asked.step - back + side, origin))
                for side in (-1, 1)
            ]
            rivals += [
                same[0],
                same[1],
                usual,
                pd.DataFrame(same).median().to_numpy(),
                same[0] + change,
                *around,
            ]
            if length >= _LONG_SEASON:
                rivals += self._smooth_season(asked, length)
            common = [values_at(self._surprise[None], 0 * series, one - back) for one in (asked.step, origin)]
            shared += [common[0] - common[1], common[0], change / scale]
            angle = 2 * np.pi * (asked.step + panel.first) / length
            facts += [np.cos(angle).round(5), np.sin(angle).round(5)]
        gaps = np.vstack([(np.array(rivals) - base) / unit, shared]).clip(-_WIDEST, _WIDEST)
        return gaps.T, np.array(facts, np.float64).T

    def _last(self, asked: Requests, back: int) -> np.ndarray:
        seen = self.panel.last_seen[asked.series, (asked.origin - back).clip(0)]
        return values_at(self.panel.values, asked.series, seen)

    def _seasonal(self, asked: Requests, length: int) -> np.ndarray:
        newest = asked.step - length * -(-asked.ahead // length)
        return np.array(
            [
                values_at(self.panel.values, asked.series, newest - back * length)
                for back in range(_SEASONS_BACK)
            ]
        )

    def _smooth_season(self, asked: Requests, length: int) -> list[np.ndarray]:
        """The mean around the same place in earlier seasons; and that, moved as the level has since."""
        means, width = self._running_means[length], _width(length)
        newest = length * -(-(asked.ahead + width // 2) // length)
        then, since = (
            pd.DataFrame(
                [
                    values_at(means, asked.series, place - newest - back * length)
                    for back in range(_SEASONS_BACK)
                ]
            )
            .mean()
            .to_numpy()
            for place in (asked.step + width // 2, asked.origin)
        )
        return [then, then + means[asked.series, asked.origin] - since]

    @cached_property
    def _running_means(self) -> dict[int, np.ndarray]:
        values = pd.DataFrame(self.panel.values.T)
        long = (one for one in self.panel.seasons if one >= _LONG_SEASON)
        return {one: values.rolling(_width(one), 1).mean().to_numpy(np.float32).T for one in long}

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        return [smoothed(self.panel.values, span) for span in _SPANS]

    @cached_property
    def _changes(self) -> np.ndarray:
        return (np.diff(self.panel.values, axis=1, prepend=np.nan) / self.panel.scale).clip(-3, 3)

    @cached_property
    def _unrest(self) -> list[np.ndarray]:
        """A series' usual change in a step, lately and for longer; and how often it is 0."""
        values = self.panel.values
        zeros = np.where(np.isnan(values), np.nan, values == 0)
        return [smoothed(abs(self._changes), 6), smoothed(abs(self._changes), 30), smoothed(zeros, 20)]

    @cached_property
    def _surprise(self) -> np.ndarray:
        """(step,): how far the series together are above their levels."""
        above = ((self.panel.values - self._levels[2]) / self.panel.scale).clip(-3, 3)
        return pd.DataFrame(above).mean().to_numpy()

    @cached_property
    def _growth(self) -> np.ndarray:
        return smoothed(pd.DataFrame(self._changes).mean().to_numpy()[None], 60)[0]


def values_at(values: np.ndarray, series: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.where(step >= 0, values[series, step.clip(0, values.shape[1] - 1)], np.nan)


def _width(season: int) -> int:
    """Four whole weeks of a year of days."""
    return round(season / 13)
