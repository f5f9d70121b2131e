"""The rows of `forecast`: every series at every step of the horizon."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.schema import Schema
from driftwise.plan.series import series_of
from driftwise.wording import listed, shown

_MOST_STEPS = 100_000


def steps_ahead(schema: Schema, origin: int, last_period: int, idle: bool = False) -> np.ndarray:
    """From after `origin` to the end of a period. Without `idle`, less those that never had rows."""
    assert schema.plan.series is not None
    clock, grid = schema.plan.clock, schema.plan.series.grid
    end = Places.at(
        np.array([last_period + 1.0]),
        np.array([clock.start(last_period + 1) / 86_400]) if clock.dated else None,
    )
    steps = np.arange(origin + 1, min(int(grid.steps(end)[0]), origin + _MOST_STEPS) + 1)
    moments = grid.moments(steps)
    steps = steps[moments < (end.time if end.days is None else end.days)[0] - 1e-7]
    return steps if idle else grid.active(steps)


def times_of(schema: Schema, steps: np.ndarray) -> tuple[Any, Places]:
    """As the user would write them, and on the model's clock."""
    assert schema.plan.series is not None
    clock, moments = schema.plan.clock, schema.plan.series.grid.moments(steps)
    if clock.dated:
        seconds = (moments * 86_400).round()
        return pd.to_datetime(seconds, unit="s"), Places.at(clock.position(seconds), seconds / 86_400)
    values = (clock.origin + moments * clock.width).round(9)
    moments = np.where(abs(moments - moments.round()) < 1e-6, moments.round(), moments)
    return values.astype(np.int64) if not (values % 1).any() else values, Places.at(moments)


def future_rows(schema: Schema, steps: np.ndarray) -> tuple[pd.DataFrame, Places]:
    """With the time, and the columns that never change within a series."""
    assert schema.plan.series is not None
    if needed := [shown(name) for name in schema.needed if name not in schema.plan.series.cells]:
        raise DriftwiseError(
            f"This model needs {listed(needed, 8)} for the times to come. Give the rows to forecast, with "
            "those columns, or fit again without any that is not known ahead."
        )
    cells = pd.DataFrame(schema.plan.series.cells, index=range(len(schema.plan.series.keys)))
    cells = (
        cells.sort_values(list(schema.plan.series.key.names), key=_sortable, kind="stable")
        if schema.plan.series.key.names
        else cells
    )
    frame = cells.loc[cells.index.repeat(len(steps))].reset_index(drop=True)
    times, places = times_of(schema, np.tile(steps, len(cells)))
    frame.insert(0, schema.plan.time[0] if len(schema.plan.time) == 1 else "time", times)
    return frame, places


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
