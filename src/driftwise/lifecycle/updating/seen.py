"""Which rows a model has learned from, as fingerprints that give none of them away."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.data.domains import Domains
from driftwise.errors import require

MOST_ROWS = 250_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_THUMBNAIL_SIDE = 3


@dataclass(frozen=True)
class SeenRows:
    """`prints` are those of the newest rows, in order. Every row up to the time `before` counts as seen.

    Attributes:
        timed: whether rows have times of their own, and not only an order.
    """

    prints: np.ndarray
    times: np.ndarray
    before: float
    timed: bool

    def __post_init__(self) -> None:
        require(self.prints.shape == self.times.shape and self.prints.ndim == 1, "the rows that were seen")

    @classmethod
    def of(cls, data: Domains, timed: bool) -> Self:
        blank = cls(np.zeros(0, np.uint32), np.zeros(0, np.int16), -np.inf, timed)
        return blank.plus(data.take(slice(-MOST_ROWS - 1, None)))

    def plus(self, data: Domains) -> Self:
        prints, times = (
            np.append(self.prints, self._prints(data)),
            np.append(self.times, data.period.astype(np.int16)),
        )
        order = np.argsort(times, kind="stable")
        forgotten, kept = order[:-MOST_ROWS], order[-MOST_ROWS:]
        before = (
            max(self.before, float(times[forgotten[-1]])) if len(forgotten) and self.timed else self.before
        )
        return type(self)(prints[kept], times[kept], before, self.timed)

    def has(self, data: Domains) -> np.ndarray:
        """Rows can be alike by chance, so a third copy of one that was seen twice is new."""
        prints, known = self._prints(data), np.sort(self.prints)
        order, copy = np.argsort(prints, kind="stable"), np.empty(len(prints), np.int64)
        copy[order] = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
        n_known = np.searchsorted(known, prints, "right") - np.searchsorted(known, prints)
        return (copy < n_known) | (data.period <= self.before)

    def _prints(self, data: Domains) -> np.ndarray:
        """Of the time, the label, and what a row has of its own: its entities' histories change."""
        parts = [data.y, *([data.time] if self.timed else [])]
        parts += [data.x[:, at] for at, column in enumerate(data.columns) if column.role != "history"]
        parts += [] if data.images is None else list(data.images.thumbnails(_THUMBNAIL_SIDE).round(2).T)
        mixed = np.zeros(len(data), np.uint64) if data.entities is None else data.entities.copy()
        for part in parts:
            mixed ^= (np.nan_to_num(part.astype(np.float64), nan=np.pi) + 0.0).view(np.uint64)
            mixed ^= mixed >> np.uint64(32)
            mixed *= _MIXER
        return (mixed >> np.uint64(32)).astype(np.uint32)
