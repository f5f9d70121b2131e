"""Finds the series in a table: the columns that, with the time, name one row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.grid import Grid
from driftwise.data.parsing.cells import matches
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseError, require
from driftwise.plan.keys import Key, groups_of, longer_keys, may_be_a_key
from driftwise.plan.labelled_table import LabelledTable
from driftwise.wording import counted, listed

_FEWEST_STEPS, _MOST_NAMING_COLUMNS, _MOST_ROWS_SEARCHED = 8, 5, 200_000
_REPEATS = 0.005  # as in the hour that a clock repeats
_LEAST_FILLED = 0.3
_LEAST_LIKENESS = 0.15
_MOST_STEPS_AHEAD = 400
_LONGEST_SEASON_SEARCHED = 400


@dataclass(frozen=True, eq=False)
class SeriesIndex:
    """A `key` of no names means a single series.

    Attributes:
        seasons: their lengths in steps, the shortest first.
        keys: the sorted hashes of the series.
        cells: each one's value in the key's columns, and in any others that never change within a series.
    """

    key: Key
    grid: Grid
    seasons: tuple[int, ...]
    keys: np.ndarray
    cells: dict[str, list[Any]]

    def __post_init__(self) -> None:
        alike = all(len(one) == len(self.keys) for one in self.cells.values())
        require(
            alike and {*self.key.names} <= {*self.cells} and all(1 < one < 5000 for one in self.seasons),
            "the series",
        )

    @classmethod
    def find(cls, past: LabelledTable, columns: Sequence[str], stated: Sequence[str] | None) -> Self | None:
        """None for independent rows, whose own past says nothing of them."""
        grid, y = Grid.of(past.places), past.labels
        if grid is None:
            if stated is None:
                return None
            raise DriftwiseError(
                "--series needs times at even steps, such as days or months. Round the times, or leave it "
                "out."
            )
        step = grid.steps(past.places)
        if (names := _naming_columns(past.table, columns, step) if stated is None else stated) is None:
            return None
        table = replace(past.table, keys=tuple(names))
        key = Key.in_rows(names, table, step)
        if any(
            (one.empty & ~matches(one.distinct[0], "")[one.distinct[1]]).any() for one in key.columns(table)
        ):
            key = replace(key, exact=True)  # a series called NA may be North America
        keys, first, series = np.unique(series_of(key, table), return_index=True, return_inverse=True)
        if stated is not None:
            refuse_repeats(key, grid, series, step)
        elif _repeats(grid, series, step):
            return None
        values = pd.Series(y, pd.Index(series * (4 * np.ptp(step) + 5000) + step))
        values = values[~values.index.duplicated()].rank()
        seasons = tuple(one for one in grid.seasons if one < 0.8 * np.ptp(step))
        seasons = seasons if past.places.days is not None else _season_in(y, series, step)
        if stated is None and len(columns) > len(names):
            ahead = past.options.horizon * np.ptp(step) / np.ptp(past.places.time)
            likeness, least = max(_likeness(values, lag) for lag in (1, *seasons)), 4 / len(step) ** 0.5
            if ahead > min(_MOST_STEPS_AHEAD, np.ptp(step)) or likeness < max(_LEAST_LIKENESS, least):
                return None
        others = (table.raw(table.find(name, "input")) for name in columns if len(keys) > 1)
        steady = [column.name for column in others if _is_steady(column, series, first)]
        return cls(key, grid, seasons, keys, _cells(table.take(first), dict.fromkeys([*names, *steady])))

    def with_series_of(self, table: Table) -> Self:
        """`table` has all the columns of `cells`."""
        keys, first = np.unique(series_of(self.key, table), return_index=True)
        new = ~np.isin(keys, self.keys)
        added, order = _cells(table.take(first[new]), self.cells), np.argsort(np.append(self.keys, keys[new]))
        cells = {
            name: np.array([*old, *added[name]], object)[order].tolist() for name, old in self.cells.items()
        }
        return replace(self, keys=np.append(self.keys, keys[new])[order], cells=cells)

    def describe(self) -> str:
        names = self.key.names
        return (
            f"{listed(names, _MOST_NAMING_COLUMNS)} ({len(self.keys):,} series)" if names else "a single one"
        )


def series_of(key: Key, table: Table) -> np.ndarray:
    """Never 0, which stands for no series."""
    return key.of(table) | np.uint64(1 << 63)


def _repeats(grid: Grid, series: np.ndarray, step: np.ndarray) -> int:
    """How many rows have another's series and step, if they are more than an odd few."""
    again = step[pd.DataFrame({"series": series, "step": step}).duplicated()]
    hours = 24 * grid.width if grid.unit == "day" else np.inf
    if len(again) and len(np.unique(again)) * hours < 1.001 < np.ptp(step) * hours:  # clocks repeat an hour
        return 0
    return len(again) if len(again) > _REPEATS * len(step) + min(1, len(step) / 20) else 0


def refuse_repeats(key: Key, grid: Grid, series: np.ndarray, step: np.ndarray) -> None:
    if count := _repeats(grid, series, step):
        raise DriftwiseError(
            f"With the time, --series {listed(key.names) or 'of no column'} must name one row a step, but "
            f"{counted(count, 'row')} repeat another's. Add the column that tells them apart, or add them up."
        )


def _cells(table: Table, names: Collection[str]) -> dict[str, list[Any]]:
    def plain(cell: Any) -> Any:
        return cell if cell is None or isinstance(cell, str | int | float) else str(cell)

    return {name: [*map(plain, table.raw(table.find(name, "--series")).cells.to_pylist())] for name in names}


def _is_steady(column: RawColumn, series: np.ndarray, first: np.ndarray) -> bool:
    code = column.distinct[1]
    return bool((code == code[first][series]).all())


def _naming_columns(table: Table, columns: Sequence[str], step: np.ndarray) -> list[str] | None:
    """One at a time, each the one that tells the most rows apart and leaves series that run on."""
    moment = np.unique(step, return_inverse=True)[1]
    if moment.max() + 1 < _FEWEST_STEPS:
        return None
    n_newest = max(_FEWEST_STEPS, int(_MOST_ROWS_SEARCHED * (moment.max() + 1) / len(step)))
    rows = np.flatnonzero(moment > moment.max() - n_newest)
    moment, few = moment[rows], table.take(rows)

    def told_apart(series: np.ndarray) -> int:
        n_series = series.max() + 1
        first, last = np.full(n_series, moment.max()), np.full(n_series, moment.min())
        np.minimum.at(first, series, moment)
        np.maximum.at(last, series, moment)
        n_cells, spans = len(pd.unique(moment * n_series + series)), last - first + 1
        runs_on = n_cells >= _LEAST_FILLED * spans.sum() and n_cells >= _FEWEST_STEPS / 2 * len(spans)
        return n_cells if runs_on else 0

    def merit(series: np.ndarray) -> float:
        """Of two that tell as many rows apart, the one that makes fewer series is the steadier."""
        return told_apart(series) ** 2 / (series.max() + 1) ** 0.9

    enough = (1 - _REPEATS) * len(rows) - 1
    if (best := told_apart(groups_of([], len(rows)))) >= enough:
        return []
    found = (few.raw(few.find(name, "input")) for name in columns)
    codes = {one.name: one.distinct[1] for one in found if may_be_a_key(one, _FEWEST_STEPS / 2)}
    for names, series in longer_keys(codes, merit, _MOST_NAMING_COLUMNS):
        before, best = best, told_apart(series)
        if best <= before:
            break
        if best >= enough:
            needed = names
            for name in names:
                rest = [one for one in needed if one != name]
                needed = (
                    rest if told_apart(groups_of([codes[one] for one in rest], len(rows))) >= best else needed
                )
            return [name for name in columns if name in needed]
    return None


def _likeness(ranks: pd.Series, lag: int) -> float:
    before = ranks.reindex(ranks.index - lag).to_numpy()
    both = ~np.isnan(before)
    pair = ranks.to_numpy()[both], before[both]
    return float(np.corrcoef(*pair)[0, 1]) if both.sum() > 2 and np.ptp(pair, axis=1).all() else 0.0


def _season_in(y: np.ndarray, series: np.ndarray, step: np.ndarray) -> tuple[int, ...]:
    """Where time is a plain number: the lag after which the series' changes repeat."""
    kept = (series < 200) & (step > step.max() - 5 * _LONGEST_SEASON_SEARCHED)
    table = pd.Series(y[kept]).groupby([step[kept], series[kept]]).mean().unstack()
    table = table.reindex(range(table.index.min(), table.index.max() + 1))
    lags = np.arange(2, min(_LONGEST_SEASON_SEARCHED, len(table) // 2 - 1) + 1)
    if not len(lags):
        return ()
    misses = np.array([(table.diff(lag).std() / table.std()).median() for lag in (1, *lags, lags[-1] + 1)])
    dips = np.flatnonzero(
        (misses[1:-1] <= np.minimum(misses[:-2], misses[2:]))
        & (misses[1:-1] < 0.75 * np.maximum.accumulate(misses)[1:-1])
    )
    near = dips[misses[1:-1][dips] < 1.2 * misses[1:-1][dips].min(initial=np.inf)]
    return (int(lags[near[0]]),) if len(near) else ()
