"""Each reading's forecast, and how far such forecasts have missed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.drift.forecasts import Curve, Series
from driftwise.lifecycle.monitoring.profile import Profile, counts_and_means

_MOST_ORIGINS = 5
_FEWEST_BLOCKS_FOR_A_CURVE = 4
# A livelier forecast must miss by this much less to be preferred.
_HANDICAPS = np.array([1.0, 1.1, 1.15, 1.2])


@dataclass(frozen=True)
class Outlook:
    """Each reading takes the forecast that did best on its past: its mean, its last value, a line, or cycles.

    Attributes:
        curves: one for each of those, for all the readings. `chosen` is each reading's.
        error: the root mean square of that forecast's misses within the horizon.
        n_misses: how many were measured.
        reach: the last time within the horizon, beyond which errors grow.
    """

    curves: list[Curve]
    chosen: np.ndarray
    error: np.ndarray
    n_misses: int
    newest: float
    reach: float

    @classmethod
    def of(cls, profile: Profile, horizon: int) -> Self:
        time, n_blocks = profile.time, len(profile.time)
        overall = np.nan_to_num(counts_and_means(profile.means)[1])
        values, misses = np.where(np.isnan(profile.means), overall, profile.means), []
        ahead = max(horizon, profile.block_length)
        for n_known in np.unique(
            np.linspace(min(n_blocks - 1, round(0.7 * n_blocks)), n_blocks - 1, _MOST_ORIGINS).astype(int)
        ):
            if 0 < n_known < n_blocks:
                last = max(n_known + 1, int(np.searchsorted(time, time[n_known - 1] + ahead + 0.5)))
                curves = _curves(profile, values, n_known)
                misses.append(np.array([one.at(time[n_known:last]) for one in curves]) - values[n_known:last])
        curves, chosen = _curves(profile, values, n_blocks), np.zeros(values.shape[1], np.int64)
        error = np.sqrt(profile.variance / profile.counts.mean(axis=0).clip(1))  # that of a block itself
        if misses:
            errors = np.sqrt((np.concatenate(misses, axis=1) ** 2).mean(axis=1))
            chosen = (errors * _HANDICAPS[:, None]).argmin(axis=0)
            error = np.maximum(error, errors[chosen, np.arange(len(chosen))])
        return cls(
            curves, chosen, error, sum(one.shape[1] for one in misses), time[-1], time[-1] + ahead + 0.5
        )

    def at(self, time: np.ndarray) -> np.ndarray:
        """(time, gauge)."""
        return np.choose(self.chosen, [curve.at(time) for curve in self.curves])

    def error_at(self, time: float) -> np.ndarray:
        return self.error * max(1.0, (time - self.newest) / (self.reach - self.newest)) ** 1.5


def _curves(profile: Profile, values: np.ndarray, n_known: int) -> list[Curve]:
    time, values = profile.time[:n_known], values[:n_known]
    count = profile.counts[:n_known].max(axis=1).astype(np.float64)
    mean, last = np.average(values, axis=0, weights=count), values[-1]
    flat = [Curve(np.zeros(0), np.array([level, 0 * level])) for level in (mean, last)]
    if n_known < _FEWEST_BLOCKS_FOR_A_CURVE:
        return [*flat, *flat]
    recent = slice(-max(_FEWEST_BLOCKS_FOR_A_CURVE, n_known // 4), None)
    slope, level = np.polyfit(time[recent] - time[-1], values[recent], 1, w=np.sqrt(count[recent]))
    line = Curve(np.zeros(0), np.array([level - slope * time[-1], slope]))
    # The curves' own sums would blur a small movement of a large number.
    unit = np.sqrt(profile.variance + values.var(axis=0) / count.mean()) + 1e-9 * abs(mean) + 1e-150
    cycles = Curve.fit(Series(time, (values - mean) / unit, count, np.ones(len(unit))), cycles=2)
    coefficients = cycles.coefficients * unit
    coefficients[0] += mean
    return [*flat, line, Curve(cycles.rates, coefficients)]
