"""Fits a `TargetModel`: the level jointly with an additive model, then entities and effects on what is left."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from driftwise.data.domains import Domains
from driftwise.drift.cycles import clock_of
from driftwise.drift.target_drift import Link, Season, TargetModel, Varying, waves
from driftwise.drift.trajectories import Course, Readings, Trajectories, forecast, knot_weights, knots_for
from driftwise.features.additive import AdditiveTerms

_MOST_ROWS = 40_000
_MOST_CELLS = 12_000_000
_LEVEL_KNOTS = 48
_COARSE_KNOTS = 16
_HARMONICS = 3
_MOST_ENTITY_COLUMNS = 4
_MOST_EFFECTS = 6
_MOVING = 0.9
OPT: dict[str, Any] = {"power": 1.0, "disguise": 1, "ridge": 1.0, "particular": True, "knots": 48}


@dataclass
class TargetFit:
    """The model, and the course of its level, of each of its entities and of each of its effects."""

    model: TargetModel
    level: Course
    entities: list[Course] = field(default_factory=list)
    effects: list[Course] = field(default_factory=list)


def fit_target(data: Domains, link: Link, cycles: list[float], horizon: int) -> TargetFit:
    data = data.sample(_MOST_ROWS).as_table()
    terms = AdditiveTerms.fit(data)
    fitter = _Fitter(data.sample(max(2000, _MOST_CELLS // terms.of(data.take(slice(1))).shape[1])), terms, link, cycles, horizon)
    for _ in range(2 if link == "log" else 0):
        fitter.fit_level(sweeps=3)
    found = fitter.fit_level(sweeps=6)
    if OPT["particular"]:
        fitter.fit_entities(found)
        fitter.fit_effects(found)
    final = fitter.fit_level(sweeps=24)
    model = replace(final.model, entities=found.model.entities, effects=found.model.effects)
    return replace(found, model=model, level=final.level)


class _Fitter:
    """Iteratively reweighted least squares, in units of the linked target's spread."""

    def __init__(self, data: Domains, terms: AdditiveTerms, link: Link, cycles: list[float], horizon: int) -> None:
        self.data, self.terms, self.link, self.horizon = data, terms, link, horizon
        self.x = terms.of(data)
        self.knots = knots_for(data.time, min(OPT["knots"], max(4, len(data) // 4)))
        step = np.median(np.diff(np.unique(clock_of(data))))
        self.harmonics = {length: int(np.clip(length / step / 2 + 0.01, 1, _HARMONICS)) for length in cycles}
        seasons = [waves(data, *cycle) for cycle in self.harmonics.items()]
        self.times = np.hstack([knot_weights(self.knots, data.time).toarray(), *seasons], dtype=np.float32)
        self.linked = np.log(data.y + 0.1 * data.y.mean()) if link == "log" else data.y
        self.unit = float(self.linked.std()) or 1.0
        self.offset, self.first = np.zeros(len(data)), True

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        """Residuals on the linked scale, and their weights."""
        y, weight = self.data.y, self.data.weight
        if self.link == "identity" or self.first:
            residuals = np.zeros(len(y)) if self.first else y - self.linked
        else:
            mean = np.exp(self.linked)
            residuals, weight = (y / mean - 1).clip(max=50), weight * (mean / mean.mean()) ** OPT["power"]
        return residuals, weight / weight.mean()

    def fit_level(self, sweeps: int) -> TargetFit:
        residuals, weight = self.working()
        z = self.linked + residuals - self.offset
        centre, x_mean = np.average(z, weights=weight), weight @ self.x / len(z)
        root = np.sqrt(weight).astype(np.float32)[:, None]
        design = np.hstack([self.x - x_mean.astype(np.float32), self.times]) * root
        target = (z - centre) / self.unit * root[:, 0]
        gram, cross = (design.T @ design).astype(np.float64), target @ design
        own, timed = slice(len(x_mean)), slice(len(x_mean), None)
        noise = 0.3
        penalty = 4 * OPT["ridge"] * self._doubts(gram, own, timed) + 1e-6 * gram.diagonal()[own]
        # The noise is what is left when the level is free to be anything.
        ridge = np.diag(np.r_[noise * penalty, np.full(self.times.shape[1], 1e-3)])
        factor = cho_factor(gram + ridge + 1e-6 * np.diag(gram.diagonal()))
        freedom = len(z) - np.trace(cho_solve(factor, gram))
        left = target - design @ cho_solve(factor, cross).astype(np.float32)
        self.noise = noise = max(float(left @ left) / max(freedom, 1.0), 1e-5)
        factor = cho_factor(gram[own, own] + np.diag(noise * penalty + 1e-6))
        shared = cho_solve(factor, gram[own, timed])
        precision = (gram[timed, timed] - gram[timed, own] @ shared) / noise
        readings = Readings(self.knots, precision[None], (cross[timed] - cross[own] @ shared)[None] / noise)
        priors = [np.repeat(1 / np.arange(1, count + 1) ** 2, 2) for count in self.harmonics.values()]
        level, course = forecast(readings, self.horizon, sweeps, priors)
        path = np.r_[level.values[: len(self.knots), 0], course.cycles]
        coefficients = self.unit * (cho_solve(factor, cross[own]) - shared @ path)
        fitted = self.x @ coefficients + self.unit * self.times @ path
        intercept = float(np.average(z - fitted, weights=weight))
        self.linked, self.first = intercept + fitted + self.offset, False
        if self.link == "log":
            self.linked = self.linked.clip(max=np.log(self.data.y.max()) + 1)
        ends = np.cumsum([2 * count for count in self.harmonics.values()], dtype=int)
        seasons = map(Season, self.harmonics, np.split(self.unit * course.cycles, ends))
        model = TargetModel(
            link=self.link,
            terms=self.terms,
            coefficients=coefficients,
            intercept=intercept,
            level=self._in_units(level),
            seasons=tuple(seasons),
        )
        return TargetFit(model, self._course_in_units(course))

    def _doubts(self, gram: np.ndarray, own: slice, timed: slice) -> np.ndarray:
        """How much less to believe the effect of a term that all but tells the time."""
        total = gram.diagonal()[own] + 1e-9
        if OPT["disguise"] == 0:
            return np.ones(len(total))
        knots = slice(timed.start, timed.start + len(self.knots))
        between = np.linalg.solve(gram[knots, knots] + 1e-6 * np.eye(len(self.knots)), gram[knots, own])
        within = (1 - (between * gram[knots, own]).sum(axis=0) / total).clip(1e-3, 1)
        return 1 / within ** OPT["disguise"]

    def fit_entities(self, found: TargetFit) -> None:
        data = self.data
        categorical = [at for at, column in enumerate(data.columns) if column.n_categories > 1]
        codes = {at: np.nan_to_num(data.x[:, at], nan=-1).astype(np.int64) for at in categorical}
        ones = np.ones(len(data))
        ranked = sorted(categorical, key=lambda at: -self._unrest(ones, codes[at]))
        for at in ranked[:_MOST_ENTITY_COLUMNS]:
            if fitted := self._fit_varying(ones, codes[at], data.columns[at].n_categories):
                found.model = replace(found.model, entities=(*found.model.entities, Varying(at, fitted[0])))
                found.entities.append(fitted[1])

    def fit_effects(self, found: TargetFit) -> None:
        everyone = np.zeros(len(self.data), np.int64)
        columns = {at: self.x[:, at] for at in range(len(self.terms.encoder.numeric))}
        columns[-1] = found.model.additive(self.data)
        for _ in range(min(_MOST_EFFECTS, len(columns))):
            at = max(columns, key=lambda at: self._unrest(columns[at], everyone))
            if not (fitted := self._fit_varying(columns.pop(at), everyone, 1)):
                break
            found.model = replace(found.model, effects=(*found.model.effects, Varying(at, fitted[0])))
            found.effects.append(fitted[1])

    def _readings(self, values: np.ndarray, group: np.ndarray, n_groups: int) -> tuple[Readings, float]:
        """The residuals' slope on `values` in each group and stretch of time, and the unit of those values."""
        residuals, weight = self.working()
        knots = knots_for(self.data.time, _COARSE_KNOTS)
        stretch = np.searchsorted((knots[1:] + knots[:-1]) / 2, self.data.time)
        sizes = np.bincount(stretch, weight)
        if np.ptp(values):  # a move of the column's own centre is no change of its effect
            values = values - (np.bincount(stretch, weight * values) / sizes)[stretch]
        unit = float(np.sqrt(np.mean(values**2))) or 1.0
        known, cell = group >= 0, group * len(knots) + stretch
        values, residuals = values / unit, residuals / self.unit

        def totals(terms: np.ndarray) -> np.ndarray:
            return np.bincount(cell[known], terms[known], n_groups * len(knots)).reshape(n_groups, -1)

        # Each group has noise of its own size, which its own rows tell as far as there are enough.
        squares = (weight * values * residuals) ** 2
        mass = totals(weight * values**2)
        usual = squares.sum() / max(mass.sum(), 1e-12)
        noise = (totals(squares).sum(axis=1) + 20 * usual) / (mass.sum(axis=1) + 20) + 1e-6
        centres = np.bincount(stretch, weight * self.data.time) / sizes
        return Readings.apart(centres, mass / noise[:, None], totals(weight * values * residuals) / noise[:, None]), unit

    def _unrest(self, values: np.ndarray, group: np.ndarray) -> float:
        """By how many standard errors the slopes differ between stretches more than chance would have it."""
        readings, _ = self._readings(values, group, max(1, group.max() + 1))
        mass, score = readings.precision.diagonal(axis1=1, axis2=2) + 1e-12, readings.score
        freedom = max(1, (mass > 1e-6).sum() - len(mass))
        return ((score**2 / mass).sum() - (score.sum(axis=1) ** 2 / mass.sum(axis=1)).sum() - freedom) / freedom**0.5

    def _fit_varying(self, values: np.ndarray, group: np.ndarray, n_groups: int) -> tuple[Trajectories, Course] | None:
        readings, unit = self._readings(values, group, n_groups)
        paths, course = forecast(readings, self.horizon, sweeps=8)
        if course.moving < _MOVING:
            return None
        paths, known = self._in_units(paths, unit), group >= 0
        change = known * values * paths.at(self.data.time, group.clip(0))
        self.offset, self.linked = self.offset + change, self.linked + change
        residuals, weight = self.working()
        stretch = np.searchsorted(self.knots, self.data.time)
        # What the change does to the level at each time is the level's to find again.
        self.linked = self.linked - (np.bincount(stretch, weight * change) / np.bincount(stretch, weight).clip(1e-12))[stretch]
        return paths, self._course_in_units(course, unit)

    def _in_units(self, paths: Trajectories, per: float = 1.0) -> Trajectories:
        return replace(paths, values=paths.values * self.unit / per, error=paths.error * self.unit / per)

    def _course_in_units(self, course: Course, per: float = 1.0) -> Course:
        size = self.unit / per
        jumps = [(time, jump * size) for time, jump in course.jumps]
        return course._replace(slope=course.slope * size, slope_error=course.slope_error * size, jumps=jumps)
