"""Which of the rows that `update` is given a model has learned from already. No row or label is kept."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import gammaln

from driftwise.data.domains import Domains
from driftwise.data.fingerprints import MIXER, mixed
from driftwise.errors import DriftwiseError, require
from driftwise.wording import counted

MOST_PRINTS = 1_000_000
FIT, NEW = 0, -1
_THINNING = np.uint64(64)
_SHORTEST_RUN, _CHANCE = 8, 0.01
# A digest of 8 bits says nothing of any one label where the labels could be arranged in this many bits' ways.
_BITS_TO_HIDE_IN, _NO_DIGEST = 48, -1


class Repeats(NamedTuple):
    """Each row's earlier `batch`, or `NEW`; whether its group's labels surely changed, or did not; and
    whether that group has come `whole`.
    """

    batch: np.ndarray
    changed: np.ndarray
    same: np.ndarray
    whole: np.ndarray


@dataclass(frozen=True)
class SeenRows:
    """A group is the rows of one period that came in one batch. The fit is batch 0, and each update another.

    Attributes:
        groups: (group, 5): its batch, its period, its rows, how many `prints` it has, and its labels' digest.
        sums: that of all the hashes of a group's rows, by which it is known when it comes again whole.
        prints: the hashes of each group's rows in turn. Of the oldest, only those that end in six zero bits.
    """

    groups: np.ndarray
    sums: np.ndarray
    prints: np.ndarray

    def __post_init__(self) -> None:
        shaped = self.groups.shape == (len(self.sums), 5) and self.prints.shape == (self.groups[:, 3].sum(),)
        require(shaped and self.prints.dtype == self.sums.dtype == np.uint64, "the rows that were seen")

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros((0, 5), np.int64), np.zeros(0, np.uint64), np.zeros(0, np.uint64))

    @property
    def sizes(self) -> np.ndarray:
        """The rows of each batch."""
        return np.bincount(self.groups[:, 0], self.groups[:, 2], 1).astype(np.int64)

    def plus(self, data: Domains, batch: int, timed: bool) -> Self:
        assert data.prints is not None
        groups, sums, prints = self.groups.tolist(), self.sums.tolist(), self._by_group()
        for period, rows in _by_period(data.period * timed).items():
            digest = _digest(data.prints[rows]) if _bits(data.y[rows]) >= _BITS_TO_HIDE_IN else _NO_DIGEST
            groups.append([batch, period, len(rows), len(rows), digest])
            sums.append(int(data.prints[rows, 0].sum()))
            prints.append(np.sort(data.prints[rows, 0]))
        excess = sum(map(len, prints)) - MOST_PRINTS
        for at in sorted(range(len(groups) - 1), key=lambda at: groups[at][1]):
            if excess > 0:
                prints[at] = prints[at][prints[at] % _THINNING == 0]
                excess, groups[at][3] = excess - groups[at][3] + len(prints[at]), len(prints[at])
        table = np.array(groups, np.int64).reshape(-1, 5)
        return type(self)(table, np.array(sums, np.uint64), np.concatenate([self.prints[:0], *prints]))

    def before(self, batch: int) -> Self:
        kept = self.groups[:, 0] < batch
        return type(self)(self.groups[kept], self.sums[kept], self.prints[np.repeat(kept, self.groups[:, 3])])

    def repeats(self, prints: np.ndarray, periods: np.ndarray, by_id: bool) -> Repeats:
        """For rows in time order, with their `prints` as in `Domains`; `periods` are 0 without a time.

        Rows can be alike by chance. So they repeat if a whole group comes again, or too many to be chance.
        """
        found = Repeats(np.full(len(prints), NEW), *np.zeros((3, len(prints)), bool))
        group = np.repeat(np.arange(len(self.groups)), self.groups[:, 3])
        if by_id:
            dated = mixed([prints[:, 0], periods], len(prints))
            same_time = np.isin(dated, mixed([self.prints, self.groups[group, 1]], len(group)))
            if moved := int((np.isin(prints[:, 0], self.prints) & ~same_time).sum()):
                raise DriftwiseError(
                    f"The --id of {counted(moved, 'row')} is that of a row at another time, which the model "
                    "has learned from. An id names one row. Make them unique, as with the year in front."
                )
        partial, by_period = np.ones(len(self.groups), bool), _by_period(periods)
        for at, (batch, period, size, _, digest) in enumerate(self.groups.tolist()):
            rows = by_period.get(period, np.zeros(0, int))
            rows = rows[found.batch[rows] == NEW]
            if by_id and len(own := rows[np.isin(prints[rows, 0], self.prints[group == at])]) == size:
                rows = own
            totals = np.append(np.uint64(0), prints[rows, 0].cumsum())
            starts = np.flatnonzero(totals[size:] - totals[:-size] == self.sums[at])
            if len(starts) and size >= _SHORTEST_RUN:
                run, partial[at] = rows[starts[0] : starts[0] + size], False
                found.batch[run], same = batch, digest == _digest(prints[run])
                found.whole[run] = True
                found.same[run], found.changed[run] = same, not same and digest != _NO_DIGEST

        rest = np.flatnonzero(found.batch == NEW)
        at = _nth_copies(self.prints[partial[group]]).get_indexer(_nth_copies(prints[rest, 0]))
        matched, their_group = rest[at >= 0], group[partial[group]][at[at >= 0]]
        n_could = np.isin(periods[rest], self.groups[partial, 1]).sum()
        twins = pd.Series(self.prints).duplicated(keep=False).mean()
        if len(matched) and (
            by_id or not partial.all() or stats.binom.sf(len(matched) - 1, n_could, twins) < _CHANCE
        ):
            if (self.groups[their_group, 3] < self.groups[their_group, 2]).any():
                raise DriftwiseError(
                    "Some of these rows have been learned from, and they are too old for the model to tell "
                    "which. Give only the new rows, or whole periods."
                )
            found.batch[matched] = self.groups[their_group, 0]
            found.whole[matched] = np.bincount(their_group)[their_group] == self.groups[their_group, 2]
        return found

    def _by_group(self) -> list[np.ndarray]:
        return np.split(self.prints, self.groups[:, 3].cumsum())[:-1]


def _by_period(periods: np.ndarray) -> dict[int, np.ndarray]:
    period = pd.Series(periods)
    return {int(number): rows for number, rows in period.groupby(period).indices.items()}


def _nth_copies(prints: np.ndarray) -> pd.Index:
    """A third copy of a row that was seen twice is new."""
    copy = pd.Series(prints).groupby(prints).cumcount().to_numpy(np.uint64)
    return pd.Index(prints + copy * MIXER)


def _digest(prints: np.ndarray) -> int:
    return int(prints[:, 1].sum()) >> 56


def _bits(y: np.ndarray) -> float:
    counts = np.unique(y, return_counts=True)[1]
    return float(gammaln(len(y) + 1) - gammaln(counts + 1).sum()) / np.log(2)


@dataclass(frozen=True)
class LabelledPrints:
    """What an older file has instead: hashes of encoded rows with their labels.

    Attributes:
        before: every row up to this period counts as seen.
        timed: whether rows have times of their own, and not only an order.
    """

    prints: np.ndarray
    times: np.ndarray
    before: float
    timed: bool

    def __post_init__(self) -> None:
        require(self.prints.shape == self.times.shape and self.prints.ndim == 1, "the rows that were seen")

    def has(self, data: Domains) -> np.ndarray:
        parts = [data.y, *([data.time] if self.timed else [])]
        parts += [data.x[:, at] for at, column in enumerate(data.columns) if column.role != "history"]
        parts += [] if data.images is None else list(data.images.thumbnails(3).round(2).T)
        hashes = np.zeros(len(data), np.uint64) if data.entities is None else data.entities.copy()
        for part in parts:
            hashes ^= (np.nan_to_num(part.astype(np.float64), nan=np.pi) + 0.0).view(np.uint64)
            hashes ^= hashes >> np.uint64(32)
            hashes *= MIXER
        known = _nth_copies(hashes >> np.uint64(32)).isin(_nth_copies(self.prints.astype(np.uint64)))
        return (known & (np.isin(data.period, self.times) | (not self.timed))) | (data.period <= self.before)
