"""The series of a table: what names them, and when they have their values."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.grid import Grid
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, require
from driftwise.plan.keys import Key
from driftwise.wording import counted, listed

REPEATS = 0.005  # as in the hour that a clock repeats


@dataclass(frozen=True, eq=False)
class SeriesIndex:
    """A `key` of no names means a single series.

    Attributes:
        seasons: their lengths in steps, the shortest first.
        keys: the sorted hashes of the series.
        cells: each one's value in the key's columns, and in any others that never change within a series.
        offsets: how far each one's times lie from the grid's; none if all lie on it.
    """

    key: Key
    grid: Grid
    seasons: tuple[int, ...]
    keys: np.ndarray
    cells: dict[str, list[Any]]
    offsets: np.ndarray

    def __post_init__(self) -> None:
        alike = all(len(one) == len(self.keys) for one in self.cells.values()) and len(self.offsets) in (
            0,
            len(self.keys),
        )
        require(
            alike and {*self.key.names} <= {*self.cells} and all(1 < one < 5000 for one in self.seasons),
            "the series",
        )

    def with_series_of(self, table: Table, places: Places) -> Self:
        """`table` has all the columns of `cells`."""
        keys, first = np.unique(series_of(self.key, table), return_index=True)
        new = ~np.isin(keys, self.keys)
        added, order = (
            cells_of(table.take(first[new]), self.cells),
            np.argsort(np.append(self.keys, keys[new])),
        )
        cells = {
            name: np.array([*old, *added[name]], object)[order].tolist() for name, old in self.cells.items()
        }
        own, offsets = places.take(first[new]), self.offsets
        if len(offsets):
            moments = own.time if own.days is None else own.days
            offsets = np.append(offsets, moments - self.grid.moments(self.grid.steps(own)))[order]
        return replace(self, keys=np.append(self.keys, keys[new])[order], cells=cells, offsets=offsets)

    def moments(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Those of the grid, as the series at these places have them."""
        return self.grid.moments(steps) + (self.offsets[series] if len(self.offsets) else 0)

    def describe(self) -> str:
        names = self.key.names
        return f"{listed(names, 5)} ({len(self.keys):,} series)" if names else "a single one"


def series_of(key: Key, table: Table) -> np.ndarray:
    """Never 0, which stands for no series."""
    return key.of(table) | np.uint64(1 << 63)


def repeats(grid: Grid, series: np.ndarray, step: np.ndarray) -> int:
    """How many rows have another's series and step, if they are more than an odd few."""
    again = step[pd.DataFrame({"series": series, "step": step}).duplicated()]
    hours = 24 * grid.width if grid.unit == "day" else np.inf
    if len(again) and len(np.unique(again)) * hours < 1.001 < np.ptp(step) * hours:  # clocks repeat an hour
        return 0
    return len(again) if len(again) > REPEATS * len(step) + min(1, len(step) / 20) else 0


def refuse_repeats(key: Key, grid: Grid, series: np.ndarray, step: np.ndarray) -> None:
    if count := repeats(grid, series, step):
        raise DriftwiseError(
            f"With the time, --series {listed(key.names) or 'of no column'} must name one row a step, but "
            f"{counted(count, 'row')} repeat another's. Add the column that tells them apart, or add them up."
        )


def cells_of(table: Table, names: Collection[str]) -> dict[str, list[Any]]:
    def plain(cell: Any) -> Any:
        return cell if cell is None or isinstance(cell, str | int | float) else str(cell)

    return {name: [*map(plain, table.raw(table.find(name, "--series")).cells.to_pylist())] for name in names}
