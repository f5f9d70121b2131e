"""The maps T(t, x), and the frame that says which columns they move and in what units.

Time is counted in periods from the newest one, where each map leaves x as it is.

A map holds NumPy arrays. While it is being fitted it holds tensors instead, and the same formulas serve.
"""

import sys
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import expm

from driftwise.data.domains import Rows
from driftwise.drift.series import Curve, Level
from driftwise.features.transforms import R, Transform

Array = Any
"""A NumPy array or a tensor."""

_LARGEST_LOG_GAIN = 12.0
_SMALLEST_GAIN = 0.03
_ROWS_AT_ONCE = 8192
_LARGEST_VALUE = 1e30


class Map:
    """Affine in x. Rates are held per `span`, the length of the past, so that all are of a like size."""

    learned: ClassVar[tuple[str, ...]] = ()

    def carry(self, x: Array, time: Array) -> Array:
        """Carry x (group, row, column), seen at time (group,), to the newest period."""
        raise NotImplementedError

    def log_volume(self, time: Array) -> Array:
        """The log of the factor by which the map swells volumes."""
        return 0 * time


@dataclass(frozen=True, kw_only=True)
class Shift(Map):
    """x - m(t), where each column of m is a line, cycles, or both. Terms that start at zero stay there."""

    learned = ("rates", "coefficients")
    span: float
    rates: Array
    coefficients: Array
    used: Array

    @classmethod
    def along(cls, curve: Curve, span: float) -> Self:
        moving = curve.coefficients[1:].copy()
        moving[0] *= span
        return cls(span=span, rates=curve.rates * span, coefficients=moving, used=moving != 0)

    def carry(self, x: Array, time: Array) -> Array:
        terms = _library(x).hstack([(time / self.span)[:, None], self.waves(time) - self.waves(0 * time[:1])])
        return x - (terms @ (self.coefficients * self.used))[:, None]

    def waves(self, time: Array) -> Array:
        library, angles = _library(time), (time / self.span)[:, None] * self.rates
        return library.stack([library.cos(angles), library.sin(angles)], -1).reshape(len(time), -1)


@dataclass(frozen=True)
class Wander(Map):
    """x - m(t), where m is each past period's own centre, and a smoothed level for the future."""

    level: Level

    def carry(self, x: Array, time: Array) -> Array:
        return x - (self.level.at(time) - self.level.forecast)[:, None]


@dataclass(frozen=True, kw_only=True)
class Ageing(Map):
    """Each column's offset moves along a line, and its gain about `pivot` along a line or an exponential."""

    learned = ("growth", "velocity", "pivot")
    span: float
    growth: Array
    velocity: Array
    pivot: Array
    compounding: bool

    def gain(self, time: Array) -> Array:
        change = (time / self.span)[:, None] * self.growth
        if self.compounding:
            return _library(time).exp(change.clip(-_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))
        return (1 + change).clip(min=_SMALLEST_GAIN)

    def carry(self, x: Array, time: Array) -> Array:
        progress, gain = (time / self.span)[:, None], self.gain(time)
        # The pivot only bends the path of the centre, so that `velocity` is its speed in the newest period.
        centre = (
            progress * self.velocity + (gain - 1 - progress * self.growth) * self.pivot * self.compounding
        )
        return (x - centre[:, None]) / gain[:, None]

    def log_volume(self, time: Array) -> Array:
        return -_library(time).log(self.gain(time)).sum(1)


@dataclass(frozen=True, kw_only=True)
class Flow(Map):
    """exp(-tA) on (x, 1), with A = PQ' of low rank, after undoing a `glide` of the whole picture."""

    learned = ("p", "q", "push", "glide")
    span: float
    p: Array
    q: Array
    push: Array
    glide: Array
    glides: bool

    def generator(self) -> Array:
        return self.p @ self.q.T

    def carry(self, x: Array, time: Array) -> Array:
        library = _library(x)
        times, of_group = library.unique(time / self.span, return_inverse=True)
        top = library.column_stack([self.generator(), self.push])
        exponents = -times[:, None, None] * library.vstack([top, 0 * top[:1]])
        maps = (expm if library is np else library.linalg.matrix_exp)(exponents)[of_group, :-1]
        x = x - (time / self.span)[:, None, None] * self.glide * self.glides
        return x @ maps[:, :, :-1].swapaxes(1, 2) + maps[:, None, :, -1]

    def log_volume(self, time: Array) -> Array:
        return -time / self.span * self.generator().trace()


class Turn(Flow):
    """A rigid flow: each pair of columns of P and Q spans a plane, and its area is the rate of the turn."""

    def generator(self) -> Array:
        return self.q @ self.p.T - self.p @ self.q.T


def _library(values: Array) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


@dataclass(frozen=True, kw_only=True)
class Alignment(Transform):
    """Carries rows to where they would lie in the newest past period.

    Attributes:
        now: the time of that period.
        basis: orthonormal directions, in scaled columns, within which the map acts; None is all of them.
    """

    now: float
    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray | None = None
    map: Map | None = None

    @property
    def rates(self) -> np.ndarray:
        """Radians a period of each of the map's cycles or turns."""
        if isinstance(self.map, Flow):
            turns = np.linalg.eigvals(self.map.generator()).imag / self.map.span
            return turns[turns > 1e-6]
        return self.map.rates / self.map.span if isinstance(self.map, Shift) else np.zeros(0)

    def scaled(self, rows: Rows) -> np.ndarray:
        return (rows.x[:, self.columns].astype(np.float64) - self.centre) / self.scale

    def apply(self, rows: R) -> R:
        if self.map is None:
            return rows
        x = rows.x.copy()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            batch = slice(start, start + _ROWS_AT_ONCE)
            scaled = self.scaled(rows.take(batch))
            alone, time = np.nan_to_num(scaled)[:, None], rows.time[batch] - self.now
            moved = moved_within(self.basis, self.map, alone, time)[:, 0]
            values = (moved * self.scale + self.centre).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
            x[batch, self.columns] = np.where(np.isnan(scaled), np.nan, values)
        return replace(rows, x=x)


def moved_within(basis: Array | None, by: Map, scaled: Array, time: Array) -> Array:
    """Carry scaled values (group, row, column) with none missing, seen at `time` (group,) from the newest."""
    if basis is None:
        return by.carry(scaled, time)
    inside = scaled @ basis
    return scaled + (by.carry(inside, time) - inside) @ basis.T
