"""The maps T(t, x). Time is counted in periods from the newest one, where each map leaves x as it is.

A map holds NumPy arrays. While it is being fitted it holds tensors instead, and the same formulas serve.
"""

import sys
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import expm

from driftwise.drift.forecasts import Curve, Level

Array = Any
"""A NumPy array or a tensor."""

_LARGEST_LOG_GAIN = 12.0
_SMALLEST_GAIN = 0.03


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
