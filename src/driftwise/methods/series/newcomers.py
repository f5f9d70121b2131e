"""Forecasts a series that has no past, from the others and from what its steady columns say of its kind."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from driftwise.data.domains import Rows
from driftwise.errors import require
from driftwise.features.dense import DenseEncoder
from driftwise.plan.keys import places_among

_MOST_KIN, _FEWEST_KIN = 1000, 3
_PENALTIES = (0.03, 0.3, 3.0, 30.0, 1e6)
# A series counts for a new one's shape by this factor less for each column in which they differ.
_UNLIKE = 0.05


@dataclass(frozen=True, eq=False)
class Traits:
    """`values` (series, column) are those of the `columns` that never change within a series."""

    columns: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    def __post_init__(self) -> None:
        require(self.values.shape == (len(self.keys), len(self.columns)), "the series")

    @classmethod
    def of(cls, rows: Rows) -> Self:
        keys, first, series = np.unique(np.asarray(rows.series), return_index=True, return_inverse=True)
        steady = [
            one.role == "value"
            and not one.direction
            and np.array_equal(values, values[first][series], equal_nan=True)
            for one, values in zip(rows.columns, rows.x.T, strict=True)
        ]
        return cls(np.flatnonzero(steady), keys, rows.x[first][:, steady])


@dataclass(frozen=True, eq=False)
class Kin:
    """The series that a new one is likened to. `paths` (series, step) are logarithms, given a `shift`."""

    traits: Traits
    paths: np.ndarray
    noise: float
    shift: float | None

    @classmethod
    def of(
        cls, traits: Traits, keys: np.ndarray, forecasts: np.ndarray, errors: np.ndarray, floor: float
    ) -> Self | None:
        """`keys` are those of the series that go on, with their `forecasts` and usual `errors`."""
        at = places_among(traits.keys, keys)
        kept = np.flatnonzero(at >= 0)[:: 1 + len(keys) // _MOST_KIN]
        if len(kept) < _FEWEST_KIN:
            return None
        traits = replace(traits, keys=keys[kept], values=traits.values[at[kept]])
        paths, errors = forecasts[kept], errors[kept]
        if paths.mean(axis=1).min() < 0:
            return cls(traits, paths, float(np.median(errors)), None)
        paths = paths.clip(0) + floor
        return cls(traits, np.log(paths), float(np.median(errors / paths.mean(axis=1))), floor)

    def forecast(self, rows: Rows, ahead: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and (row, level) quantiles that are as far apart as such series' sizes are."""
        columns, theirs = tuple(rows.columns[at] for at in self.traits.columns), self.traits.values
        own, kind = np.unique(
            np.nan_to_num(rows.x[:, self.traits.columns], nan=-np.inf), axis=0, return_inverse=True
        )
        own, kind, sizes = np.where(np.isinf(own), np.nan, own), kind.ravel(), self.paths.mean(axis=1)
        # A value that one series alone has, such as its name, says nothing of another.
        named = np.array([one.categorical for one in columns], bool)
        shared = pd.DataFrame(theirs).apply(lambda values: values.duplicated(keep=False)).to_numpy(bool)
        theirs, none = np.where(shared | ~named, theirs, np.nan), np.zeros(len(theirs))
        encoder = DenseEncoder.fit(Rows(x=theirs, columns=columns, period=none, time=none), "log")
        # A size that is in proportion to an amount is linear in its logarithm.
        amounts = ~named & (theirs > 0).all(axis=0)
        least, logs = theirs[:, amounts].min(axis=0) / 2, np.log(theirs[:, amounts])

        def encoded(x: np.ndarray) -> np.ndarray:
            scaled = (np.log(np.maximum(x[:, amounts], least)) - logs.mean(axis=0)) / (
                logs.std(axis=0) + 1e-6
            )
            return np.hstack([encoder.transform(x), np.nan_to_num(scaled)])

        size, misses = _ridge(encoded(theirs), sizes, encoded(own))
        likeness = np.array([_UNLIKE ** ((one != theirs) & named).sum(axis=1).clip(max=20) for one in own])
        shape = likeness / likeness.sum(axis=1, keepdims=True) @ (self.paths - sizes[:, None])
        middle = size[kind] + shape[kind, ahead - 1]
        places = stats.t.ppf(levels, len(sizes) - 1)
        apart = np.maximum(abs(np.quantile(misses, levels)), abs(places) * np.sqrt(np.mean(misses**2)))
        quantiles = middle[:, None] + np.sign(places) * np.hypot(apart, places * self.noise)
        if self.shift is None:
            return middle, quantiles
        mean = np.exp(middle) * np.exp(misses).mean()
        return (mean - self.shift).clip(0), (np.exp(quantiles.clip(max=700)) - self.shift).clip(0)


def _ridge(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The predictions for `new`, and each row's error when it is left out, which chooses the penalty."""
    centre, tried = x.mean(axis=0, dtype=np.float64), []
    left, singular, right = np.linalg.svd(x - centre, full_matrices=False)
    for penalty in _PENALTIES:
        slopes = right.T @ (singular / (singular**2 + penalty) * (left.T @ y))
        leverage = left**2 @ (singular**2 / (singular**2 + penalty)) + 1 / len(y)
        misses = (y - y.mean() - (x - centre) @ slopes) / (1 - leverage)
        tried.append((y.mean() + (new - centre) @ slopes, misses))
    return min(tried, key=lambda one: one[1] @ one[1])
