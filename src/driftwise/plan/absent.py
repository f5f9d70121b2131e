"""Adds the rows that a series leaves out because its target was 0."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.plan.keys import places_among
from driftwise.plan.series import SeriesIndex, series_of
from driftwise.plan.table_plan import TablePlan

_MOST_ADDED = 50_000_000
_UNUSUAL, _LASTING = 0.6, 0.85


class Filled(NamedTuple):
    """The given rows, and then the added ones. `source` is the given row that each is like."""

    table: Table
    y: Any
    weight: np.ndarray | None
    source: np.ndarray


def with_zeros(
    plan: TablePlan, table: Table, y: Any, weight: np.ndarray | None, places: Places, since: int | None = None
) -> Filled:
    """Each series runs from its first row, or from the step `since` if it is known, to the newest step.

    `places` are those of all the rows. An added row has its series' cells from the row before it. But
    those that go with the time alone are from any row of its time, and passing values give way to the usual.
    """
    index, timed = plan.series, np.flatnonzero(plan.timed(table))
    assert index is not None
    index = index.with_series_of(table.take(timed), places.take(timed)) if since is not None else index
    given = pd.DataFrame(
        {
            "series": places_among(index.keys, series_of(index.key, table)),
            "step": index.grid.steps(places),
            "row": np.arange(len(table)),
        }
    ).iloc[timed]
    given = given[given["series"] >= 0]
    first = given.groupby("series")["step"].min().reindex(range(len(index.keys))).to_numpy(np.float64)
    if since is not None and plan.series:
        first = np.where(np.isin(index.keys, plan.series.keys), since, first)
    lengths = np.nan_to_num(given["step"].max() + 1 - first).clip(0).astype(np.int64)
    if lengths.sum() > _MOST_ADDED + len(table):
        raise DriftwiseError(
            f"--absent zero would make {lengths.sum():,} rows, and the limit is {_MOST_ADDED:,}. "
            "Add the rows up over longer steps."
        )
    series = np.repeat(np.arange(len(first)), lengths)
    step = (np.nan_to_num(first) - lengths.cumsum() + lengths).astype(np.int64)[series] + np.arange(
        len(series)
    )
    cells = pd.DataFrame({"series": series, "step": step}).merge(
        given.drop_duplicates(["series", "step"]), "left"
    )
    like = cells.groupby("series")["row"].ffill().fillna(cells.groupby("series")["row"].bfill())
    added = cells.assign(like=like)[cells["row"].isna() & index.grid.is_active(step)]
    at_that_time = added["step"].map(given.groupby("step")["row"].first())
    source = np.append(np.arange(len(table)), added["like"].fillna(at_that_time).fillna(0)).astype(np.int64)
    columns = {
        name: _column(plan, index, table, at, given, added, at_that_time)
        for at, name in enumerate(table.names)
    }
    if plan.time and (at_that_time.isna().any() or len(index.offsets)):
        moments = index.moments(added["series"].to_numpy(), added["step"].to_numpy())
        columns |= _times(plan, table, places, moments)
    whole = replace(table, sources=tuple(columns.values()), length=len(source), rows=None, index=None)
    return Filled(
        whole,
        _with_zeros(y, len(added)),
        None if weight is None else np.append(weight, np.where(weight > 0, weight, 1)[source[len(table) :]]),
        source,
    )


def _column(
    plan: TablePlan,
    index: SeriesIndex,
    table: Table,
    at: int,
    given: pd.DataFrame,
    added: pd.DataFrame,
    at_that_time: pd.Series,
) -> pa.Array:
    def taken(rows: pd.Series) -> pa.Array:
        return cells.take(pa.array(rows, pa.int64(), from_pandas=True))

    name = next((one for one in (*plan.inputs, *plan.time) if table.position(one) == at), None)
    cells = table.column(at, as_time=name in plan.time)
    new = taken(added["like"])
    if name in index.cells:
        kept = pa.array([None if one is None else str(one) for one in index.cells[name]], pa.string())
        if added["like"].isna().any():
            cells = cells.cast(pa.string())
            new = pc.coalesce(new.cast(pa.string()), kept.take(added["series"].to_numpy()))
    elif name == plan.id_name:
        names = (
            "absent "
            + added["series"].map(pd.Series(index.keys)).astype(str)
            + " "
            + added["step"].astype(str)
        )
        cells, new = cells.cast(pa.string()), pa.array(names.to_numpy(object), pa.string())
    else:
        codes = pd.Series(table.raw(at).distinct[1][given["row"]]).groupby(given["step"].to_numpy())
        if name in plan.time or (codes.size().max() > 1 and codes.nunique().max() == 1):
            new = pc.coalesce(taken(at_that_time), new)
        elif (usual := _usual_rows(given.assign(code=table.raw(at).distinct[1][given["row"]]))) is not None:
            new = taken(added["series"].map(usual))
    return pa.concat_arrays([cells, new])


def _usual_rows(given: pd.DataFrame) -> pd.Series | None:
    """A row of each series with its commonest `code`, if other codes soon pass, as a promotion does."""
    given = given.sort_values(["series", "step"])
    given = given.assign(count=given.groupby(["series", "code"])["row"].transform("size"))
    usual = given.loc[given.groupby("series")["count"].idxmax()].set_index("series")
    unusual = given["code"] != given["series"].map(usual["code"])
    lasts = (given["code"] == given.groupby("series")["code"].shift(-1))[unusual]
    return usual["row"] if unusual.mean() < _UNUSUAL and lasts.mean() < _LASTING else None


def _times(plan: TablePlan, table: Table, places: Places, moments: np.ndarray) -> dict[str, pa.Array]:
    """Where no row has a step's time to copy, the whole column is written anew."""
    if len(plan.time) > 1:
        raise DriftwiseError(
            "--absent zero must add times that no row has, which needs the time in one column. "
            "Join its parts."
        )
    clock, missing = plan.clock, np.append(~plan.timed(table), np.zeros(len(moments), bool))
    if places.days is None:
        cells = pa.array(
            (clock.origin + np.append(places.time, moments) * clock.width).round(9), mask=missing
        )
    else:
        cells = pa.array(
            (np.append(places.days, moments) * 86_400).round().astype("datetime64[s]"), mask=missing
        )
    return {table.names[plan.find(table, plan.time[0])]: cells}


def _with_zeros(y: Any, count: int) -> pd.Series:
    given = pd.Series(y).reset_index(drop=True)
    numeric = pd.api.types.is_numeric_dtype(given)
    return pd.concat(
        [
            given if numeric else given.astype(object),
            pd.Series([0 if numeric else "0"] * count, dtype=None if numeric else object),
        ],
        ignore_index=True,
    ).rename(given.name)
