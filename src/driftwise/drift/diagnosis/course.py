"""Forecasts of each class's share, centre and spread, from earlier stretches alone.

Each moment is taken to follow a Gaussian process, seen through sampling noise of a known size. Some kinds of
process have a course that can be extended (a trend, a bend, a cycle), and some have none (independent
jumps, a random walk). Drift is predictable when the first kind forecasts each next stretch better.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from driftwise.drift.diagnosis.timeline import Timeline

# How far a moment moves, as a multiple of its sampling variance. Half the prior says not at all.
_SIZES = np.r_[0, np.geomspace(0.5, 5e4, 7)]
_SIZE_PRIOR = np.log(np.r_[0.5, np.full(7, 0.5 / 7)], dtype=np.float32)[:, None, None]
_UNKNOWN_LEVEL = 1e8
_TAIL_WEIGHT = 8  # degrees of freedom of a forecast's error, so that one odd stretch decides nothing
_LEAST_VARIANCE = 1e-3
_ABSENT = 1e-6


@dataclass(frozen=True)
class Process:
    """A way to move over a span of time, as a sum of parts.

    Attributes:
        trend, walk, shocks: the variance of a straight line, of a random walk and of independent jumps.
        bend: the share of the span over which a smooth curve keeps its direction; 0 for no such curve.
        cycle: the length of a cycle; 0 for none.
    """

    span: float
    trend: float = 0.0
    bend: float = 0.0
    cycle: float = 0.0
    walk: float = 0.0
    shocks: float = 0.0

    @property
    def has_course(self) -> bool:
        return bool(self.trend or self.bend or self.cycle)

    def covariance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        apart = np.subtract.outer(first, second)
        total = self.trend * np.outer(first, second) / self.span**2 + self.shocks * (apart == 0)
        total += self.walk * np.minimum.outer(first, second) / self.span
        if self.bend:
            total += np.exp(-0.5 * (apart / (self.bend * self.span)) ** 2)
        if self.cycle:
            phase = 2 * np.pi * apart / self.cycle
            total += (np.cos(phase) + 0.1 * np.cos(2 * phase)) * np.exp(-0.5 * (apart / self.span) ** 2)
        return total

    def extend(self, times: np.ndarray, values: np.ndarray, noise: np.ndarray, at: np.ndarray) -> np.ndarray:
        """The expected values at other times, of one series with the given sampling variances."""
        size, level = max(values.var(), 1e-12), values.mean()
        known = size * (self.covariance(times, times) + 100 + 1e-6 * np.eye(len(times))) + np.diag(noise)
        return level + size * (self.covariance(at, times) + 100) @ np.linalg.solve(known, values - level)


def _processes(span: float) -> tuple[list[Process], np.ndarray]:
    """The candidates, and their log prior: each family gets the same, however many members it has."""
    turns = np.linspace(1, span / 2, int(min(1.5 * span, 60)))
    families = [
        [Process(span, trend=10, shocks=shocks) for shocks in (0, 0.003, 0.03)],
        [
            Process(span, trend=1, bend=max(bend, 2.5 / span), shocks=shocks)
            for bend in (0.25, 0.5, 1.0)
            for shocks in (0, 0.001)
        ],
        [Process(span, trend=0.1, cycle=span / turn, shocks=shocks) for turn in turns for shocks in (0, 0.1)],
        [Process(span, shocks=1)],
        [Process(span, walk=5, shocks=shocks) for shocks in (0, 0.1, 1)],
    ]
    prior = np.concatenate([np.full(len(family), -np.log(len(family))) for family in families])
    return [process for family in families for process in family], prior


@dataclass(frozen=True)
class MomentSeries:
    """Moments that were measured on the same rows.

    Attributes:
        values: (stretch, moment).
        counts: the rows behind each stretch's values.
        variance: of each moment in one row.
    """

    values: np.ndarray
    counts: np.ndarray
    variance: np.ndarray

    @property
    def unit(self) -> np.ndarray:
        """Each moment's sampling error in a stretch of the usual size."""
        return np.sqrt(np.maximum(self.variance, _LEAST_VARIANCE) / self.counts.mean())

    def likelihood(self, process: Process, times: np.ndarray) -> np.ndarray:
        """For each stretch, the log likelihood of all stretches up to it."""
        steps = _log_density(*self._surprises(process, times))
        return np.logaddexp.reduce(steps.cumsum(axis=1) + _SIZE_PRIOR, axis=0).sum(axis=1, dtype=float)

    def steps(self, process: Process, times: np.ndarray) -> np.ndarray:
        """(stretch, 2, moment): the stretch before with its noise removed, and the forecast made there."""
        surprise, spread = self._surprises(process, times)
        steps = _log_density(surprise, spread)
        so_far = steps.cumsum(axis=1) + _SIZE_PRIOR
        miss = (softmax(so_far - steps, axis=0) * surprise * spread).sum(axis=0)
        noise = (softmax(so_far, axis=0) * surprise / spread).sum(axis=0) * self._noise[:, None]
        cleaned = self.values - noise * self.unit
        return np.stack([np.roll(cleaned, 1, axis=0), self.values - miss * self.unit], axis=1)

    @property
    def _noise(self) -> np.ndarray:
        return self.counts.mean() / np.maximum(self.counts, _ABSENT)

    def _surprises(self, process: Process, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(size, stretch, moment): each one-step forecast's miss in standard errors, and that error."""
        covariance = _SIZES[:, None, None] * process.covariance(times, times) + np.diag(self._noise)
        # Row t of a Cholesky factor holds the forecast of value t from the values before it.
        factor = np.linalg.cholesky(covariance + _UNKNOWN_LEVEL)
        scaled = ((self.values - self.values[0]) / self.unit).astype(np.float32)
        spread = np.diagonal(factor, axis1=1, axis2=2)[:, :, None].astype(np.float32)
        return np.linalg.inv(factor).astype(np.float32) @ scaled, spread

    def movers(self) -> float:
        """About how many moments move from one stretch to the next by more than noise."""
        steps = (np.diff(self.values / self.unit, axis=0) ** 2).mean(axis=0) / 2
        return float((1 - 2 / np.maximum(steps, 2)).sum())


def _log_density(surprise: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return -(_TAIL_WEIGHT + 1) / 2 * np.log1p(surprise**2 / _TAIL_WEIGHT) - np.log(spread)


def measure(line: Timeline) -> list[MomentSeries]:
    """For each class its features' means and covariances, and last of all the class shares."""
    found = []
    for k in range(line.n_classes):
        z, stretch = line.z[line.y == k], line.stretch[line.y == k]
        centred = z - pd.DataFrame(z).groupby(stretch).transform("mean").to_numpy()
        rows = pd.DataFrame(np.hstack([z, line.products(centred)])).groupby(stretch)
        means = rows.mean().reindex(range(len(line))).ffill().bfill().to_numpy()
        found.append(MomentSeries(means, line.counts[:, k], rows.var().mean().fillna(1.0).to_numpy()))
    sizes = line.counts.sum(axis=1)
    shares = line.counts / sizes[:, None]
    return [*found, MomentSeries(shares, sizes, (shares * (1 - shares)).mean(axis=0))]


@dataclass(frozen=True)
class Forecasts:
    """One-step forecasts, each by the process that had done best on the stretches before it.

    Attributes:
        steps: for each series, what `MomentSeries.steps` gives.
        course, courseless: the process of each kind that fits all the stretches best.
        evidence: the log odds for a course, for each moment that moves.
    """

    steps: list[np.ndarray]
    course: Process
    courseless: Process
    evidence: float

    @classmethod
    def of(cls, series: list[MomentSeries], times: np.ndarray) -> Self:
        processes, prior = _processes(times[-1] + 1)
        odds = np.array([sum(one.likelihood(process, times) for one in series) for process in processes])
        # Moments that move together repeat one piece of evidence, so their number must not multiply it.
        odds = odds / max(1.0, sum(one.movers() for one in series) / 2) + prior[:, None]
        leaders = np.r_[0, odds.argmax(axis=0)[:-1]]
        steps = [np.empty((len(times), 2, one.values.shape[1])) for one in series]
        for leader in np.unique(leaders):
            for forecast, one in zip(steps, series, strict=True):
                forecast[leaders == leader] = one.steps(processes[leader], times)[leaders == leader]
        with_course = np.where([process.has_course for process in processes], odds[:, -1], -np.inf)
        without = np.where(np.isinf(with_course), odds[:, -1], -np.inf)
        evidence = float(logsumexp(with_course) - logsumexp(without))
        return cls(steps, processes[with_course.argmax()], processes[without.argmax()], evidence)
