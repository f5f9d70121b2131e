"""Each statistic's forecast, and one batch of new rows beside it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats
from scipy.special import rel_entr

from driftwise.drift.series import Curve, Series
from driftwise.model.monitor.profile import ROWS_IN_A_RUN, Profile, counts_and_means
from driftwise.model.monitor.statistics import SHARES, Watched

_MOST_ORIGINS = 5
_FEWEST_BLOCKS_FOR_A_CURVE = 4
# A livelier forecast must miss by this much less to be preferred.
_HANDICAPS = np.array([1.0, 1.1, 1.15, 1.2])
# However many rows show it, a smaller move is not worth an alert: in usual deviations, logs, or shares.
_LEAST_MOVES = {"centre": 0.5, "spread": 0.4, "blank": 0.15, "same": 0.15, "category": 0.2, "new": 0.2}
_FEWEST_ROWS_FOR_A_SPREAD = 12
# A column that is mostly zero has become all zero if so many other values have failed to come.
_FEWEST_MISSED = 20
_PRIOR_MISSES, _MOST_ERRORS = 5, 7.0


@dataclass(frozen=True)
class Forecast:
    """Each statistic takes what did best on its past: its mean, its last value, a line, or cycles.

    Attributes:
        error: the root mean square of that forecast's misses within the horizon.
        n_misses: how many were measured.
        reach: the last time within the horizon, beyond which errors grow.
    """

    curve: Curve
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
        # The last curve has every term, so with zeros for the terms that they lack it can hold the others.
        terms = np.zeros((len(curves), *curves[-1].coefficients.shape))
        for own, curve in zip(terms, curves, strict=True):
            own[: len(curve.coefficients)] = curve.coefficients
        best, n_misses = (
            Curve(curves[-1].rates, np.choose(chosen, terms)),
            sum(one.shape[1] for one in misses),
        )
        return cls(best, error, n_misses, time[-1], time[-1] + ahead + 0.5)

    def error_at(self, time: float) -> np.ndarray:
        return self.error * max(1.0, (time - self.newest) / (self.reach - self.newest)) ** 1.5


def _curves(profile: Profile, values: np.ndarray, n_known: int) -> list[Curve]:
    time, values = profile.time[:n_known], values[:n_known]
    count = profile.counts[:n_known].max(axis=1, initial=1).astype(np.float64)
    mean, last = np.average(values, axis=0, weights=count), values[-1]
    flat = [Curve(np.zeros(0), np.array([level, 0 * level])) for level in (mean, last)]
    if n_known < _FEWEST_BLOCKS_FOR_A_CURVE or not values.size:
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


@dataclass(frozen=True)
class BatchCheck:
    """Each statistic of a batch. One outside `low` to `high` is neither chance nor the expected drift.

    Attributes:
        growth: for a centre, how many times the recent spread its column is forecast to have.
        z: the standard errors that chance is allowed.
    """

    watched: Watched
    time: float
    counts: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    growth: np.ndarray
    z: float

    @classmethod
    def of(
        cls, watched: Watched, time: np.ndarray, profile: Profile, forecast: Forecast, chance: float
    ) -> Self:
        """`chance` is how often one statistic of sound rows may fall outside its range."""
        measures = np.array([statistic.measure for statistic in watched.statistics])
        centre, share = measures == "centre", np.isin(measures, SHARES)
        counts, observed = counts_and_means(watched.values(profile.usual_deviation))
        expected = forecast.curve.at(np.quantile(time, np.linspace(0.05, 0.95, 10), method="nearest")).mean(
            axis=0
        )
        expected = np.where(share, expected.clip(0, 1), expected)
        z = float(stats.norm.isf(chance / 2))
        t = min(_MOST_ERRORS, float(stats.t.isf(chance / 2, forecast.n_misses + _PRIOR_MISSES)))
        covered = min(1.0, (np.ptp(time) + profile.tick) / profile.block_length)
        # Runs of neighbours even out, though more slowly than independent rows would.
        variability = profile.variability * np.sqrt(1 - covered) / max(1, len(time) / ROWS_IN_A_RUN) ** 0.25
        drift = np.hypot(t * forecast.error_at(time.max()), z * variability)
        unit = np.ones(len(measures))
        unit[centre] = profile.usual_deviation
        least = unit * [_LEAST_MOVES[measure] for measure in measures]
        # Where the spread is forecast to have grown, so has the noise of the mean.
        grown, spreads = np.ones(len(unit)), np.flatnonzero(measures == "spread")
        grown[spreads - 1] = np.exp((expected - counts_and_means(profile.means[-3:])[1])[spreads].clip(-3, 3))
        n = counts.clip(1)
        # A mean of few skewed values has a long tail, as the Cornish-Fisher expansion says.
        noise = (
            np.fmax(grown, 1)
            * np.sqrt(profile.variance)
            * (z / np.sqrt(n) + (1 + profile.skew) * (z**2 - 1) / (6 * n))
        )
        margin = np.maximum(np.hypot(drift, noise), least)
        margin[(measures == "spread") & (counts < _FEWEST_ROWS_FOR_A_SPREAD)] = np.inf
        low, high = expected - margin, expected + margin
        for side, ends in ((-1, low), (1, high)):
            widened = share_bound((expected + side * drift)[share], n[share], side * z)
            ends[share] = side * np.maximum(side * widened, side * expected[share] + least[share])
        # A statistic that has gone up and down may come back to any level that the model has learned from.
        least_seen, most_seen = profile.range_seen
        seen = np.isin(measures, ("centre", "spread", "category"))
        low = np.where(seen, np.fmin(low, least_seen - np.minimum(least, noise)), low)
        high = np.where(seen, np.fmax(high, most_seen + np.minimum(least, noise)), high)
        if profile.peaks is not None:
            high = np.where(share, np.maximum(high, profile.peaks), high)
            # Rows of one moment may share a value, so a part of a period can be all alike.
            others = (measures == "same") * (1 - np.maximum(profile.peaks, expected + 2 * variability))
            high = np.where(counts * others >= _FEWEST_MISSED, np.minimum(high, 1 - others / 10), high)
        return cls(
            watched,
            float(time.mean()),
            counts,
            observed,
            expected,
            low,
            high,
            np.nan_to_num(grown, nan=1.0),
            z,
        )

    @property
    def outside(self) -> np.ndarray:
        return (self.observed < self.low) | (self.observed > self.high)


def share_bound(share: np.ndarray, n_rows: np.ndarray | int, z: float) -> np.ndarray:
    """The share of so many rows that is `z` standard errors from this one, by Chernoff's bound."""
    share = np.clip(share, 1e-3, 1 - 1e-3)
    near, far = share, np.full_like(share, 1.001 if z > 0 else -0.001)
    for _ in range(20):
        middle = (near + far) / 2
        held = middle.clip(0, 1)
        beyond = 2 * n_rows * (rel_entr(held, share) + rel_entr(1 - held, 1 - share)) > z**2
        near, far = np.where(beyond, near, middle), np.where(beyond, middle, far)
    return far
