"""How a numeric target drifts, as a transform: its level, its seasons, each entity's level, and the effects.

With η the sum of these at a row's time, learners see y - η, or y / exp(η) where the drift multiplies.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.cycles import clock_of
from driftwise.drift.trajectories import Trajectories
from driftwise.features.additive import AdditiveTerms
from driftwise.features.transforms import R, Transform

Link = Literal["identity", "log"]

# Far beyond the horizon a trend must not overflow.
_LARGEST_LOG = 30.0
POWER = [1.0]


@dataclass(frozen=True)
class Varying:
    """One column's drift: a trajectory for each category's own level, or one for a number's effect."""

    column: int
    paths: Trajectories


@dataclass(frozen=True)
class Season:
    """A cycle's length, in days for dates and otherwise in periods, and the coefficients of its `waves`."""

    length: float
    coefficients: np.ndarray


@dataclass(frozen=True, kw_only=True)
class TargetModel:
    """link(mean) = an additive model of the columns + η. Both are fitted together, so that a change in the
    mix of rows is not taken for a change of level.

    Attributes:
        effects: `column` is a place among the scaled numeric columns, or -1 for the additive model as a whole.
    """

    link: Link
    terms: AdditiveTerms
    coefficients: np.ndarray
    intercept: float
    level: Trajectories
    seasons: tuple[Season, ...] = ()
    entities: tuple[Varying, ...] = ()
    effects: tuple[Varying, ...] = ()

    def additive(self, rows: Rows) -> np.ndarray:
        return self.terms.summed(rows, self.coefficients)

    def common(self, rows: Rows) -> np.ndarray:
        """The drift that all rows of one time share."""
        cycles = (waves(rows, one.length, len(one.coefficients) // 2) @ one.coefficients for one in self.seasons)
        return sum(cycles, self.level.at(rows.time))

    def particular(self, rows: Rows) -> np.ndarray:
        """The drift that depends on a row's columns."""
        total = np.zeros(len(rows))
        for entity in self.entities:
            code = rows.x[:, entity.column]
            known = code < entity.paths.values.shape[1]
            total[known] += entity.paths.at(rows.time[known], code[known].astype(np.int64))
        if self.effects:
            numbers = self.terms.encoder.numbers(rows.x)
            for effect in self.effects:
                values = self.additive(rows) if effect.column < 0 else numbers[:, effect.column]
                total += effect.paths.at(rows.time) * values
        return total

    def unlinked(self, linked: np.ndarray) -> np.ndarray:
        return linked if self.link == "identity" else np.exp(linked.clip(self.intercept - _LARGEST_LOG, self.intercept + _LARGEST_LOG))

    def mean(self, rows: Rows) -> np.ndarray:
        return self.unlinked(self.intercept + self.additive(rows) + self.common(rows) + self.particular(rows))


@dataclass(frozen=True, kw_only=True)
class Detrend(Transform):
    """Takes a `TargetModel`'s drift out of the target, and puts the forecast back into predictions.

    Attributes:
        additive: take out its additive model too, so that the learner has only what that leaves.
    """

    model: TargetModel
    additive: bool = False

    def apply(self, rows: R) -> R:
        if not isinstance(rows, Domains):
            return rows
        base = self._base(rows)
        if self.model.link == "identity":
            return replace(rows, y=rows.y - base)
        # Errors in a ratio count by the size of what it multiplies, as they do in a model of counts.
        return replace(rows, y=rows.y / base, weight=rows.weight * (base / base.mean()) ** POWER[0])

    def restore(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        base = self._base(rows)[:, None]
        return predictions + base if self.model.link == "identity" else predictions.clip(0) * base

    def _base(self, rows: Rows) -> np.ndarray:
        model, rows = self.model, rows.as_table()
        linked = model.intercept + model.common(rows) + model.particular(rows)
        return model.unlinked(linked + model.additive(rows) if self.additive else linked)


def waves(rows: Rows, length: float, harmonics: int) -> np.ndarray:
    """(row, term): a cosine and a sine of each harmonic."""
    angles = 2 * np.pi * np.outer(clock_of(rows) / length, np.arange(1, harmonics + 1))
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(len(rows), 2 * harmonics)
