"""Steps between encoded rows and a learner."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
from sklearn.utils.extmath import randomized_svd

from driftwise.data.blurring import rounded
from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows, numbered_columns
from driftwise.features.dense import DenseEncoder

_MOST_RAMPS = 96
_MOST_A_COLUMN = 8
_ROWS_FOR_QUANTILES = 20_000
R = TypeVar("R", bound=Rows)

_MOST_COMPONENTS = 12
_ROWS_FOR_COMPONENTS = 10_000


class Transform:
    """A frozen dataclass, whose fields are its state. By default a step does nothing."""

    def fit(self, data: Domains, context: Context) -> Self:
        """A fitted copy; itself if it has nothing more to learn."""
        return self

    def apply(self, rows: R) -> R:
        """The rows as the learner is to see them."""
        return rows

    def restore(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        """The learner's predictions, as predictions for the rows that `apply` was given."""
        return predictions


@dataclass(frozen=True)
class HideConstrained(Transform):
    """A learner that never sees a column cannot go against its direction."""

    def apply(self, rows: R) -> R:
        return rows.without_constrained()


@dataclass(frozen=True)
class EvenClasses(Transform):
    """Weighs a class's rows by its size to the minus `power`, since its share may be another later."""

    power: float = 0.5

    def apply(self, rows: R) -> R:
        if not isinstance(rows, Domains):
            return rows
        weight = rows.weight * np.bincount(rows.y, rows.weight)[rows.y] ** -self.power
        return replace(rows, weight=weight / weight.mean())


@dataclass(frozen=True)
class LastFeatures(Transform):
    """Of a pretrained encoder's features, only those that it made last."""

    count: int = 768

    def apply(self, rows: R) -> R:
        features = [at for at, column in enumerate(rows.columns) if column.role == "feature"]
        kept = np.delete(np.arange(len(rows.columns)), np.array(features[: -self.count], int))
        return replace(rows, x=rows.x[:, kept], columns=tuple(rows.columns[at] for at in kept))


@dataclass(frozen=True)
class WithoutHistories(Transform):
    """An entity's history fills up as time passes, and so tells the time."""

    def apply(self, rows: R) -> R:
        roles = {column.role for column in rows.columns} - {"history"}
        return rows.only(*roles) if roles else rows


@dataclass(frozen=True)
class HeldIn(Transform):
    """Keeps each number within its past range, and as much again on each side. Further out is a wild cell."""

    ends: np.ndarray | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        low, high = np.fmin.reduce(data.x).astype(np.float64), np.fmax.reduce(data.x).astype(np.float64)
        free = ~(high > low) | np.array([column.categorical for column in data.columns])
        span = np.where(free, 1, high - low)
        ends = np.array([rounded(np.where(free, 0, end), span) for end in (low - span, high + span)])
        return type(self)(np.where(free, [[-np.inf], [np.inf]], ends).astype(np.float32))

    def apply(self, rows: R) -> R:
        assert self.ends is not None
        return replace(rows, x=rows.x.clip(*self.ends))


@dataclass(frozen=True)
class TimeAsColumn(Transform):
    """Time itself, which trees take to mean "as in the newest rows"."""

    def apply(self, rows: R) -> R:
        return rows.with_columns(rows.time[:, None], ["time"])


@dataclass(frozen=True)
class Components(Transform):
    """Principal components of the numeric columns, so that trees can cut along diagonals."""

    encoder: DenseEncoder | None = None
    axes: np.ndarray | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        data = data.sample(_ROWS_FOR_COMPONENTS)
        none = np.zeros(0, np.int64)
        plain = DenseEncoder.fit(data.only("value", "history", "topic", "feature"))  # phases come last
        encoder = replace(plain, flagged=none, indicator_column=none, indicator_code=none)
        x = encoder.transform(data.x).astype(np.float64)
        axes = randomized_svd(x - x.mean(axis=0), min(_MOST_COMPONENTS, *x.shape), random_state=0)[2]
        return replace(self, encoder=encoder, axes=np.ascontiguousarray(axes.T))

    def apply(self, rows: R) -> R:
        assert self.encoder is not None and self.axes is not None
        values = (self.encoder.transform(rows.x) @ self.axes).round(5)
        return rows.with_columns(values, [f"component {number}" for number in range(values.shape[1])])


@dataclass(frozen=True)
class KernelFeatures(Transform):
    """`whitener` (landmark, feature) makes the features' dot products those of the kernel.

    This is the Nyström approximation of a Gaussian kernel (Williams and Seeger, 2001). Only older files
    have it.
    """

    encoder: DenseEncoder | None = None
    landmarks: np.ndarray | None = None
    precision: float = 1.0
    whitener: np.ndarray | None = None

    def apply(self, rows: R) -> R:
        assert self.encoder is not None
        x, (landmarks, lengths, whitener) = (
            self.encoder.transform(rows.x).astype(np.float64),
            self._in_float64,
        )
        distances = (x**2).sum(axis=1)[:, None] + lengths - 2 * x @ landmarks.T
        features = (np.exp(-self.precision * distances) @ whitener).astype(np.float32)
        return replace(rows, x=features, columns=numbered_columns(features.shape[1], "likeness "))

    @cached_property
    def _in_float64(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        landmarks, whitener = (np.asarray(part, np.float64) for part in (self.landmarks, self.whitener))
        return landmarks, (landmarks**2).sum(axis=1), whitener


@dataclass(frozen=True)
class PiecewiseLinearEncoding(Transform):
    """Each rises from 0 to 1 as its column goes from `low` to `high`. A wide table gets none.

    This is the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022).
    """

    column: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    low: np.ndarray = field(default_factory=lambda: np.zeros(0))
    high: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def fit(self, data: Domains, context: Context) -> Self:
        count = min(_MOST_A_COLUMN, _MOST_RAMPS // max(1, data.x.shape[1]))
        found = []
        for at, values in enumerate(data.x[:: 1 + len(data) // _ROWS_FOR_QUANTILES].T.astype(np.float64)):
            if not data.columns[at].categorical and not np.isnan(values).all():
                edges = np.nanquantile(values, np.linspace(0.02, 0.98, count + 1))
                edges = np.unique(rounded(edges, np.diff(np.unique(edges)).min(initial=np.inf) * 5))
                found += [(at, *ends) for ends in pairwise(edges) if len(edges) > 2]
        column, low, high = np.array(found).reshape(-1, 3).T
        return type(self)(column.astype(np.int64), low, high)

    def apply(self, rows: R) -> R:
        heights = ((rows.x[:, self.column] - self.low) / (self.high - self.low)).clip(0, 1)
        return rows.with_columns(np.where(np.isnan(heights), 0.5, heights), ["ramp"] * len(self.column))
