"""The rows of `forecast`: those that would come, for every series, within the horizon."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.past.panel import Panel
from driftwise.features.schema import Schema
from driftwise.plan.series import series_of
from driftwise.wording import counted, listed, shown

_MOST_STEPS = 100_000
# A series is shut at a place in its week if chance would have left that empty less than once in 500 times.
_BEYOND_CHANCE, _MOST_FILLED = 0.002, 0.9
_SHUT_ON_HOLIDAYS, _FEWEST_HOLIDAYS = 0.25, 3


def steps_ahead(schema: Schema, origin: int, last_period: int) -> np.ndarray:
    """From after `origin` to the end of a period, for whichever series has the most."""
    assert schema.plan.series is not None
    grid, end = schema.plan.series.grid, _end_of(schema, last_period)
    places = Places.at(np.array([last_period + 1.0]), np.array([end]) if schema.plan.clock.dated else None)
    steps = np.arange(origin + 1, min(int(grid.steps(places)[0]) + 1, origin + _MOST_STEPS) + 1)
    return steps[grid.moments(steps) + schema.plan.series.offsets.min(initial=0) < end]


def _end_of(schema: Schema, period: int) -> float:
    """Just before it ends, in the grid's units."""
    clock = schema.plan.clock
    return (clock.start(period + 1) / DAY if clock.dated else period + 1.0) - 1e-7


def times_of(schema: Schema, moments: np.ndarray) -> tuple[Any, Places]:
    """As the user would write them, and on the model's clock."""
    clock = schema.plan.clock
    if clock.dated:
        seconds = (moments * DAY).round()
        return pd.to_datetime(seconds, unit="s"), Places.at(clock.position(seconds), seconds / DAY)
    values = (clock.origin + moments * clock.width).round(9)
    moments = np.where(abs(moments - moments.round()) < 1e-6, moments.round(), moments)
    return values.astype(np.int64) if not (values % 1).any() else values, Places.at(moments)


def future_rows(schema: Schema, observed: Panel, last_period: int) -> tuple[pd.DataFrame, Places]:
    """With the time, and the columns that never change within a series."""
    index, clock = schema.plan.series, schema.plan.clock
    assert index is not None and clock.spelling is not None
    if needed := [shown(name) for name in schema.needed if name not in index.cells]:
        raise DriftwiseError(
            f"This model needs {listed(needed, 8)} for the times to come. Give the rows to forecast, with "
            "those columns, or fit again: with --series if one names the series, and with --past-only "
            "or --drop if it is not known ahead."
        )
    cells = pd.DataFrame(index.cells, index=range(len(index.keys)))
    cells = (
        cells.sort_values(list(index.key.names), key=_sortable, kind="stable") if index.key.names else cells
    )
    zoned = bool(clock.spelling.zone) and index.grid.unit == "day" and index.grid.width < 1
    # Periods of hours pass steadily, while the clock may skip one.
    steady = zoned and clock.utc_offset is not None
    steps = steps_ahead(
        schema, observed.origin, last_period + steady * int(DAY / 12 / (clock.start(1) - clock.start(0)) + 1)
    )
    own = pd.Index(observed.keys).get_indexer(pd.Index(index.keys[cells.index]))
    coming = (_coming(schema, observed, steps) & ~_ended(observed)[:, None])[own]
    series, place = np.nonzero(coming)
    series = cells.index.to_numpy()[series]
    times, places = times_of(schema, index.moments(series, steps[place]))
    frame = cells.loc[series].reset_index(drop=True)
    frame.insert(0, name := schema.plan.time[0] if len(schema.plan.time) == 1 else "time", times)
    if zoned:
        frame = _in_zone(frame, name, str(clock.spelling.zone), series)
    places = clock.place(frame[name]) if zoned or clock.anchor else places
    kept = np.flatnonzero(places.period <= last_period)
    return frame.iloc[kept].reset_index(drop=True), places.take(kept)


def warn_of_gaps(schema: Schema, observed: Panel, rows: Rows) -> None:
    """A sum is too low if one of its series lacks a step that others have, and at which it is open."""
    assert rows.series is not None and rows.step is not None
    (keys, series), (steps, step) = (np.unique(one, return_inverse=True) for one in (rows.series, rows.step))
    own = pd.Index(observed.keys).get_indexer(pd.Index(keys))
    lacking = _coming(schema, observed, steps)[own] & (own >= 0)[:, None]
    lacking[series, step] = False
    if lacking.any():
        message = (
            f"The sums lack {counted(int(lacking.sum()), 'row')}, since {lacking.any(axis=1).sum():,} of the "
            "series are not given at every step. Add those rows, unless the series are closed then."
        )
        warnings.warn(message, DriftwiseWarning, stacklevel=6)


def _in_zone(frame: pd.DataFrame, time: str, zone: str, series: np.ndarray) -> pd.DataFrame:
    """Without the times that the clocks skip, and with those that they repeat twice."""
    readings = [
        frame.assign(**{time: frame[time].dt.tz_localize(zone, np.full(len(frame), summer), "NaT")})
        for summer in (True, False)
    ]
    both = pd.concat([readings[0], readings[1][readings[1][time] != readings[0][time]]]).dropna(subset=time)
    return both.iloc[np.lexsort((both[time].to_numpy("datetime64[s]"), pd.factorize(series)[0][both.index]))]


def _ended(observed: Panel) -> np.ndarray:
    if observed.ended.any():
        message = (
            f"Left out {observed.ended.sum():,} of the {len(observed.keys):,} series, which have "
            "had no row for far longer "
            "than ever before. To forecast them, give their rows."
        )
        warnings.warn(message, DriftwiseWarning, stacklevel=5)
    return observed.ended


def _coming(schema: Schema, observed: Panel, steps: np.ndarray) -> np.ndarray:
    """(series, step): whether it is open then, by the hours, weekdays and holidays on which it had rows."""
    assert schema.plan.series is not None
    grid, past = schema.plan.series.grid, np.arange(observed.first, observed.origin + 1)
    seen = ~np.isnan(observed.values)
    could = (
        (observed.last_seen >= 0)
        & (past - observed.first <= observed.last_seen[:, -1:])
        & grid.is_active(past)
    )
    coming = np.tile(grid.is_active(steps), (len(seen), 1))
    for cycle in filter(None, map(grid.steps_in, (1, 7))):
        chances, rows = (
            pd.DataFrame(one.T).groupby(past % cycle).sum().reindex(range(cycle), fill_value=0).to_numpy().T
            for one in (could, seen)
        )
        filled = rows.sum(axis=1) / (chances * (rows > 0)).sum(axis=1).clip(1)
        shut = (rows == 0) & ((1 - filled.clip(max=_MOST_FILLED))[:, None] ** chances < _BEYOND_CHANCE)
        coming, could = coming & ~shut[:, steps % cycle], could & ~shut[:, past % cycle]
    if schema.holidays and grid.days_a_step <= 1:
        then, ahead = (schema.holidays.encode(grid.moments(one))[0] > 0 for one in (past, steps))
        on_holidays, usually = (
            (seen & own).sum(axis=1) / (could & own).sum(axis=1).clip(1) for own in (then, ~then)
        )
        enough = (could & then).sum(axis=1) >= _FEWEST_HOLIDAYS * max(1, grid.steps_in(1) / 3)
        coming &= ~((enough & (on_holidays < _SHUT_ON_HOLIDAYS * usually))[:, None] & ahead)
    return coming


def _sortable(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce")
    return numbers if numbers.notna().all() else cells.astype(str)


def with_steady_columns(schema: Schema, X: Any) -> Table:
    """The user's rows, with any column that they lack and that each series keeps for good."""
    index, table = schema.plan.series, schema.plan.aligned(X)
    assert index is not None
    lacking = [name for name in index.cells if name not in index.key.names and table.position(name) is None]
    at = pd.Index(index.keys).get_indexer(pd.Index(series_of(index.key, table)))
    added = [pd.Series([*index.cells[name], None]).take(at).reset_index(drop=True) for name in lacking]
    return replace(table, names=(*table.names, *lacking), sources=(*table.sources, *added))
