"""Finds the series in a table: the columns that, with the time, name one row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from driftwise.data.grid import Grid
from driftwise.data.groups import centred, quantile_groups
from driftwise.data.parsing.cells import matches
from driftwise.data.table import RawColumn, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError
from driftwise.plan.keys import Key, groups_of, longer_keys, may_be_a_key
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.numbers import mostly_numbers
from driftwise.plan.series import REPEATS, SeriesIndex, cells_of, refuse_repeats, repeats, series_of
from driftwise.wording import counted, listed, the_target

_FEWEST_STEPS, _MOST_NAMING_COLUMNS, _MOST_ROWS_SEARCHED = 8, 5, 200_000
# Independent rows that fill so many steps repeat more often than that, so fewer repeats are a fault.
_LEAST_FILLED, _FAULTY_REPEATS = 0.3, 0.1
# With fewer, a key counts only if so many rows would have repeated by chance.
_SPARSE, _REPEATS_BY_CHANCE = 0.03, 10
_LEAST_LIKENESS, _MOST_COLUMNS_TAKEN_OUT = 0.15, 12
_LONGEST_SEASON_SEARCHED = 400
_UNEVEN = (
    "Series need times at even steps, such as days or months. Round the times, or leave out --series, "
    "--absent and --past-only."
)
_NEARLY_ALL, _SPARSE_SERIES = 0.98, 0.92
_NO_SERIES = "Give --series none if the rows are no series."


def find_series(
    past: LabelledTable, columns: Sequence[str], stated: Sequence[str] | None
) -> SeriesIndex | None:
    """None for independent rows, whose own past says nothing of them."""
    places, y, options = past.places, past.labels, past.options
    grid = Grid.of(places)
    if grid and past.clock.anchor:  # the clock has moved all rows to one day of their month
        given = Grid.of(
            replace(past.clock, anchor=None).place(TimeColumn.called(past.table, past.placement.time))
        )
        grid = (
            given
            if given and (given.unit, given.origin, given.width) == (grid.unit, grid.origin, grid.width)
            else grid
        )
    wanted = stated is not None or options.absent is not None or bool(past.named("past_only"))
    if grid is None:
        if not wanted:
            return None
        raise DriftwiseError(_UNEVEN)
    step = grid.steps(past.places)
    copies = _copies(past, columns, step) if stated is None else np.zeros(len(step), bool)
    names = (
        _naming_columns(past.table.take(np.flatnonzero(~copies)), columns, step[~copies])
        if stated is None
        else stated
    )
    if names is None:
        if wanted:
            raise DriftwiseError(
                "--absent and --past-only are for series, and no columns name one row a step. Name "
                "them with --series."
            )
        return None
    table = replace(past.table, keys=tuple(names))
    key = Key.in_rows(names, table, step)
    if any((one.empty & ~matches(one.distinct[0], "")[one.distinct[1]]).any() for one in key.columns(table)):
        key = replace(key, exact=True)  # a series called NA may be North America
    keys, first, series = np.unique(series_of(key, table), return_index=True, return_inverse=True)
    if (phased := _with_phases(grid, series, step)) is None:
        if wanted:
            raise DriftwiseError(_UNEVEN)
        return None
    grid, offsets = phased
    step = grid.steps(past.places)
    seasons = tuple(one for one in grid.seasons if one < 0.8 * np.ptp(step))
    seasons = seasons if past.places.days is not None else _season_in(y, series, step)
    others, n_repeats = (
        [past.column(name) for name in columns if name not in names],
        repeats(grid, series, step),
    )
    presence = _presence(grid, series, step)
    if not wanted:
        zeros_left_out = not n_repeats and _zeros_are_left_out(y, series, presence)
        if _filled(presence) < _LEAST_FILLED and not zeros_left_out:
            return None
        if (others or n_repeats) and not (zeros_left_out or _remembers(y, others, series, step, seasons)):
            return None
    if n_repeats and stated is None and not wanted:
        if past.checked or not (copies.any() or _in_few_places(series, step)):
            return None
        raise DriftwiseError(_about_repeats(past.table, key, series, step, copies))
    refuse_repeats(key, grid, series, step)
    if options.absent is None and not past.checked and _zeros_are_left_out(y, series, presence):
        raise DriftwiseError(
            f"{the_target(past.target_name)} is never 0, and the series have no row at "
            f"{1 - _filled(presence):.0%} of their steps. "
            "If a missing row means 0, give --absent zero. If its value is not known, give --absent unknown."
        )
    steady = [one.name for one in others if len(keys) > 1 and _is_steady(one, series, first)]
    return SeriesIndex(
        key, grid, seasons, keys, cells_of(table.take(first), dict.fromkeys([*names, *steady])), offsets
    )


def _in_few_places(series: np.ndarray, step: np.ndarray) -> bool:
    """A fault repeats some times, or some series. Repeats all over show that the key is none."""
    cells = pd.DataFrame({"series": series, "step": step})
    return bool((cells[cells.duplicated()].nunique() / cells.nunique()).min() <= _FAULTY_REPEATS * 1.5)


def _about_repeats(table: Table, key: Key, series: np.ndarray, step: np.ndarray, copies: np.ndarray) -> str:
    again = copies if copies.any() else pd.DataFrame({"series": series, "step": step}).duplicated().to_numpy()
    what = "one series" if not key.names else f"series by {listed(key.names)}"
    fault = (
        "exact copies of others. Remove them"
        if copies.any()
        else "repeats of another's time. Remove them, add them up, or add a column that tells them apart"
    )
    return (
        f"The table is {what}, but for {counted(int(again.sum()), 'row')}, from row "
        f"{table.row_number(int(again.argmax()))} on: {fault}. {_NO_SERIES}"
    )


def _copies(past: LabelledTable, columns: Sequence[str], step: np.ndarray) -> np.ndarray:
    """A mask of the rows that repeat an earlier one in every cell."""
    rows, group = np.arange(len(step)), groups_of([step - step.min(), past.index], len(step))
    for name in columns:
        alike = pd.Series(group).duplicated(keep=False).to_numpy()
        if not alike.any():
            break
        rows, cells = rows[alike], past.table.take(rows[alike])
        group = groups_of([group[alike], cells.raw(cells.find(name, "input")).distinct[1]], len(rows))
    return np.isin(np.arange(len(step)), rows[pd.Series(group).duplicated()])


def _with_phases(grid: Grid, series: np.ndarray, step: np.ndarray) -> tuple[Grid, np.ndarray] | None:
    """A coarser grid if each series keeps to one, as to its own day of the week; and their offsets.

    None if each keeps a slower beat that is not even.
    """
    order = np.lexsort((step, series))
    gaps = np.diff(step[order])[np.diff(series[order]) == 0]
    gaps = gaps[gaps > 0]
    factor = int(np.quantile(gaps, 0.4, method="lower")) if len(gaps) and grid.unit != "month" else 1
    if factor < 2 or np.mean(gaps > factor / 2) < _NEARLY_ALL:
        return grid, np.zeros(0)
    if (
        np.mean(abs(gaps / factor - np.round(gaps / factor)) < 0.3) < _NEARLY_ALL
        or abs(np.mean(gaps[gaps < 1.5 * factor]) - factor) > 0.2
    ):
        return None if factor > 4 else (grid, np.zeros(0))

    def unevenness(last: int) -> float:
        return float(pd.Series((last - step) % factor).groupby(series).std().sum())

    # Every series should have reached the newest step, unless that would part some from their late rows.
    coarser = grid.coarser(factor, min(range(step.max(), step.max() + factor), key=unevenness))
    moments = grid.moments(step)
    apart = moments - coarser.moments(np.round((moments - coarser.origin) / coarser.width).astype(np.int64))
    return coarser, pd.Series(apart).groupby(series).quantile(0.5, interpolation="lower").to_numpy()


def _presence(grid: Grid, series: np.ndarray, step: np.ndarray) -> pd.DataFrame:
    """For each series, its `rows`, its active `steps` from the first row to the last, and its `gaps`."""
    place = grid.is_active(np.arange(step.min(), step.max() + 1)).cumsum()[step - step.min()]
    order = np.lexsort((place, series))
    apart = pd.Series(place[order]).groupby(series[order]).diff().fillna(1)
    return pd.DataFrame({"rows": apart > 0, "steps": apart, "gaps": apart > 1}).groupby(series[order]).sum()


def _filled(presence: pd.DataFrame) -> float:
    return float(presence["rows"].sum() / max(1, presence["steps"].sum()))


def _zeros_are_left_out(y: np.ndarray, series: np.ndarray, presence: pd.DataFrame) -> bool:
    """Counts that come down to 1, or amounts that vary widely, with single steps missing all through."""
    sparse = presence[presence["rows"] < _SPARSE_SERIES * presence["steps"]]
    absent, own = 1 - _filled(sparse), np.isin(series, sparse.index)
    if y.min() <= 0 or sparse["gaps"].sum() < max(_REPEATS_BY_CHANCE, 0.4 * absent * sparse["rows"].sum()):
        return False
    if not (y % 1).any() and np.mean(y[own] == 1) > 0.05:
        return True
    amounts = pd.Series(y[own]).groupby(series[own])
    spread, of_one_unit = (
        (amounts.std() / amounts.mean()).median(),
        np.mean(y[own] == amounts.transform("min")),
    )
    return bool(_filled(presence) < 0.8 and spread > (0.3 if of_one_unit > 0.15 else 0.7))


def _remembers(
    y: np.ndarray, columns: list[RawColumn], series: np.ndarray, step: np.ndarray, seasons: tuple[int, ...]
) -> bool:
    """Whether a value says something of a later one: as it is, or with what the columns explain taken out."""
    places, least = (
        pd.Index(series * (4 * np.ptp(step) + 5000) + step),
        max(_LEAST_LIKENESS, 4 / len(step) ** 0.5),
    )

    def alike(values: np.ndarray) -> bool:
        ranks = pd.Series(values, places)[~places.duplicated()].rank()
        return max(_likeness(ranks, lag) for lag in (1, *seasons)) >= least

    if alike(y):
        return True
    for column in columns[:_MOST_COLUMNS_TAKEN_OUT] * 2:
        measured = mostly_numbers(column) and len(column.distinct[0]) > 16
        y = centred(y, quantile_groups(column.numbers.read()[0], 16) if measured else column.distinct[1])
    return bool(columns) and alike(y)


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
        filled, whole = n_cells / spans.sum(), n_cells >= enough
        runs_on = filled >= _LEAST_FILLED or (
            whole and filled >= _SPARSE and filled * n_cells / 2 > _REPEATS_BY_CHANCE
        )
        return n_cells if runs_on and n_cells >= _FEWEST_STEPS / 2 * len(spans) else 0

    def merit(series: np.ndarray) -> float:
        """Of two that tell as many rows apart, the one that makes fewer series is the steadier."""
        return told_apart(series) ** 2 / (series.max() + 1) ** 0.9

    enough, names = (1 - REPEATS) * len(rows) - 1, list[str]()
    best = told_apart(groups_of([], len(rows)))
    found = (few.raw(few.find(name, "input")) for name in columns if best < enough)
    codes = {one.name: one.distinct[1] for one in found if may_be_a_key(one, _FEWEST_STEPS / 2)}
    for longer, series in longer_keys(codes, merit, _MOST_NAMING_COLUMNS):
        # One more column tells a few repeats apart by chance, and leaves series full of holes.
        nearly = best >= (1 - _FAULTY_REPEATS) * len(rows) and told_apart(series) < enough
        if told_apart(series) <= best or nearly:
            break
        names, best = longer, told_apart(series)
        if best >= enough:
            break
    if best < (1 - _FAULTY_REPEATS) * len(rows):
        return None
    for name in names:
        rest = [one for one in names if one != name]
        names = rest if told_apart(groups_of([codes[one] for one in rest], len(rows))) >= best else names
    return [name for name in columns if name in names]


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
