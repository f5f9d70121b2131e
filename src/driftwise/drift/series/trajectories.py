"""Forecasts of noisy observations, each with its own error: a structural model, averaged over its sizes.

A trajectory is a sum of Gaussian parts: a trend, a bend in it, a random walk, excursions that fade at three
rates, noise at each knot, jumps and cycles. Half the prior says that a part is absent. The sizes are drawn
from their posterior by Gibbs sampling, so a slope is carried forward only as far as the observations bear it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

_SIZES = np.r_[0, np.geomspace(1e-5, 30, 12)]
# No part can be much larger than the spread of the target that it is a part of.
_SIZE_ODDS = (1 + _SIZES[1:] / 0.1) ** -0.5
_SIZE_PRIOR = np.log(np.r_[1, _SIZE_ODDS / _SIZE_ODDS.sum()])
# A cycle is only offered if it was found, or is the calendar's, so it is likely there and worth having.
_CYCLE_PRIOR = np.log(np.r_[0.3, _SIZE_ODDS * (1 + 3e-3 / _SIZES[1:]) ** -1])
_JUMP_SIZES = np.array([0.01, 0.1, 1.0, 10.0])
_CHANCE_OF_A_JUMP = 0.02
_UNKNOWN_LEVEL = 100.0
_FUTURE_KNOTS = 16
_MOST_SERIES_SAMPLED = 16
_BURN_IN = 2
_FADING_OF_A_BEND = 6.0
_FADINGS = (3.0, 10.0, 30.0)  # e-foldings over the past


@dataclass(frozen=True)
class Trajectories:
    """Values (knot, series) at past and future times. Straight lines join them, and extend the last two.

    Attributes:
        error: the standard error of each value, as the root mean square over the series.
        slope, slope_error: each series' lasting change a period, at the newest past knot.
        jumps: (jump, 2) the time and the size of each likely jump of the first series.
    """

    time: np.ndarray
    values: np.ndarray
    error: np.ndarray
    slope: np.ndarray
    slope_error: float
    jumps: np.ndarray

    @property
    def past(self) -> np.ndarray:
        return self.values[:-_FUTURE_KNOTS]

    def at(self, time: np.ndarray, series: np.ndarray | int = 0) -> np.ndarray:
        before, share = _between(self.time, time)
        return (1 - share) * self.values[before, series] + share * self.values[before + 1, series]

    def error_ahead(self, time: np.ndarray) -> np.ndarray:
        """The largest error from the newest past knot to each time."""
        first = len(self.past) - 1
        before, share = _between(self.time[first:], time)
        error = np.maximum.accumulate(self.error[first:])
        return (1 - share) * error[before] + share * error[before + 1]

    def scaled(self, factor: float) -> Self:
        return replace(
            self,
            values=factor * self.values,
            error=factor * self.error,
            slope=factor * self.slope,
            slope_error=factor * self.slope_error,
            jumps=self.jumps * [1, factor],
        )


class Observations(NamedTuple):
    """A Gaussian likelihood for each series' values at the knots, and then for the terms of any cycles.

    Its logarithm is `score` @ v - v @ `precision` @ v / 2. Each has the series as its first axis.
    """

    knots: np.ndarray
    precision: np.ndarray
    score: np.ndarray

    @classmethod
    def apart(cls, knots: np.ndarray, precision: np.ndarray, score: np.ndarray) -> Self:
        """Observations (series, knot) whose errors are independent."""
        return cls(knots, precision[:, :, None] * np.eye(len(knots)), score)


def knots_for(time: np.ndarray, at_most: int) -> np.ndarray:
    """The distinct times, or else evenly spaced ones, less those that no row is near."""
    times = np.unique(time)
    if len(times) <= at_most:
        return times if len(times) > 1 else times - [1, 0]
    even = np.linspace(times[0], times[-1], at_most)
    return even[np.unique(np.round((times - times[0]) / (even[1] - even[0])).astype(int))]


def knot_weights(knots: np.ndarray, time: np.ndarray) -> csr_array:
    """(row, knot): how a row's value is made from those at the two knots around it."""
    before, share = _between(knots, time)
    rows = np.tile(np.arange(len(time)), 2)
    return csr_array((np.r_[1 - share, share], (rows, np.r_[before, before + 1])), (len(time), len(knots)))


def forecast(
    observations: Observations, horizon: float, sweeps: int, cycle_priors: list[np.ndarray] | None = None
) -> tuple[Trajectories, np.ndarray]:
    """The trajectories, and the coefficients of the cycles' terms, whose relative variances are given.

    Observations are in units of the target's spread.
    """
    knots, span = observations.knots, float(np.ptp(observations.knots))
    reach = max(4.0 * (horizon + 1), span / 2)
    time = np.r_[knots, knots[-1] + np.geomspace(min(span / len(knots), reach / 20), reach, _FUTURE_KNOTS)]
    parts, steps = _parts((time - knots[0]) / span, len(knots), cycle_priors or [])
    n_terms = parts.shape[1]
    seen = np.r_[: len(knots), len(time) + 1 : n_terms]
    spread, axes = np.linalg.eigh(observations.precision)
    roots = np.sqrt(np.where(spread > 1e-10 * spread.max(axis=1, keepdims=True), spread, 0))
    whiten = axes.swapaxes(1, 2) * roots[:, :, None]
    observed = np.einsum("stk,st->sk", axes, observations.score) / np.where(roots > 0, roots, np.inf)
    level = np.zeros((n_terms, n_terms))
    level[: len(time), : len(time)] = _UNKNOWN_LEVEL

    busiest = np.argsort(-spread.sum(axis=1), kind="stable")[:_MOST_SERIES_SAMPLED]
    sampler = _Sampler(whiten[busiest], observed[busiest], level, parts, steps, seen)
    sampler.priors[len(parts) - len(cycle_priors or []) :] = _CYCLE_PRIOR
    means, variances, jumps = [], [], np.zeros((sweeps, len(knots)))
    for sweep in range(-min(_BURN_IN, sweeps - 1), sweeps):
        prior = sampler.sweep()
        if sweep < 0:
            continue
        cross = whiten @ prior[seen]
        gain = np.linalg.solve(cross[:, :, seen] @ whiten.swapaxes(1, 2) + np.eye(len(seen)), cross)
        means.append(np.einsum("sk,skt->ts", observed, gain))
        # Only differences from the past's mean level are known, so errors are of those.
        covariance = prior - np.tensordot(cross[busiest], gain[busiest], ([0, 1], [0, 1])) / len(busiest)
        shared = np.zeros(n_terms)
        shared[: len(time)] = covariance[: len(time), : len(knots)].mean(axis=1)
        variance = covariance.diagonal() - 2 * shared
        variance[: len(time)] += shared[: len(knots)].mean()
        jumps[sweep, [place for place, size in sampler.jumps if size]] = 1
        variances.append(variance)
    centred = np.array(means)
    centred[:, : len(time)] -= centred[:, : len(knots)].mean(axis=1, keepdims=True)
    values = centred.mean(axis=0)
    error = np.sqrt(np.mean(variances, axis=0).clip(0) + centred[:, :, busiest].var(axis=0).mean(axis=1))
    likely = np.flatnonzero(jumps.mean(axis=0) > 0.5)
    paths = Trajectories(
        time=time,
        values=values[: len(time)],
        error=error[: len(time)],
        slope=values[len(time)] / span,
        slope_error=float(error[len(time)] / span),
        jumps=np.column_stack([knots[likely + 1], values[likely + 1, 0] - values[likely, 0]]),
    )
    return paths, values[len(time) + 1 :, 0]


def _parts(time: np.ndarray, n_knots: int, cycle_priors: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each part's covariance, and each possible jump, over all times, the newest slope and the cycles.

    `time` runs from 0 to 1 over the past.
    """
    middle, widths = (time[1:] + time[:-1]) / 2, np.sqrt(np.diff(time))
    after, apart = time[:, None] - middle, abs(time[:, None] - time)
    trend = np.append(time - 0.5, 1)[:, None]
    # A change of slope fades, since one that is carried forward without end overshoots.
    fading = np.exp(-_FADING_OF_A_BEND * after.clip(0))
    bend = 3 * np.vstack([(1 - fading) / _FADING_OF_A_BEND, fading[n_knots - 1] * (middle < 1)]) * widths
    walk = (after > 0) * widths
    excursions = [np.exp(-rate * apart) for rate in _FADINGS]
    found = [trend @ trend.T, bend @ bend.T, walk @ walk.T, *excursions, apart == 0]
    n_terms = len(time) + 1 + sum(map(len, cycle_priors))
    parts = np.zeros((len(found) + len(cycle_priors), n_terms, n_terms))
    for part, covariance in zip(parts, found, strict=False):
        part[: len(covariance), : len(covariance)] = covariance
    first = len(time) + 1
    for part, variances in zip(parts[len(found) :], cycle_priors, strict=True):
        terms = first + np.arange(len(variances))
        part[terms, terms], first = variances, terms[-1] + 1
    steps = np.zeros((n_terms, n_knots - 1))
    steps[: len(time)] = after[:, : n_knots - 1] > 0
    return parts, steps


class _Sampler:
    """Draws each part's size, and for a single series two jumps, in turn."""

    def __init__(
        self,
        whiten: np.ndarray,
        observed: np.ndarray,
        level: np.ndarray,
        parts: np.ndarray,
        steps: np.ndarray,
        seen: np.ndarray,
    ) -> None:
        def whitened(covariance: np.ndarray) -> np.ndarray:
            return whiten @ covariance[np.ix_(seen, seen)] @ whiten.swapaxes(1, 2)

        self.level, self.parts, self.steps, self.observed = level, parts, steps, observed
        self.seen_parts, self.seen_steps = np.array([*map(whitened, parts)]), whiten[0] @ steps[seen]
        self.noise = whitened(level) + np.eye(len(seen))
        self.priors = np.tile(_SIZE_PRIOR, (len(parts), 1))
        # All start large. From small ones, the first part to be drawn would keep the others' work.
        self.sizes = np.full(len(parts), _SIZES[8])
        self.jumps = [(0, 0.0)] * (2 if len(observed) == 1 and steps.shape[1] > 3 else 0)
        self.rng = np.random.default_rng(0)
        self._bordered = np.full((len(_SIZES), len(observed), len(seen) + 1, len(seen) + 1), 1e100)
        self._bordered[..., -1, :-1] = self._bordered[..., :-1, -1] = observed

    def sweep(self) -> np.ndarray:
        """The prior covariance under the next draw."""
        covariance = self._covariance()
        for at, part in enumerate(self.seen_parts):
            tried = covariance + np.multiply.outer(_SIZES - self.sizes[at], part)
            drawn = self._draw(self.priors[at] + self._log_likelihoods(tried))
            self.sizes[at], covariance = _SIZES[drawn], tried[drawn]
        for at in range(len(self.jumps)):
            self.jumps[at] = (0, 0.0)
            solved = np.linalg.solve(self._covariance()[0], self.seen_steps)
            swelling = 1 + np.outer((solved * self.seen_steps).sum(axis=0), _JUMP_SIZES)
            odds = (np.outer((self.observed[0] @ solved) ** 2, _JUMP_SIZES) / swelling - np.log(swelling)) / 2
            drawn = self._draw(np.append(odds + np.log(_CHANCE_OF_A_JUMP / odds.size), 0))
            if drawn < odds.size:
                self.jumps[at] = (drawn // len(_JUMP_SIZES), _JUMP_SIZES[drawn % len(_JUMP_SIZES)])
        return self._summed(self.level, self.parts, self.steps)

    def _log_likelihoods(self, covariances: np.ndarray) -> np.ndarray:
        """Of all series, for each of (try, series, observation, observation).

        With the observations as a border, the last row of a Cholesky factor holds them whitened.
        """
        bordered = self._bordered
        bordered[..., :-1, :-1] = covariances
        factors = np.linalg.cholesky(bordered)
        roots = np.diagonal(factors, axis1=2, axis2=3)[..., :-1]
        return -(np.log(roots) + factors[..., -1, :-1] ** 2 / 2).sum(axis=(1, 2))

    def _covariance(self) -> np.ndarray:
        return self._summed(self.noise, self.seen_parts, self.seen_steps)

    def _summed(self, start: np.ndarray, parts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        jumps = sum(size * np.outer(steps[:, place], steps[:, place]) for place, size in self.jumps if size)
        return start + np.tensordot(self.sizes, parts, 1) + jumps

    def _draw(self, log_odds: np.ndarray) -> int:
        return int(np.argmax(log_odds + self.rng.gumbel(size=len(log_odds))))


def _between(knots: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knot before each time, and the share of the way to the next. Before the first, none."""
    before = (np.searchsorted(knots, time, "right") - 1).clip(0, len(knots) - 2)
    return before, ((time - knots[before]) / (knots[before + 1] - knots[before])).clip(0)
