"""Finds the series in a table: the columns that, with the time, name one row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.grid import Grid
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseError, require
from driftwise.features.column_encoder import ColumnContext
from driftwise.features.columns import mostly_numbers
from driftwise.features.series_sizes import series_keys
from driftwise.wording import counted, listed

_FEWEST_STEPS, _MOST_NAMING_COLUMNS, _MOST_ROWS_SEARCHED = 8, 5, 200_000
_REPEATS = 0.005  # as in the hour that a clock repeats
_LEAST_FILLED = 0.3
_LEAST_LIKENESS = 0.15
_MOST_STEPS_AHEAD = 400
_LONGEST_SEASON_SEARCHED = 400


@dataclass(frozen=True, eq=False)
class SeriesIndex:
    """No `names` means a single series.

    Attributes:
        seasons: their lengths in steps, the shortest first.
        keys: the sorted hashes of the series.
        cells: each one's value in the naming columns, and in any others that never change within a series.
    """

    names: tuple[str, ...]
    grid: Grid
    seasons: tuple[int, ...]
    keys: np.ndarray
    cells: dict[str, list[Any]]

    def __post_init__(self) -> None:
        alike = all(len(one) == len(self.keys) for one in self.cells.values())
        require(
            alike and set(self.names) <= set(self.cells) and all(1 < one < 5000 for one in self.seasons),
            "the series",
        )

    @classmethod
    def fit(
        cls, table: Table, columns: Sequence[int], context: ColumnContext, stated: Sequence[int] | None
    ) -> Self | None:
        """None for independent rows, whose own past says nothing of them."""
        grid = Grid.of(context.places)
        if grid is None:
            if stated is None:
                return None
            raise DriftwiseError(
                "--series needs times at even steps, such as days or months. Round the times, or leave it "
                "out."
            )
        step = grid.steps(context.places)
        naming = _naming_columns(table, columns, step) if stated is None else stated
        if naming is None:
            return None
        names = tuple(table.names[at] for at in naming)
        keys, first, series = np.unique(keys_of(table, names), return_index=True, return_inverse=True)
        n_repeats = len(step) - len(pd.unique(step * len(keys) + series))
        if n_repeats > _REPEATS * len(step) + 1:
            if stated is None:
                return None
            raise DriftwiseError(
                f"With the time, --series {listed(names) or 'of no column'} must name one row, but "
                f"{counted(n_repeats, 'row')} repeat another's. Add the column that tells them apart, or add "
                "them up."
            )
        values = pd.Series(context.y, pd.Index(series * (4 * np.ptp(step) + 5000) + step))
        values = values[~values.index.duplicated()].rank()
        seasons = tuple(one for one in grid.seasons if one < 0.8 * np.ptp(step))
        seasons = seasons if context.places.days is not None else _season_in(context.y, series, step)
        if stated is None and len(columns) > len(names):
            ahead = context.horizon * np.ptp(step) / np.ptp(context.places.time)
            likeness = max(_likeness(values, lag) for lag in (1, *seasons))
            if ahead > min(_MOST_STEPS_AHEAD, np.ptp(step)) or likeness < max(
                _LEAST_LIKENESS, 4 / len(step) ** 0.5
            ):
                return None
        steady = [
            table.names[at] for at in columns if len(keys) > 1 and _is_steady(table.raw(at), series, first)
        ]
        return cls(names, grid, seasons, keys, _cells(table.take(first), dict.fromkeys([*names, *steady])))

    def with_series_of(self, table: Table) -> Self:
        """`table` has all the columns of `cells`."""
        keys, first = np.unique(keys_of(table, self.names), return_index=True)
        new = ~np.isin(keys, self.keys)
        added, order = _cells(table.take(first[new]), self.cells), np.argsort(np.append(self.keys, keys[new]))
        cells = {
            name: np.array([*old, *added[name]], object)[order].tolist() for name, old in self.cells.items()
        }
        return replace(self, keys=np.append(self.keys, keys[new])[order], cells=cells)

    def describe(self) -> str:
        return (
            f"{listed(self.names, _MOST_NAMING_COLUMNS)} ({len(self.keys):,} series)"
            if self.names
            else "a single one"
        )


def keys_of(table: Table, names: Sequence[str]) -> np.ndarray:
    """Never 0, which stands for no series."""
    columns = [table.raw(table.find(name, "--series")) for name in names]
    return (series_keys(columns) if columns else np.zeros(len(table), np.uint64)) | np.uint64(1 << 63)


def _cells(table: Table, names: Collection[str]) -> dict[str, list[Any]]:
    def plain(cell: Any) -> Any:
        return cell if cell is None or isinstance(cell, str | int | float) else str(cell)

    return {name: [*map(plain, table.raw(table.find(name, "--series")).cells.to_pylist())] for name in names}


def _is_steady(column: RawColumn, series: np.ndarray, first: np.ndarray) -> bool:
    code = column.distinct[1]
    return bool((code == code[first][series]).all())


def _naming_columns(table: Table, columns: Sequence[int], step: np.ndarray) -> list[int] | None:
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

    def joined(chosen: Sequence[int]) -> np.ndarray:
        series = np.zeros(len(rows), np.int64)
        for at in chosen:
            series = pd.factorize(series * (codes[at].max() + 1) + codes[at])[0]
        return series

    enough, chosen = (1 - _REPEATS) * len(rows) - 1, list[int]()
    if (best := told_apart(np.zeros(len(rows), np.int64))) >= enough:
        return chosen
    codes = {at: column.distinct[1].astype(np.int64) for at in columns if _may_name(column := few.raw(at))}
    while best < enough and len(chosen) < _MOST_NAMING_COLUMNS:
        # Of two that tell as many rows apart, the one that makes fewer series is the steadier.
        tried = {at: joined([*chosen, at]) for at in codes if at not in chosen}
        scores = {
            at: (told_apart(series) ** 2 / (series.max() + 1) ** 0.9, at) for at, series in tried.items()
        }
        if not scores or (found := told_apart(tried[at := max(scores.values())[1]])) <= best:
            return None
        best, chosen = found, [*chosen, at]
    for at in list(chosen):
        chosen = rest if told_apart(joined(rest := [one for one in chosen if one != at])) >= best else chosen
    return sorted(chosen) if best >= enough else None


def _may_name(column: RawColumn) -> bool:
    if mostly_numbers(column) and column.numbers.has_fractions():
        return False
    return 1 < len(column.distinct[0]) <= 2 * len(column.cells) / _FEWEST_STEPS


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
