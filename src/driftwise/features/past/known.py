"""Labelled rows, whose labels are handed out only once they are due."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from driftwise.data.as_of import as_of, end_of
from driftwise.data.periods import Places
from driftwise.data.table import Table


class Labels(NamedTuple):
    """Those of some `rows` of one period."""

    period: int
    rows: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Known:
    """`delay` is as in `Domains`. A row will be predicted up to `horizon` periods after the newest label."""

    table: Table
    places: Places
    _y: np.ndarray
    n_classes: int = 0
    delay: np.ndarray | None = None
    horizon: int = 1

    def replay(self, in_blocks: bool = False) -> Iterator[tuple[list[Labels], np.ndarray]]:
        """For each period, the labels that have become final by `horizon` periods before it, and its rows.

        `in_blocks`, they are those of a model that was fitted every `horizon` periods, up to the newest.
        Last come all the other labels, with no rows.
        """
        waiting, last = self._by_period(), int(self.places.period.max())
        for now, rows in list(waiting):
            origin, due, late = end_of(now - self.horizon + in_blocks * ((last - now) % self.horizon)), [], []
            while waiting and waiting[0][0] <= origin:
                then, own = waiting.pop(0)
                final = as_of(origin, self.places.time[own], None if self.delay is None else self.delay[own])
                due.append((then, own[final]))
                late += [] if final.all() else [(then, own[~final])]
            waiting[:0] = late
            yield self._labels(due), rows
        yield self._labels(waiting), np.zeros(0, np.int64)

    def at_the_end(self) -> list[Labels]:
        return self._labels(self._by_period())

    def commonest_classes(self) -> np.ndarray:
        return np.argsort(-np.bincount(self._y), kind="stable") if self.n_classes else np.zeros(0, np.int64)

    def over(self, sizes: np.ndarray) -> Self:
        """With each label as a multiple of a size. A row whose size is NaN has none."""
        return replace(self, _y=self._y / sizes)

    def _by_period(self) -> list[tuple[int, np.ndarray]]:
        rows = np.argsort(self.places.period, kind="stable")
        periods, starts = np.unique(self.places.period[rows], return_index=True)
        return list(zip(periods.tolist(), np.split(rows, starts[1:]), strict=False))

    def _labels(self, groups: list[tuple[int, np.ndarray]]) -> list[Labels]:
        labelled = ((period, rows[~np.isnan(self._y[rows])]) for period, rows in groups)
        return [Labels(period, rows, self._y[rows]) for period, rows in labelled if len(rows)]
