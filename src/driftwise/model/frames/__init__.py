"""`score_frame`: a frame of any library, with the columns that `predict` adds."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.io.lazy import engine_of
from driftwise.model import Model
from driftwise.model.events import listed_logs, with_events
from driftwise.model.outputs import Outputs
from driftwise.model.scoring import Scorer


def scored_frame(model: Model, frame: Any, events: Any, asked: Outputs) -> Any:
    scorer, engine = Scorer(model, asked), engine_of(frame)
    if engine == "dask":
        from driftwise.model.frames.on_dask import scored_on_dask

        return scored_on_dask(scorer, frame, events)
    if engine == "spark":
        from driftwise.model.frames.on_spark import scored_on_spark

        return scored_on_spark(scorer, frame, events)
    if engine == "polars":
        check_columns(scorer, empty := frame.clear().collect(), events)
        fields = scorer.fields(empty.columns)
        return frame.map_batches(
            lambda part: extended(part, fields, outputs_of(scorer, Table.of(part), events, True)),
            schema=extended(empty, fields, outputs_of(scorer, Table.of(empty), None)).schema,
            streamable=events is None,  # or the log would be read for each batch
            predicate_pushdown=False,
            projection_pushdown=False,
        )
    if engine or not nw.dependencies.is_into_dataframe(frame):
        raise DriftwiseError(
            "score_frame takes a frame of pandas, Polars, Arrow, Dask or Spark, and not a "
            f"{type(frame).__name__}."
        )
    table = Table.of(frame)
    return extended(frame, scorer.fields(table.names), outputs_of(scorer, table, events))


def check_columns(scorer: Scorer, empty: Any, events: Any) -> None:
    """A lazy frame is refused at once, and not later on a worker."""
    schema, table = scorer.model.schema, scorer.model.schema.plan.aligned(empty)
    for name in (*schema.plan.time, *schema.needed):
        schema.plan.find(table, name)
    if bool(listed_logs(events)) != bool(schema.events.names):
        schema.rows(with_events(schema, table, events))  # which says what is amiss


def outputs_of(scorer: Scorer, table: Table, events: Any, a_part: bool = False) -> list[pa.Array]:
    if not len(table):
        return [pa.array([], kind) for kind in scorer.types.values()]
    columns, newest = scorer.outputs(table, events, a_part)
    scorer.model.warn_beyond_horizon(np.array([newest]))
    return columns


def extended(frame: Any, fields: list[pa.Field], columns: list[pa.Array]) -> Any:
    added = pa.table(columns, schema=pa.schema(fields))
    if isinstance(frame, pd.DataFrame):
        return pd.concat([frame, added.to_pandas().set_axis(frame.index)], axis=1)
    own = nw.from_native(frame, eager_only=True)
    return nw.concat([own, nw.from_arrow(added, backend=own.implementation)], how="horizontal").to_native()
