"""A sample of the rows, cut into stretches of time that are large enough to compare."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from driftwise.data.domains import Domains
from driftwise.features.dense import DenseEncoder

_MOST_STRETCHES = 40
_FEWEST_STRETCHES_TO_KEEP = 8
_ROWS_WANTED = 60
_FEWEST_ROWS = 10
_MOST_ROWS = 12_000
_MOST_ROWS_EACH = 1_000
_MOST_CLASSES = 10
_MOST_FEATURES = 300
_COMPONENTS = 24
FEW_FEATURES = 6
"""Up to this many features, every product of two is followed; beyond it, only the squares."""


@dataclass(frozen=True)
class Timeline:
    """Rows in time order. A stretch is one period, or several when periods are many or small.

    Attributes:
        data: the sampled rows, as a table.
        z: their standardized features: the columns, or principal components of images and very wide tables.
        y: their classes; the rarest share one number when there are many.
        stretch: each row's stretch, numbered from 0.
        starts: the first period of each stretch.
        width: the periods in a stretch.
    """

    data: Domains
    z: np.ndarray
    y: np.ndarray
    stretch: np.ndarray
    starts: np.ndarray
    width: int

    @classmethod
    def of(cls, data: Domains, without: Collection[str], rng: np.random.Generator) -> Self | None:
        """The timeline of `data` less some columns, or None if it has no two stretches to compare."""
        width = _choose_width(data.period)
        start = data.period.max() + 1 - ((data.period.max() - data.period) // width + 1) * width
        starts, sizes = np.unique(start, return_counts=True)
        starts = starts[sizes >= _FEWEST_ROWS]
        if len(starts) < 2:
            return None
        each = min(_MOST_ROWS_EACH, _MOST_ROWS // len(starts))
        rows = np.concatenate([rng.permutation(np.flatnonzero(start == at))[:each] for at in starts])
        table = data.take(rows).as_table()
        kept = [at for at, column in enumerate(table.columns) if column.name not in without]
        table = replace(table, x=table.x[:, kept], columns=tuple(table.columns[at] for at in kept))
        z = _features(table, data.images is not None)
        return cls(table, z, _common_classes(table.y), np.searchsorted(starts, start[rows]), starts, width)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def times(self) -> np.ndarray:
        """Each stretch's calendar distance from the first, in stretches."""
        return (self.starts - self.starts[0]) / self.width

    @cached_property
    def counts(self) -> np.ndarray:
        """Rows by stretch and class."""
        counts = np.zeros((len(self), self.n_classes))
        np.add.at(counts, (self.stretch, self.y), 1)
        return counts

    @cached_property
    def spread(self) -> np.ndarray:
        """Each feature's usual deviation within a stretch."""
        return np.sqrt(pd.DataFrame(self.z).groupby(self.stretch).var().mean().to_numpy()).clip(min=0.05)

    @cached_property
    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of features whose products are followed."""
        if self.z.shape[1] <= FEW_FEATURES:
            first, second = np.triu_indices(self.z.shape[1])
            return first, second
        # The square of a feature with two values says nothing new.
        graded = np.flatnonzero(((self.z > self.z.min(axis=0)) & (self.z < self.z.max(axis=0))).any(axis=0))
        return graded, graded

    def products(self, z: np.ndarray) -> np.ndarray:
        return z[:, self.factors[0]] * z[:, self.factors[1]]

    def expand(self, z: np.ndarray) -> np.ndarray:
        """Features and their products, whose means describe both where rows lie and how they spread."""
        return np.hstack([z, self.products(z)])


def standardize(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 1e-6, spread, np.inf)


def _choose_width(period: np.ndarray) -> int:
    back, sizes = np.unique(period.max() - period, return_counts=True)
    width = 1
    while True:
        merged = np.bincount(np.unique(back // width, return_inverse=True)[1], sizes)
        wanted = _ROWS_WANTED if len(merged) >= 2 * _FEWEST_STRETCHES_TO_KEEP else 2 * _FEWEST_ROWS
        if len(merged) <= 2 or (len(merged) <= _MOST_STRETCHES and np.median(merged) >= wanted):
            return width
        width += 1 + width // 10


def _common_classes(y: np.ndarray) -> np.ndarray:
    _, index, sizes = np.unique(y, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.minimum(rank[index], _MOST_CLASSES - 1)


def _features(table: Domains, pixels: bool) -> np.ndarray:
    z = table.x if pixels else standardize(DenseEncoder.fit(table).transform(table.x))
    if (pixels or z.shape[1] > _MOST_FEATURES) and z.std(axis=0).any():
        components = PCA(min(_COMPONENTS, *z.shape), svd_solver="randomized", random_state=0)
        z = standardize(components.fit_transform(z))
    return z.astype(np.float64)
