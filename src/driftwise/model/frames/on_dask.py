"""`score_frame` on Dask. The result has the partitions, the order and the index of the rows."""

from dataclasses import replace
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.table import Table
from driftwise.model.frames import check_columns, extended, outputs_of
from driftwise.model.frames.shuffle import PART, Join, unpacked
from driftwise.model.scoring import Scorer
from driftwise.parallel.worker import pack

_PLACE, _ROWS_A_PARTITION = "__driftwise_place", 1 << 40
_EVENTS_A_PARTITION = 1_000_000


def scored_on_dask(scorer: Scorer, frame: Any, events: Any) -> Any:
    check_columns(scorer, empty := frame._meta, events)
    fields, rows = scorer.fields(list(empty.columns)), frame
    if joins := Join.all_of(scorer, events, "dask", frame.npartitions):
        rows = _mapped(_numbered, frame)
        for join, log in joins:
            rows = _with_features(join, rows, log)
        rows = rows.set_index(
            _PLACE, divisions=[at * _ROWS_A_PARTITION for at in range(frame.npartitions + 1)]
        )
    meta = extended(empty, fields, outputs_of(scorer, Table.of(empty), None))
    packed, layout = (
        dask.delayed(pack(scorer), traverse=False),
        dask.delayed((empty, fields, bool(joins)), traverse=False),
    )
    return rows.map_partitions(
        _scored, packed, layout, meta=meta, enforce_metadata=False, clear_divisions=bool(joins)
    )


def _mapped(function: Any, *frames: Any, **options: Any) -> Any:
    """With the layout that the function gives to no rows."""
    meta = function(*(frame._meta for frame in frames), **options)
    return dd.map_partitions(
        function,
        *frames,
        **options,
        meta=meta,
        align_dataframes=False,
        clear_divisions=True,
        enforce_metadata=False,
    )


def _numbered(part: pd.DataFrame, partition_info: dict[str, Any] | None = None) -> pd.DataFrame:
    first = _ROWS_A_PARTITION * (partition_info["number"] if partition_info else 0)
    return part.reset_index(names=_index_names(part)).assign(**{_PLACE: first + np.arange(len(part))})


def _index_names(frame: pd.DataFrame) -> list[Any]:
    """A level keeps its name, since it may be the time."""
    names = enumerate(frame.index.names)
    return [f"{_PLACE}{at}" if name is None or name in frame.columns else name for at, name in names]


def _with_features(join: Join, rows: Any, log: Any) -> Any:
    if isinstance(log, pa.Table):
        log = dd.from_pandas(log.to_pandas(types_mapper=pd.ArrowDtype), chunksize=_EVENTS_A_PARTITION)
    join = replace(join, n_parts=max(join.n_parts, log.npartitions))

    def addressed_rows(part: pd.DataFrame) -> pd.DataFrame:
        return part.assign(**{PART: join.parts_of_rows(part)})

    def addressed_events(part: pd.DataFrame) -> pd.DataFrame:
        places, parts = join.parts_of_events(part)
        return part.iloc[places].reset_index(drop=True).assign(**{PART: parts})

    def joined(part: pd.DataFrame, events: pd.DataFrame, counts: pd.Series) -> pd.DataFrame:
        if len(part):
            join.refuse_other_keys(*counts[["row", "event", "either"]])
        return extended(part.drop(columns=PART), join.fields, join.features(part, events))

    log = log[join.log_columns]
    both = _mapped(addressed_rows, rows), _mapped(addressed_events, log)
    keys = dd.concat([_mapped(join.keys_of, rows, of_rows=True), _mapped(join.keys_of, log, of_rows=False)])
    counts = keys.groupby("key").max(split_out=join.n_parts).assign(either=1).sum()
    parts = (one.shuffle(PART, npartitions=join.n_parts, ignore_index=True) for one in both)
    return _mapped(joined, *parts, counts)


def _scored(
    part: pd.DataFrame, packed: bytes, layout: tuple[pd.DataFrame, list[pa.Field], bool]
) -> pd.DataFrame:
    empty, fields, shuffled = layout
    if shuffled:
        part = part.set_index(_index_names(empty)).rename_axis(empty.index.names)
    return extended(
        part[list(empty.columns)], fields, outputs_of(unpacked(packed), Table.of(part), None, True)
    )
