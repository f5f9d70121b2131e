"""What a common level leaves: entities whose own level moves, and columns whose effect does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftwise.drift.trajectories import Readings, Trajectories, forecast

_LEAST_UNREST = 3.0
_OUTSTANDING = 4.0  # standard errors of a series' own trend
_ROWS_FOR_OWN_NOISE = 20
_SWEEPS = 4
_LEAST_VARIATION = 1e-3


@dataclass(frozen=True)
class Residuals:
    """What a model leaves of each row, in units of the target's spread.

    Attributes:
        stretch, cell: each row's place in a coarse cut of time, at which drift is read, and in a fine one.
    """

    values: np.ndarray
    weight: np.ndarray
    time: np.ndarray
    stretch: np.ndarray
    cell: np.ndarray


@dataclass(frozen=True)
class Slopes:
    """The residuals' slope on `values`, for each group in each stretch. A row of the group -1 is in none."""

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
        parts = [forecast(Readings.apart(knots, mass[own], score[own]), horizon, _SWEEPS)[0] for own in sets]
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
        """The stretches' times; each reading's precision and score (group, stretch); and the values' unit."""
        rows, values, group = self.residuals, self.values, self.group
        sizes = np.bincount(rows.stretch, rows.weight)
        if np.ptp(values):  # a move of the column's own centre is no change of its effect
            within = values - (np.bincount(rows.stretch, rows.weight * values) / sizes)[rows.stretch]
            # Of a column that only tells the time, rounding alone is left, and a slope on that has no limit.
            values = within * (within.std() > _LEAST_VARIATION * values.std())
        unit = float(np.sqrt(np.mean(values**2))) or 1.0
        scores = rows.weight * values / unit * rows.values
        mass, score = (
            self._totals(terms, rows.stretch) for terms in (rows.weight * (values / unit) ** 2, scores)
        )
        # Each group has noise of its own size. Neighbours in time tell it, so that drift is not counted in.
        order = np.lexsort((rows.time, group))
        steps = np.zeros(len(group))
        steps[order[1:]] = np.diff(scores[order]) ** 2 / 2 * (np.diff(group[order]) == 0)
        squares, totals = self._totals(steps, rows.stretch).sum(axis=1), mass.sum(axis=1)
        usual = squares.sum() / max(totals.sum(), 1e-12)
        noise = (squares + _ROWS_FOR_OWN_NOISE * usual) / (totals + _ROWS_FOR_OWN_NOISE) + 1e-6
        if rows.cell.max() > 2 * len(sizes):  # rows that are close in time may share their luck
            between = (np.diff(self._totals(scores, rows.cell)) ** 2).sum() / 2
            noise *= max(1.0, between / max(squares.sum(), 1e-12))
        knots = np.bincount(rows.stretch, rows.weight * rows.time) / sizes
        return knots, mass / noise[:, None], score / noise[:, None], unit

    def _totals(self, terms: np.ndarray, place: np.ndarray) -> np.ndarray:
        """(group, place) sums."""
        known, shape = self.group >= 0, (max(1, self.group.max() + 1), place.max() + 1)
        return np.bincount((self.group * shape[1] + place)[known], terms[known], shape[0] * shape[1]).reshape(
            shape
        )
