"""Forecasts of noisy series. Each forecast gives its values `at` any times.

This module fits many series at once by least squares. `trajectories` also gives the error of a forecast.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import Self

import numpy as np
from scipy.fft import next_fast_len, rfft, rfftfreq

_COST_OF_A_COEFFICIENT = 5.0
_COST_OF_A_SEARCH = 12.0
_RATES_PER_PEAK = 48
_RATES_TRIED = 120
_LONGEST_CYCLE_IN_SPANS = 3.0
_MOST_SERIES_SEARCHED = 48
_MOST_SLOTS = 30_000
_WIDESPREAD = 0.35
_FEWEST_USERS = 4


@dataclass(frozen=True)
class Series:
    """Values (time, series). Each averages `count` rows, whose variance in a series is `variance`."""

    time: np.ndarray
    values: np.ndarray
    count: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True)
class Curve:
    """Each series as a constant, plus a line, plus a cosine and a sine of each rate (radians a period)."""

    rates: np.ndarray
    coefficients: np.ndarray

    def at(self, time: np.ndarray) -> np.ndarray:
        return _basis(time, self.rates) @ self.coefficients

    @classmethod
    def fit(cls, series: Series, cycles: int = 0, known: np.ndarray | None = None) -> Self:
        """Add cycles to the `known` rates while they pay their way. Each series keeps the terms it needs."""
        rates = np.zeros(0) if known is None else known[:cycles]
        cost, coefficients = _select(series, rates[None])
        while len(rates) < cycles and len(series.time) >= 6 + 4 * len(rates):
            tried = _with_another_rate(series, rates)
            # A rate that is a hundredth off is far out of phase after a turn or two, so the best is polished.
            nudges = np.linspace(-1, 1, 25) * 2 * np.pi / np.ptp(series.time) / _RATES_PER_PEAK
            tried = tried[_select(series, tried)[0].argmin()] + np.outer(nudges, np.append(0 * rates, 1))
            costs, fits = _select(series, tried)
            best = costs.argmin()
            echo = (abs(rates - tried[best, -1]) * np.ptp(series.time) < np.pi).any()
            if echo or costs[best] + _COST_OF_A_SEARCH >= cost[0]:
                break
            rates, cost, coefficients = tried[best], costs[[best]], fits[[best]]
        # A term that many series need is likely in the rest too, only smaller.
        users = np.count_nonzero(coefficients[0], axis=1)
        widespread = users >= max(_FEWEST_USERS, _WIDESPREAD * series.values.shape[1])
        if widespread[1:].any():
            coefficients = _select(series, rates[None], free=widespread)[1]
        return cls(rates, coefficients[0])


@dataclass(frozen=True)
class Level:
    """Each series as it was at the known times, and its exponentially smoothed level from `end` on."""

    time: np.ndarray
    values: np.ndarray
    end: float
    forecast: np.ndarray

    def at(self, time: np.ndarray) -> np.ndarray:
        nearest = np.searchsorted((self.time[1:] + self.time[:-1]) / 2, time)
        return np.where((time >= self.end)[:, None], self.forecast, self.values[nearest])

    @classmethod
    def fit(cls, series: Series, end: float) -> Self:
        """The smoothing is the one whose one-step forecasts were best, over all series together."""
        memory = np.array([0.02, 0.2, 0.4, 0.6, 0.75, 0.9, 1.0])[:, None]
        trust = series.count / (series.count + np.median(series.count) / 4)
        level = np.tile(series.values[0], (len(memory), 1))
        mass, errors = np.full_like(memory, trust[0]), np.zeros_like(level)
        for gap, value, weight in zip(np.diff(series.time), series.values[1:], trust[1:], strict=True):
            errors += weight * (value - level) ** 2
            mass = mass * memory**gap + weight
            level += weight / mass * (value - level)
        best = np.log(errors + series.variance / series.count.mean() + 1e-12).sum(axis=1).argmin()
        return cls(series.time, series.values, end, level[best])


def evidence_of_a_curve(paths: Sequence[Series], curves: Sequence[Curve]) -> float:
    """The log odds that series follow their curves, rather than jump about a level or walk at random.

    Series that move together repeat one piece of evidence, so this is their mean, weighted by movement.
    """
    odds, movements = [], []
    for path, curve in zip(paths, curves, strict=True):
        share = path.count / path.count.sum()
        noise = len(share) * path.variance / path.count.sum() + 1e-12
        jumps = share @ (path.values - share @ path.values) ** 2
        walk = share[1:] @ np.diff(path.values, axis=0) ** 2 + share[0] * jumps
        left = share @ (path.values - curve.at(path.time)) ** 2
        cost = _COST_OF_A_COEFFICIENT * np.count_nonzero(curve.coefficients[1:], axis=0)
        gain = len(share) * np.log(np.maximum(np.minimum(jumps, walk), noise) / np.maximum(left, noise))
        odds.append((gain - cost) / 2)
        movements.append(np.maximum(jumps / noise - 1.5, 0) + 1e-9)
    return float(np.average(np.concatenate(odds), weights=np.concatenate(movements)))


def spectrum(time: np.ndarray, signals: np.ndarray, oversampling: int) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies that values (time, signal) can show, and the power of all signals together at each.

    Times may repeat and have gaps. There are `oversampling` frequencies across the width of a peak.
    """
    time = time - time.min()
    gaps = np.diff(np.unique(time))
    spacing, multiples = np.median(gaps), gaps / gaps.min()
    regular = np.allclose(multiples, multiples.round(), atol=0.01)
    tick = max(gaps.min() if regular else spacing / 8, (time.max() + spacing) / _MOST_SLOTS)
    slot = np.round(time / tick).astype(np.int64)
    size = 2 * next_fast_len(oversampling * (slot.max() + 1) // 2)
    power = sum((abs(rfft(np.bincount(slot, signal), size)) ** 2 for signal in signals.T), np.array(1e-300))
    frequency = rfftfreq(size, tick)
    usable = frequency <= 0.5 / max(spacing, tick) * 1.001
    return frequency[usable], power[usable]


def _basis(time: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(..., time, term) for rates shaped (..., cycle)."""
    angles = time[:, None] * rates[..., None, :]
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(
        *angles.shape[:-1], 2 * rates.shape[-1]
    )
    line = np.broadcast_to(np.column_stack([np.ones_like(time), time]), (*angles.shape[:-1], 2))
    return np.concatenate([line, waves], axis=-1)


def _select(
    series: Series, rates: np.ndarray, free: np.ndarray | bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `rates`: the penalized misfit, and the best terms' coefficients (term, series)."""
    basis = _basis(series.time, rates)
    weighted = basis.swapaxes(1, 2) * series.count
    mean = np.average(series.values, axis=0, weights=series.count)
    values = series.values - mean
    gram, cross, total = weighted @ basis, weighted @ values, series.count @ values**2
    sampling = len(series.time) * series.variance + 1e-12
    # A random walk can pass for a cycle that was seen less than twice, or for its bend beside a line.
    doubtful = rates * np.ptp(series.time) < 4 * np.pi
    doubts = np.column_stack([np.zeros(len(rates)), doubtful.any(axis=1), doubtful.repeat(2, axis=1)])
    penalties = np.where(free, 0, _COST_OF_A_COEFFICIENT * (1 + 2 * doubts))
    groups = [[1], *([2 + 2 * cycle, 3 + 2 * cycle] for cycle in range(rates.shape[1]))]
    best_cost, best = np.full((len(rates), len(total)), np.inf), np.zeros_like(cross)
    for chosen in product([False, True], repeat=len(groups)):
        terms = [0, *(term for group in compress(groups, chosen) for term in group)]
        ridge = 1e-9 * series.count.sum() * np.eye(len(terms))
        solved = np.zeros_like(cross)
        solved[:, terms] = np.linalg.solve(gram[:, terms][:, :, terms] + ridge, cross[:, terms])
        # Misfit beyond sampling noise counts on a log scale, so a restless series does not earn every term.
        excess = (total - (solved * cross).sum(axis=1)) / sampling
        cost = len(series.time) * np.where(excess > 1, 1 + np.log(np.maximum(excess, 1)), excess)
        cost += penalties[:, terms].sum(axis=1, keepdims=True)
        best = np.where((cost < best_cost)[:, None], solved, best)
        best_cost = np.minimum(cost, best_cost)
    best[:, 0] += mean
    return best_cost.sum(axis=1), best


def _with_another_rate(series: Series, known: np.ndarray) -> np.ndarray:
    """(try, cycle): the known rates, beside each of the strongest in what they and a line leave."""
    root = np.sqrt(series.count)[:, None]
    basis, values = root * _basis(series.time, known), root * series.values
    left = values - basis @ np.linalg.lstsq(basis, values, rcond=None)[0]
    unrest = (left**2).mean(axis=0) / (series.variance + 1e-12)
    left /= np.sqrt((series.variance + 1e-12) * np.maximum(unrest, 1))
    restless = np.argsort(-unrest)[:_MOST_SERIES_SEARCHED]
    frequency, power = spectrum(series.time, root * left[:, restless], _RATES_PER_PEAK)
    turns = frequency * np.ptp(series.time)
    # The line has taken the power of a cycle that was seen about once or less, so those are always tried.
    tried = (turns < 1.25) | (power >= np.sort(power)[-_RATES_TRIED:][0])
    rates = 2 * np.pi * frequency[tried & (turns * _LONGEST_CYCLE_IN_SPANS >= 1)]
    return np.column_stack([np.tile(known, (len(rates), 1)), rates])
