"""Finds groups of rows that drift differently, such as two regions whose rules move in opposite directions.

A grouping is judged by discriminant analysis in which the classes' means and shares move with each group's
own time. Half the rows propose it, and the other half say whether it beats one movement for all.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Self

import numpy as np
from scipy.fft import dct
from scipy.sparse import csr_array
from scipy.special import softmax

from driftwise.data.domains import Column, Domains, Rows
from driftwise.drift.moments import blocks_by_rows, main_inputs
from driftwise.errors import require
from driftwise.tasks.class_metrics import row_losses
from driftwise.wording import listed

_MOST_ROWS = 8000
_MOST_INPUTS, _DIRECTIONS = 64, 3
_MOST_BLOCKS, _ROWS_A_BLOCK = 12, 150
_MOST_CLASSES = 8
_MOST_VALUES, _MOST_NUMBERS = 64, 32
_MOST_COLUMNS_READ, _MOST_COLUMNS_TRIED = 40, 3
_MOST_GROUPS = 4
_FEWEST_ROWS, _SMALLEST_SHARE = 150, 0.05
_PRIOR_ROWS = 3.0
_WORTHWHILE_SHARE, _STANDARD_ERRORS, _NEGLIGIBLE_LOSS = 0.01, 2.0, 0.05
_SOFTENINGS = (1.0, 1.6)
_MOST_NAMED = 6


@dataclass(frozen=True)
class Groups:
    """The sorted `values` of one column, and the `group` of each."""

    column: int
    values: np.ndarray
    group: np.ndarray

    def __post_init__(self) -> None:
        numbered = np.array_equal(np.unique(self.group), np.arange(len(np.unique(self.group))))
        require(self.values.shape == self.group.shape and len(self.group) and numbered, "the groups")

    def __len__(self) -> int:
        return int(self.group.max()) + 1

    def of(self, rows: Rows) -> np.ndarray:
        """Each row's group, or -1 if its value is missing or was too rare to place."""
        values = rows.x[:, self.column]
        at = self.values.searchsorted(values).clip(max=len(self.values) - 1)
        return np.where(self.values[at] == values, self.group[at], -1)

    def names(self, column: Column) -> list[str]:
        """Each group's values, in the user's words."""
        words = np.array(
            [column.categories[int(at)] if column.categories else f"{at:g}" for at in self.values], object
        )
        return [listed(list(words[self.group == number]), _MOST_NAMED, " or ") for number in range(len(self))]


def find_groups(data: Domains) -> Groups | None:
    """`data` has classes, or a numeric target's strata."""
    data = data.sample(_MOST_ROWS)
    options = list(
        islice(filter(None, (_levels(data, at) for at in range(len(data.columns)))), _MOST_COLUMNS_READ)
    )
    block = blocks_by_rows(data.period, _MOST_BLOCKS, _ROWS_A_BLOCK)
    if not options or block.max() < 2:
        return None
    x = main_inputs(data, _MOST_INPUTS)
    label = np.argsort(np.argsort(-np.bincount(data.y), kind="stable"))[data.y].clip(max=_MOST_CLASSES - 1)
    proposing = np.random.default_rng(0).random(len(data)) < 0.5
    placed = [(levels, levels.of(data)) for levels in options]
    placed.sort(key=lambda option: -_promise(option[1], x, label, block))
    found = [_Search(*option, x, label, block, proposing).best() for option in placed[:_MOST_COLUMNS_TRIED]]
    saved, groups = max(found, key=lambda pair: pair[0])
    return groups if saved else None


def _levels(data: Domains, at: int) -> Groups | None:
    """The column with each common value as a group, if it has a few that last through the past."""
    column, values = data.columns[at], data.x[:, at]
    if column.role != "value" or (not column.categorical and len(np.unique(values[:500])) > _MOST_NUMBERS):
        return None
    half = np.median(data.time)
    early, late = (
        np.unique(values[own & ~np.isnan(values)]) for own in (data.time <= half, data.time >= half)
    )
    distinct, counts = np.unique(values[np.isin(values, np.intersect1d(early, late))], return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_VALUES])
    if len(kept) < 2 or counts[kept].sum() < 0.7 * len(data):
        return None
    return Groups(at, distinct[kept], np.arange(len(kept)))


def _promise(level: np.ndarray, x: np.ndarray, label: np.ndarray, block: np.ndarray) -> float:
    """How far the levels' movements differ, beyond noise, over thirds of the past."""
    shape = level.max() + 2, 3, label.max() + 1
    cells = _Cells.of(
        x, np.ravel_multi_index((level + 1, 3 * block // (block.max() + 1), label), shape), shape
    )
    of_means, of_counts = cells.surprises(np.zeros(shape[0], np.int64))
    sizes, freedom = (
        (of_means**2).sum(axis=(0, 1, 2)) / x.var(axis=0).clip(0.05),
        np.count_nonzero(cells.count) * 2 / 3,
    )
    return float((max(sizes.max(), (of_counts**2).sum()) - freedom) / np.sqrt(freedom))


@dataclass(frozen=True)
class _Cells:
    """The rows and their summed inputs, by level, block and class."""

    count: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, cell: np.ndarray, shape: tuple[int, ...]) -> Self:
        members = csr_array((np.ones(len(x)), (cell, np.arange(len(x)))), (math.prod(shape), len(x)))
        return cls(members.sum(axis=1).reshape(shape), (members @ x).reshape(*shape, -1))

    def means(self, group: np.ndarray, smooth: bool) -> np.ndarray:
        """(level, block, class, input): each level's own places, plus its group's movement."""
        count, members = self.count[..., None], 1.0 * (np.arange(group.max() + 1)[:, None] == group)
        prior, sizes = _movement_prior(count.shape[1], smooth), np.tensordot(members, count, 1).swapaxes(1, 2)
        smoother = prior @ np.linalg.inv(sizes * prior + np.eye(len(prior)))
        places = _shrunk(self.total.sum(axis=(0, 1), keepdims=True), count.sum(axis=(0, 1), keepdims=True))
        moves = np.zeros_like(self.total)
        for _ in range(3):
            left = self.total - count * (places + moves)
            places = places + _shrunk(left.sum(axis=1, keepdims=True), count.sum(axis=1, keepdims=True))
            left = np.tensordot(members, self.total - count * places, 1).swapaxes(1, 2)
            moves = (smoother @ left).swapaxes(1, 2)[group]
        return places + moves

    def shares(self, group: np.ndarray) -> np.ndarray:
        """(level, block, class), made likewise."""
        sizes, same = self.count.sum(axis=2, keepdims=True), 1.0 * (group[:, None] == group)
        own = self.count.sum(axis=1, keepdims=True) + _PRIOR_ROWS * self.count.sum(axis=(0, 1)) / sizes.sum()
        own = own / own.sum(axis=2, keepdims=True) + 1e-9
        seen, expected = (np.tensordot(same, counts, 1) + _PRIOR_ROWS for counts in (self.count, sizes * own))
        return own * seen / expected / (own * seen / expected).sum(axis=2, keepdims=True)

    def surprises(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the grouping leaves of each cell's mean and of its count, in standard errors."""
        expected = self.count.sum(axis=2, keepdims=True) * self.shares(group)
        left = self.total - self.count[..., None] * self.means(group, smooth=False)
        return left / np.sqrt(self.count + 1)[..., None], (self.count - expected) / np.sqrt(expected + 1)


class _Search:
    """Splits one column's levels in two, and again, for as long as the rows that were held back agree."""

    def __init__(
        self,
        levels: Groups,
        level: np.ndarray,
        x: np.ndarray,
        label: np.ndarray,
        block: np.ndarray,
        proposing: np.ndarray,
    ) -> None:
        self.levels, self.together = levels, np.zeros(len(levels), np.int64)
        shape = len(levels), block.max() + 1, label.max() + 1
        own, held = proposing & (level >= 0), ~proposing & (level >= 0)
        cell = np.ravel_multi_index((level.clip(0), block, label), shape)
        cells = _Cells.of(x[own], cell[own], shape)
        surprises, contrasts = (
            cells.surprises(self.together)[0],
            cells.total / (cells.count[..., None] + _PRIOR_ROWS),
        )
        contrasts = (contrasts - contrasts.mean(axis=2, keepdims=True)) * np.sqrt(cells.count)[..., None]
        axes = np.linalg.qr(np.hstack([_main_axes(_slow(surprises)), _main_axes(contrasts)]))[0]
        self.cells, x = _Cells(cells.count, cells.total @ axes), x @ axes
        self.x, self.cell, self.x_held, self.cell_held = x[own], cell[own], x[held], cell[held]
        self._losses = cache(self._held_losses)

    def best(self) -> tuple[float, Groups]:
        """The share of the loss that the best grouping saves, and that grouping."""
        group = self.together
        while group.max() + 1 < _MOST_GROUPS:
            finer = [self._split(group, number) for number in range(group.max() + 1)]
            savings = [self._saving(group, one) for one in finer]
            if max(savings) < _WORTHWHILE_SHARE * (1 + group.max()):
                break
            group = finer[int(np.argmax(savings))]
        return self._saving(self.together, group), Groups(self.levels.column, self.levels.values, group)

    def _split(self, group: np.ndarray, number: int) -> np.ndarray:
        """One group's levels parted along the main way in which their movements differ, if they can be."""
        members = np.flatnonzero(group == number)
        sizes = self.cells.count.sum(axis=(1, 2))[members] + 1e-9
        left = np.hstack(
            [_slow(part[members]).reshape(len(members), -1) for part in self.cells.surprises(group)]
        )
        place = np.linalg.eigh(left @ left.T)[1][:, -1] / np.sqrt(sizes)
        order = np.argsort(place)
        mass, total = sizes[order].cumsum(), (sizes * place)[order].cumsum()
        enough = np.minimum(mass, mass[-1] - mass) >= max(_FEWEST_ROWS / 2, _SMALLEST_SHARE * len(self.x))
        if not enough.any():
            return group
        apart = (total - mass * total[-1] / mass[-1]) ** 2 / (mass * (mass[-1] - mass) + 1e-9)
        finer = group.copy()
        finer[members[order[np.where(enough, apart, -1).argmax() + 1 :]]] = group.max() + 1
        return np.unique(np.unique(finer, return_index=True)[1][finer], return_inverse=True)[1]

    def _saving(self, coarse: np.ndarray, fine: np.ndarray) -> float:
        """The share of the loss that is saved, less what chance could explain."""
        if fine.max() == coarse.max():
            return 0.0
        before = self._losses(tuple(coarse))
        saved = before - self._losses(tuple(fine))
        doubt = _STANDARD_ERRORS * saved.std() / np.sqrt(len(saved))
        return float((saved.mean() - doubt) / (before.mean() + _NEGLIGIBLE_LOSS))

    def _held_losses(self, numbers: tuple[int, ...]) -> np.ndarray:
        group, (n_classes, width) = np.array(numbers), self.cells.total.shape[2:]
        place, label = np.divmod(self.cell_held, n_classes)
        log_shares, found = np.log(self.cells.shares(group)).reshape(-1, n_classes), []
        for smooth in (True, False):
            means = self.cells.means(group, smooth).reshape(-1, n_classes, width)
            left = self.x - means.reshape(-1, width)[self.cell]
            slopes = means @ np.linalg.inv(left.T @ left / len(left) + 0.01 * np.eye(width))
            offsets = log_shares - (slopes * means).sum(axis=2) / 2
            logits = np.einsum("rki,ri->kr", slopes[place], self.x_held, order="C") + offsets.T[:, place]
            found += [row_losses(label, softmax(logits / softening, axis=0).T) for softening in _SOFTENINGS]
        return min(found, key=np.sum)


def _movement_prior(n_blocks: int, smooth: bool) -> np.ndarray:
    """Its covariance between blocks, in units of a row's noise: a line with slow bends, or anything."""
    time = np.linspace(-1, 1, n_blocks)
    bends = 0.03 * np.exp(-2 * np.subtract.outer(time, time) ** 2)
    return np.outer(time, time) + (bends if smooth else np.eye(n_blocks) / _PRIOR_ROWS)


def _slow(values: np.ndarray) -> np.ndarray:
    """(level, block, ...) as waves over the blocks, with the quick ones, mostly noise, turned down."""
    waves = dct(np.moveaxis(values, 1, -1), norm="ortho") / np.arange(values.shape[1]).clip(1) ** 0.5
    return np.moveaxis(waves, -1, 1)


def _shrunk(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / (count + _PRIOR_ROWS)


def _main_axes(points: np.ndarray) -> np.ndarray:
    flat = points.reshape(-1, points.shape[-1])
    return np.linalg.eigh(flat.T @ flat)[1][:, -_DIRECTIONS:]
