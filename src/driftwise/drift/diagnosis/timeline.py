"""A sample of the rows, cut into blocks of time that are large enough to compare."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.decomposition import PCA

from driftwise.data.domains import Domains
from driftwise.drift.moments import Moments, group_means
from driftwise.drift.series import Series
from driftwise.features.dense import DenseEncoder
from driftwise.tasks import task_of

_MOST_BLOCKS = 40
_FEWEST_BLOCKS_TO_KEEP = 8
_ROWS_WANTED = 60
_FEWEST_ROWS = 10
_MOST_ROWS = 12_000
_MOST_IMAGES = 5_000
_MOST_ROWS_EACH = 1_000
_MOST_CLASSES = 10
_MOST_FEATURES = 300
_COMPONENTS = 24
# Up to this many features, every product of two is followed; beyond it, only the squares.
_FEW_FEATURES = 6


@dataclass(frozen=True)
class Timeline:
    """Rows in time order. A block is one period, or several when periods are many or small.

    Attributes:
        data: the sampled rows.
        z: their standardized features: the columns, or principal components of images and very wide tables.
        y: their classes; the rarest share one number when there are many.
        block: each row's block, numbered from 0.
        starts: the first period of each block.
        width: the periods in a block.
    """

    data: Domains
    z: np.ndarray
    y: np.ndarray
    block: np.ndarray
    starts: np.ndarray
    width: int

    @classmethod
    def of(cls, data: Domains, without: Collection[str], rng: np.random.Generator) -> Self | None:
        """The timeline of `data` less some columns, or None if it has no two blocks to compare."""
        width = _choose_width(data.period)
        start = data.period.max() + 1 - ((data.period.max() - data.period) // width + 1) * width
        starts, sizes = np.unique(start, return_counts=True)
        starts = starts[sizes >= _FEWEST_ROWS]
        if len(starts) < 2:
            return None
        each = min(_MOST_ROWS_EACH, (_MOST_ROWS if data.images is None else _MOST_IMAGES) // len(starts))
        rows = np.concatenate([rng.permutation(np.flatnonzero(start == at))[:each] for at in starts])
        table = data.take(rows)
        kept = [
            at
            for at, column in enumerate(table.columns)
            if column.input_name not in without and column.role not in ("history", "calendar")
        ]
        table = replace(table, x=table.x[:, kept], columns=tuple(table.columns[at] for at in kept))
        y = _common_classes(task_of(table).strata(table))
        return cls(table, features(table), y, np.searchsorted(starts, start[rows]), starts, width)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    def labels(self, label: Callable[[int], str], oldest: int) -> tuple[str, ...]:
        """The name of each block's first period. The oldest block may start before the data does."""
        return tuple(label(int(max(start, oldest))) for start in self.starts)

    def class_paths(self, values: np.ndarray, before: float = np.inf) -> dict[int, Series]:
        """Each class's means of `values` (row, series), in the blocks before a given one."""
        known = self.block < before
        rows = replace(self.data, y=self.y, period=self.block).take(known)
        moments = Moments.of(values[known], rows, rows.time, len(self))
        return {k: moments.class_path(k) for k in np.unique(rows.y).tolist()}

    def share_path(self) -> Series:
        members = np.eye(self.n_classes)[self.y]
        means = group_means(np.column_stack([self.data.time, members]), self.block, self.data.weight)
        return Series(means[:, 0], means[:, 1:], np.bincount(self.block), members.var(axis=0))


def features(rows: Domains) -> np.ndarray:
    pixels = rows.images is not None
    z = rows.as_table().x if pixels else standardize(DenseEncoder.fit(rows).transform(rows.x))
    if (pixels or z.shape[1] > _MOST_FEATURES) and z.std(axis=0).any():
        z = PCA(min(_COMPONENTS, *z.shape), svd_solver="randomized", random_state=0).fit_transform(z)
    return standardize(z.astype(np.float64))


def with_products(z: np.ndarray) -> np.ndarray:
    """Features and their products, whose means describe both where rows lie and how they spread."""
    if z.shape[1] <= _FEW_FEATURES:
        first, second = np.triu_indices(z.shape[1])
    else:  # the square of a feature with two values says nothing new
        first = second = np.flatnonzero(((z > z.min(axis=0)) & (z < z.max(axis=0))).any(axis=0))
    return np.hstack([z, z[:, first] * z[:, second]])


def standardize(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 1e-6, spread, np.inf)


def _choose_width(period: np.ndarray) -> int:
    back, sizes = np.unique(period.max() - period, return_counts=True)
    width = 1
    while True:
        merged = np.bincount(np.unique(back // width, return_inverse=True)[1], sizes)
        wanted = _ROWS_WANTED if len(merged) >= 2 * _FEWEST_BLOCKS_TO_KEEP else 2 * _FEWEST_ROWS
        if len(merged) <= 2 or (len(merged) <= _MOST_BLOCKS and np.median(merged) >= wanted):
            return width
        width += 1 + width // 10


def _common_classes(y: np.ndarray) -> np.ndarray:
    _, index, sizes = np.unique(y, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.minimum(rank[index], _MOST_CLASSES - 1)
