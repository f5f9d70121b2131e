"""Fits a `TargetModel`: the common level, then the entities and effects that move on their own.

The level is fitted jointly with the additive model, so that a change in the mix of rows is not taken for a
change of level. Entities and effects are fitted to what those leave, and then the level once more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.series.cycles import clock_of
from driftwise.drift.series.trajectories import Observations, Trajectories, forecast, knot_weights, knots_for
from driftwise.drift.target import Link, Season, TargetModel, Varying, waves
from driftwise.features.additive import AdditiveTerms

_LEAST_UNREST = 3.0
_OUTSTANDING = 4.0  # standard errors of a series' own trend
_ROWS_FOR_OWN_NOISE = 20
_SWEEPS = 4
_LEAST_VARIATION = 1e-3
_MOST_ROWS = 40_000
_MOST_CELLS = 10_000_000
# Under a deadline, for each second that is left.
_ROWS_A_SECOND, _CELLS_A_SECOND, _FEWEST_ROWS = 8000, 1_000_000, 2000
_LEVEL_KNOTS = 48
_COARSE_KNOTS = 16
_HARMONICS = 5
_CELLS_A_KNOT = 5
_KNOTS_A_SLOW_WAVE = 3.0
_MOST_INFLATION = 3.0
_MOST_ENTITY_COLUMNS = 4
_MOST_EFFECTS = 6
_PRIOR_PRECISION = 16.0
_OWN_SHARE = 0.8
# The share of the target's variance taken for noise until that is measured.
_NOISE_GUESS = 0.3


@dataclass(frozen=True)
class Residuals:
    """What a model leaves of each row, in units of the target's spread.

    Attributes:
        block, cell: each row's place in a coarse cut of time, at which drift is read, and in a fine one.
    """

    values: np.ndarray
    weight: np.ndarray
    time: np.ndarray
    block: np.ndarray
    cell: np.ndarray


@dataclass(frozen=True)
class Slopes:
    """The residuals' slope on `values`, for each group in each block. A row of the group -1 is in none."""

    residuals: Residuals
    values: np.ndarray
    group: np.ndarray

    @cached_property
    def unrest(self) -> float:
        """By how many standard errors the slopes move: all together, or in the group that stands out."""
        _, mass, score, _ = self._read
        freedom = max(1, int(np.count_nonzero(mass)) - len(mass))
        scatter = (score**2 / (mass + 1e-12)).sum() - (score.sum(1) ** 2 / (mass.sum(1) + 1e-12)).sum()
        return max((scatter - freedom) / freedom**0.5, abs(self._trends).max() - _OUTSTANDING + _LEAST_UNREST)

    @property
    def restless(self) -> bool:
        return self.unrest > _LEAST_UNREST

    def forecast(self, horizon: int) -> Trajectories:
        """Groups share the sizes of their parts, so each is shrunk toward the common level as the others are.

        Those with a clear trend of their own are taken apart, or many still groups would hold them back.
        """
        knots, mass, score, unit = self._read
        outstanding = abs(self._trends) > _OUTSTANDING
        sets = [np.flatnonzero(chosen) for chosen in (~outstanding, outstanding) if chosen.any()]
        parts = [
            forecast(Observations.apart(knots, mass[own], score[own]), horizon, _SWEEPS)[0] for own in sets
        ]
        order = np.argsort(np.concatenate(sets))
        values = np.hstack([part.values for part in parts])[:, order]
        slope = np.concatenate([part.slope for part in parts])[order]
        if len(mass) > 1:  # what all groups do together is the level's
            shares = np.bincount(self.group + 1, self.residuals.weight)[1:]
            values, slope = (
                values - (values @ shares / shares.sum())[:, None],
                slope - slope @ shares / shares.sum(),
            )
        usual = max(parts, key=lambda part: len(part.slope))
        return replace(usual, values=values, slope=slope).scaled(1 / unit)

    @cached_property
    def _trends(self) -> np.ndarray:
        """Each group's straight trend, in standard errors."""
        knots, mass, score, _ = self._read
        away = knots - (mass @ knots / (mass.sum(axis=1) + 1e-12))[:, None]
        return (away * score).sum(axis=1) / np.sqrt((away**2 * mass).sum(axis=1) + 1e-12)

    @cached_property
    def _read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The blocks' times; each observation's precision and score (group, block); and the values' unit."""
        rows, values, group = self.residuals, self.values, self.group
        sizes = np.bincount(rows.block, rows.weight)
        if np.ptp(values):  # a move of the column's own centre is no change of its effect
            within = values - (np.bincount(rows.block, rows.weight * values) / sizes)[rows.block]
            # Of a column that only tells the time, rounding alone is left, and a slope on that has no limit.
            values = within * (within.std() > _LEAST_VARIATION * values.std())
        unit = float(np.sqrt(np.mean(values**2))) or 1.0
        scores = rows.weight * values / unit * rows.values
        mass, score = (
            self._totals(terms, rows.block) for terms in (rows.weight * (values / unit) ** 2, scores)
        )
        # Each group has noise of its own size. Neighbours in time tell it, so that drift is not counted in.
        order = np.lexsort((rows.time, group))
        steps = np.zeros(len(group))
        steps[order[1:]] = np.diff(scores[order]) ** 2 / 2 * (np.diff(group[order]) == 0)
        squares, totals = self._totals(steps, rows.block).sum(axis=1), mass.sum(axis=1)
        usual = squares.sum() / max(totals.sum(), 1e-12)
        noise = (squares + _ROWS_FOR_OWN_NOISE * usual) / (totals + _ROWS_FOR_OWN_NOISE) + 1e-6
        if rows.cell.max() > 2 * len(sizes):  # rows that are close in time may share their luck
            between = (np.diff(self._totals(scores, rows.cell)) ** 2).sum() / 2
            noise *= max(1.0, between / max(squares.sum(), 1e-12))
        knots = np.bincount(rows.block, rows.weight * rows.time) / sizes
        return knots, mass / noise[:, None], score / noise[:, None], unit

    def _totals(self, terms: np.ndarray, place: np.ndarray) -> np.ndarray:
        """(group, place) sums."""
        known, shape = self.group >= 0, (max(1, self.group.max() + 1), place.max() + 1)
        return np.bincount((self.group * shape[1] + place)[known], terms[known], shape[0] * shape[1]).reshape(
            shape
        )


def fit_target(
    data: Domains, link: Link | None, cycles: list[float], context: Context, particular: bool = True
) -> TargetModel:
    """A `link` of None takes the likelier. Without `particular`, entities and effects stand still."""
    seconds = context.seconds_left
    data = data.sample(int(np.clip(_ROWS_A_SECOND * seconds, _FEWEST_ROWS, _MOST_ROWS))).as_table()
    terms = AdditiveTerms.fit(data)
    width = terms.of(data.take(slice(1))).shape[1]
    n_rows = max(_FEWEST_ROWS, int(min(_MOST_CELLS, _CELLS_A_SECOND * seconds) / width))
    fitter = _Fitter(data.sample(n_rows), terms, link, cycles, context.horizon)
    fitter.fit_level(sweeps=1)  # only a start: on logarithms, and as if rows were independent
    first = fitter.fit_level(sweeps=2)
    particular &= context.seconds_left > 0
    entities, effects = (fitter.fit_entities(), fitter.fit_effects(first)) if particular else ((), ())
    return replace(fitter.fit_level(sweeps=10 if particular else 4), entities=entities, effects=effects)


class _Fitter:
    """Iteratively reweighted least squares, in units of the linked target's spread."""

    def __init__(
        self, data: Domains, terms: AdditiveTerms, link: Link | None, cycles: list[float], horizon: int
    ) -> None:
        self.data, self.terms, self.horizon = data, terms, horizon
        self.x = terms.of(data)
        self.knots = knots_for(data.time, min(_LEVEL_KNOTS, max(4, len(data) // 4)))
        self.cell = _nearest(knots_for(data.time, _CELLS_A_KNOT * _LEVEL_KNOTS), data.time)
        self.block = _nearest(knots_for(data.time, _COARSE_KNOTS), data.time)
        steps = np.diff(np.unique(clock_of(data)))
        step = np.median(steps) if len(steps) else 1
        self.harmonics = {length: int(np.clip(length / step / 2 + 0.01, 1, _HARMONICS)) for length in cycles}
        to_knots = knot_weights(self.knots, data.time).toarray()
        waves = (self._waves(to_knots, *cycle) for cycle in self.harmonics.items())
        self.x_mean = np.average(self.x, axis=0, weights=data.weight)
        self.design = np.hstack([self.x - self.x_mean, to_knots, *waves])
        self.gram = self._gram(data.weight / data.weight.mean())
        self.link = link or self._likelier_link()
        self.linked = data.y if self.link == "identity" else np.log(self._positive())
        self.unit = float(self.linked.std()) or 1.0
        self.offset, self.first = np.zeros(len(data)), True

    def _positive(self) -> np.ndarray:
        """The targets, drawn off zero however much the level grows, as a start for their logarithms."""
        y = self.data.y
        usual = (np.bincount(self.block, y) / np.bincount(self.block))[self.block]
        return _OWN_SHARE * y + (1 - _OWN_SHARE) * usual + 1e-9 * y.mean()

    def _likelier_link(self) -> Link:
        """By least squares on each scale, with logarithms brought to the target's units as Box and Cox do."""
        weight, logs = self.data.weight / self.data.weight.mean(), np.log(self._positive())
        targets = np.array([self.data.y, logs * np.exp(np.average(logs, weights=weight)) / _OWN_SHARE])
        targets -= np.average(targets, axis=1, weights=weight)[:, None]
        slopes = np.linalg.solve(self.gram + np.eye(len(self.gram)), (targets * weight @ self.design).T)
        added, multiplied = weight @ (targets.T - self.design @ slopes) ** 2
        return "log" if multiplied < added else "identity"

    def _gram(self, weight: np.ndarray) -> np.ndarray:
        scaled = self.design * np.sqrt(weight)[:, None]
        return scaled.T @ scaled

    def _waves(self, to_knots: np.ndarray, length: float, harmonics: int) -> np.ndarray:
        """Slow waves are seen only at the knots. Between them, their curve would fit noise with any size."""
        clock, order = clock_of(self.data), np.argsort(self.data.time)
        turns = np.interp(self.knots, self.data.time[order], clock[order]) / length
        slow = np.repeat(np.arange(1, harmonics + 1), 2) * np.median(np.diff(turns)) < 1 / _KNOTS_A_SLOW_WAVE
        return np.where(slow, to_knots @ waves(turns, harmonics), waves(clock / length, harmonics))

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        """Residuals on the linked scale, and their weights."""
        y, weight = self.data.y, self.data.weight
        if self.link == "identity" or self.first:
            residuals = np.zeros(len(y)) if self.first else y - self.linked
        else:
            mean = np.exp(self.linked)
            residuals, weight = (y / mean - 1).clip(max=50), weight * (mean / mean.mean())
        return residuals, weight / weight.mean()

    def fit_level(self, sweeps: int) -> TargetModel:
        residuals, weight = self.working()
        z = self.linked + residuals - self.offset
        target = (z - np.average(z, weights=weight)) / self.unit
        gram, cross, total = self._products(target, residuals, weight)
        own, timed = slice(len(self.x_mean)), slice(len(self.x_mean), None)
        penalty = _PRIOR_PRECISION * self._doubts(gram, own, timed)
        # The noise is what is left when the level is free to be anything.
        ridge = np.diag(np.r_[_NOISE_GUESS * penalty, np.full(len(gram) - len(penalty), 1e-3)])
        factor = cho_factor(gram + ridge + 1e-9 * np.diag(gram.diagonal()))
        freedom = len(z) - np.trace(cho_solve(factor, gram))
        solved = cho_solve(factor, cross)
        noise = max(float(total - solved @ (2 * cross - gram @ solved)) / max(freedom, 1.0), 1e-5)
        factor = cho_factor(gram[own, own] + np.diag(noise * penalty + 1e-9 * gram.diagonal()[own]))
        shared = cho_solve(factor, gram[own, timed])
        precision = (gram[timed, timed] - gram[timed, own] @ shared) / noise
        observations = Observations(
            self.knots, precision[None], (cross[timed] - cross[own] @ shared)[None] / noise
        )
        priors = [np.repeat(1 / np.arange(1, count + 1) ** 2, 2) for count in self.harmonics.values()]
        level, cycles = forecast(observations, self.horizon, sweeps, priors)
        path = np.r_[level.past[:, 0], cycles]
        coefficients = self.unit * (cho_solve(factor, cross[own]) - shared @ path)
        fitted = self.design @ np.r_[coefficients, self.unit * path] + self.x_mean @ coefficients
        intercept = float(np.average(z - fitted, weights=weight))
        self.linked, self.first = intercept + fitted + self.offset, False
        if self.link == "log":
            self.linked = self.linked.clip(max=np.log(self.data.y.max()) + 1)
        ends = np.cumsum([2 * count for count in self.harmonics.values()], dtype=int)
        seasons = map(Season, self.harmonics, np.split(self.unit * cycles, ends))
        return TargetModel(
            link=self.link,
            terms=self.terms,
            coefficients=coefficients,
            intercept=intercept,
            spread=self.unit,
            level=level.scaled(self.unit),
            seasons=tuple(seasons),
        )

    def _products(
        self, target: np.ndarray, residuals: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Those of the design with itself and with the target, and the target's own.

        They are for generalized least squares, since rows share their luck with those close to them in time.
        Taken as independent, they would vouch for any wiggle, and for the effect of any slow column.
        """
        gram = self.gram if self.first or self.link == "identity" else self._gram(weight)
        cross, total = weight * target @ self.design, weight @ target**2
        members = csr_array((weight, (self.cell, np.arange(len(weight)))))
        mass, sizes = members.sum(axis=1), np.bincount(self.cell)
        means = members @ residuals / mass
        within = weight @ (residuals - means[self.cell]) ** 2 / max(1, len(weight) - len(mass))
        shared = max(0.0, (mass @ means**2 - within * len(mass)) / mass.sum())
        if shared and np.median(sizes) > 2 and not self.first:
            inflation = (1 + mass * shared / max(within, 1e-3 * shared)).clip(max=_MOST_INFLATION)
            root = np.sqrt((1 - 1 / inflation) / mass)
            sums, targets = members @ self.design * root[:, None], members @ target * root
            return gram - sums.T @ sums, cross - targets @ sums, total - targets @ targets
        return gram, cross, total

    def _doubts(self, gram: np.ndarray, own: slice, timed: slice) -> np.ndarray:
        """How much less to believe the effect of a term that all but tells the time."""
        total = gram.diagonal()[own] + 1e-9
        knots = slice(timed.start, timed.start + len(self.knots))
        between = np.linalg.solve(gram[knots, knots] + 1e-6 * np.eye(len(self.knots)), gram[knots, own])
        within = (1 - (between * gram[knots, own]).sum(axis=0) / total).clip(1e-3, 1)
        return within**-1.5

    def fit_entities(self) -> tuple[Varying, ...]:
        rows, ones = self.terms.crossing.apply(self.data), np.ones(len(self.data))
        columns, codes = rows.columns, np.nan_to_num(rows.x, nan=-1)
        options = {
            at: (ones, codes[:, at].astype(np.int64))
            for at, one in enumerate(columns)
            if one.n_categories > 1
        }
        return self._fit_most_restless(options, _MOST_ENTITY_COLUMNS)

    def fit_effects(self, model: TargetModel) -> tuple[Varying, ...]:
        everyone = np.zeros(len(self.data), np.int64)
        options = {at: (self.x[:, at], everyone) for at in range(len(self.terms.encoder.numeric))}
        return self._fit_most_restless(options | {-1: (self.x @ model.coefficients, everyone)}, _MOST_EFFECTS)

    def _fit_most_restless(
        self, options: dict[int, tuple[np.ndarray, np.ndarray]], most: int
    ) -> tuple[Varying, ...]:
        """One option at a time. Each is the values whose effect may vary, and each row's group or -1."""
        found: list[Varying] = []
        while options and len(found) < most and self.block.max() > 1:
            left, weight = self.working()
            residuals = Residuals(left / self.unit, weight, self.data.time, self.block, self.cell)
            slopes = {at: Slopes(residuals, *option) for at, option in options.items()}
            options = {at: option for at, option in options.items() if slopes[at].restless}
            if options:
                at = max(options, key=lambda at: slopes[at].unrest)
                (values, group), paths = options.pop(at), slopes[at].forecast(self.horizon).scaled(self.unit)
                self._add((group >= 0) * values * paths.at(self.data.time, group.clip(0)))
                found.append(Varying(at, paths))
        return tuple(found)

    def _add(self, change: np.ndarray) -> None:
        """What a change does to the level at each time is left for the level to find again."""
        weight, block = self.working()[1], np.searchsorted(self.knots, self.data.time)
        common = np.bincount(block, weight * change) / np.bincount(block, weight).clip(1e-12)
        self.offset, self.linked = self.offset + change, self.linked + change - common[block]


def _nearest(knots: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Each row's nearest knot, numbered among those that have rows."""
    return np.unique(np.searchsorted((knots[1:] + knots[:-1]) / 2, time), return_inverse=True)[1]
