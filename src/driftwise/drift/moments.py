"""Small summaries of a table for a search: each class's means and spreads, at a bounded width."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from driftwise.data.domains import Domains, Rows
from driftwise.drift.series import Series
from driftwise.features.dense import DenseEncoder
from driftwise.tasks import task_of

MOST_ROWS = 30_000
_FEWEST_VALUES = 9
_OUTLIER_SPREADS = 8.0
_MOST_INPUTS = 400
_MOST_RESPONSES = 12
_ROWS_AT_ONCE = 2000
_MOST_MEANS = 800


def moving_columns(rows: Rows) -> np.ndarray:
    """The columns that a map may move: measurements, not categories, flags or mostly missing values."""
    x = rows.x[:: 1 + len(rows) // 4000]
    present = [values[~np.isnan(values)] for values in x.T]
    return np.flatnonzero(
        [
            not column.categorical
            and column.role not in ("history", "calendar")
            and 2 * len(values) > len(x)
            and len(np.unique(values)) >= _FEWEST_VALUES
            for column, values in zip(rows.columns, present, strict=True)
        ]
    )


def newest_time(rows: Rows) -> float:
    """The mean time in the newest period, to which every map carries its rows."""
    return float(rows.time[rows.period == rows.period.max()].mean())


def blocks_of(period: np.ndarray, at_most: int) -> np.ndarray:
    """Each row's block, numbered from 0: its period, or a run of periods if there are too many."""
    periods, rank = np.unique(period, return_inverse=True)
    return rank * min(at_most, len(periods)) // len(periods)


def blocks_by_rows(period: np.ndarray, at_most: int, fewest_rows: int) -> np.ndarray:
    """Each row's block, numbered from 0: a run of periods with about as many rows as the other runs."""
    _, rank, sizes = np.unique(period, return_inverse=True, return_counts=True)
    starts = (sizes.cumsum() - sizes) // max(fewest_rows, len(period) // at_most)
    return np.unique(starts, return_inverse=True)[1][rank]


def group_means(values: np.ndarray, group: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(group, column) weighted means that skip missing values; NaN where a group has none."""
    members = csr_array((weight, (group, np.arange(len(group)))))
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (members @ np.where(present, values, 0)) / (members @ present.astype(np.float64))


@dataclass(frozen=True)
class Moments:
    """Rows in groups, one for each class in each block of periods.

    Attributes:
        residuals: each row less its group's mean, with wild values clipped and missing ones at zero.
        count: the rows that each group stands for.
    """

    residuals: np.ndarray
    group: np.ndarray
    mean: np.ndarray
    count: np.ndarray
    time: np.ndarray
    block: np.ndarray
    label: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, data: Domains, time: np.ndarray, blocks: int) -> Self:
        block = blocks_of(data.period, blocks)
        keys, group = np.unique(block * data.n_classes + data.y, return_inverse=True)
        weight = data.weight / data.weight.mean()
        values = _tamed(values, block)
        mean = group_means(values, group, weight)
        mean = np.where(np.isnan(mean), np.nan_to_num(group_means(values, 0 * group, weight)), mean)
        return cls(
            residuals=np.nan_to_num(values - mean[group]),
            group=group,
            mean=mean,
            count=np.bincount(group, weight),
            time=group_means(time[:, None], block, weight)[keys // data.n_classes, 0],
            block=keys // data.n_classes,
            label=keys % data.n_classes,
        )

    @property
    def variance(self) -> np.ndarray:
        """Of each column, within a group."""
        freedom = max(len(self.group) - len(self.mean), 1)
        return (self.residuals**2).sum(axis=0) / freedom + 1e-6 * self.mean.var(axis=0) + 1e-12

    def projected(self, basis: np.ndarray) -> Self:
        return replace(self, residuals=self.residuals @ basis, mean=self.mean @ basis)

    def covariances(self) -> np.ndarray:
        order = np.argsort(self.group, kind="stable")
        parts = np.split(self.residuals[order], np.bincount(self.group).cumsum()[:-1])
        return np.array([part.T @ part / len(part) for part in parts])

    def contrasts(self) -> np.ndarray:
        """Each group's mean less that of its block."""
        return self.mean - group_means(self.mean, self.block, self.count)[self.block]

    def moves(self) -> np.ndarray:
        """Each group's mean less that of its class."""
        return self.mean - group_means(self.mean, self.label, self.count)[self.label]

    def common_path(self) -> Series:
        """Where all classes are together in each block. A change in their shares does not move it."""
        offsets = np.zeros_like(self.mean)
        # Classes count by their usual shares, which also holds the path steady when labels swap places.
        usual = (
            np.bincount(self.label, self.count)[self.label] * np.bincount(self.block, self.count)[self.block]
        )
        weight = np.minimum(usual / self.count.sum(), 1.5 * self.count)
        for _ in range(12):
            path = group_means(self.mean - offsets, self.block, weight)
            offsets = group_means(self.mean - path[self.block], self.label, weight)[self.label]
        time = self.time[np.unique(self.block, return_index=True)[1]]
        return Series(time, path, np.bincount(self.block, self.count), self.variance)

    def class_path(self, label: int) -> Series:
        own = self.label == label
        return Series(self.time[own], self.mean[own], self.count[own], self.variance)


def _tamed(values: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The values, each clipped to within several spreads of its block's median."""
    medians = pd.DataFrame(values).groupby(block).transform("median").to_numpy()
    distances = np.nan_to_num(np.abs(values - medians))
    reach = _OUTLIER_SPREADS * np.quantile(distances[:: 1 + len(values) // 4000], 0.9, axis=0) / 1.645
    reach[reach == 0] = np.inf
    return values.clip(medians - reach, medians + reach)


def varied_inputs(encoder: DenseEncoder, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Which encoded columns vary most, which leaves out rare categories first, and their values."""
    parts = 1 + len(rows) // _ROWS_AT_ONCE
    kept = np.sort(_most_varied(encoder.transform(rows.x[::parts]), _MOST_INPUTS))
    return kept, np.vstack([encoder.transform(part)[:, kept] for part in np.array_split(rows.x, parts)])


def narrow_inputs(rows: Rows) -> np.ndarray:
    """(row, input), centred."""
    rows = rows.as_table()
    x = varied_inputs(DenseEncoder.fit(rows), rows)[1]
    return x - x.mean(axis=0)


def main_inputs(rows: Rows, count: int) -> np.ndarray:
    """float64 (row, direction): the principal components of the inputs that vary most."""
    x = narrow_inputs(rows)
    x = x[:, _most_varied(x, 2 * count)].astype(np.float64)
    return x @ np.linalg.eigh(x.T @ x)[1][:, -count:]


def narrow_responses(data: Domains) -> np.ndarray:
    """(row, response), centred: the target's columns that vary most, so the commonest classes first."""
    responses = task_of(data).responses(data).astype(np.float32)
    responses = responses[:, _most_varied(responses, _MOST_RESPONSES)]
    return responses - responses.mean(axis=0)


def _most_varied(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-values.var(axis=0), kind="stable")[:count]


def mean_moves(x: np.ndarray, data: Domains, count: int = 16) -> np.ndarray:
    """The main directions in which the mean of like rows differs between periods, scaled by their spread."""
    strata = task_of(data).strata(data)
    n_strata = strata.max() + 1
    block = blocks_of(data.period, max(2, _MOST_MEANS // n_strata))
    groups, group = np.unique(block * n_strata + strata, return_inverse=True)
    moves = group_means(x, group, np.ones(len(x)))
    for stratum in np.unique(strata):
        own = groups % n_strata == stratum
        moves[own] -= moves[own].mean(axis=0)
    _, spread, directions = np.linalg.svd(moves / np.sqrt(len(moves)), full_matrices=False)
    return (spread[:, None] * directions)[:count]
