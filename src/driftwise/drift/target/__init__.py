"""How a numeric target drifts: its level, its seasons, each entity's own level, and the columns' effects."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftwise.data.domains import Rows
from driftwise.drift.series.cycles import clock_of
from driftwise.drift.series.trajectories import Trajectories
from driftwise.features.additive import AdditiveTerms

Link = Literal["identity", "log"]

# Far beyond the horizon a trend must not overflow.
_LARGEST_LOG = 15.0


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
    """link(mean) = intercept + an additive model of the columns + the drift.

    Attributes:
        spread: the standard deviation of the linked target.
        effects: `column` is a place among the numeric columns, or -1 for the additive model as a whole.
        claims: the parts that later rows bore out; None if they were not checked.
    """

    link: Link
    terms: AdditiveTerms
    coefficients: np.ndarray
    intercept: float
    spread: float
    level: Trajectories
    seasons: tuple[Season, ...] = ()
    entities: tuple[Varying, ...] = ()
    effects: tuple[Varying, ...] = ()
    claims: tuple[str, ...] | None = None

    def holds(self, claim: str) -> bool:
        return self.claims is None or claim in self.claims

    def additive(self, rows: Rows) -> np.ndarray:
        return self.terms.summed(rows, self.coefficients)

    def common(self, rows: Rows) -> np.ndarray:
        """The drift that all rows of one time share."""
        cycles = (
            waves(clock_of(rows) / one.length, len(one.coefficients) // 2) @ one.coefficients
            for one in self.seasons
        )
        return sum(cycles, self.level.at(rows.time))

    def particular(self, rows: Rows) -> np.ndarray:
        """The drift that depends on a row's columns."""
        total, x = np.zeros(len(rows)), self.terms.crossing.apply(rows).x
        for entity in self.entities:
            code = x[:, entity.column]
            known = code < entity.paths.values.shape[1]
            total[known] += entity.paths.at(rows.time[known], code[known].astype(np.int64))
        if self.effects:
            numbers = self.terms.encoder.numbers(rows.x)
            for effect in self.effects:
                values = self.additive(rows) if effect.column < 0 else numbers[:, effect.column]
                total += effect.paths.at(rows.time) * values
        return total

    def mean(self, rows: Rows, additive: bool = True) -> np.ndarray:
        """Without `additive`, that of a row whose columns add nothing."""
        linked = self.common(rows) + self.particular(rows) + (self.additive(rows) if additive else 0)
        return self.unlinked(linked)

    def unlinked(self, linked: np.ndarray) -> np.ndarray:
        """The mean, given what is added to the intercept."""
        if self.link == "identity":
            return self.intercept + linked
        return np.exp(self.intercept + linked.clip(-_LARGEST_LOG, _LARGEST_LOG))

    def error_at(self, time: np.ndarray) -> np.ndarray:
        """The standard error of the forecast drift on the linked scale, for a typical row. It never falls."""
        errors = (part.error_ahead(time) ** 2 for part in (self.level, *(one.paths for one in self.entities)))
        return np.sqrt(sum(errors, np.zeros(len(time))))


def waves(turns: np.ndarray, harmonics: int) -> np.ndarray:
    """(row, term): a cosine and a sine of each harmonic, so many turns into a cycle."""
    angles = 2 * np.pi * np.outer(turns, np.arange(1, harmonics + 1))
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(len(turns), 2 * harmonics)
