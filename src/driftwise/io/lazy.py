"""Frames whose rows are not at hand, as Arrow batches: those of Polars, Dask, Spark and DuckDB."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import narwhals as nw
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.table import Table

_ROWS_IN_A_BATCH = 131_072
Engine = Literal["polars", "dask", "spark", "duckdb"]


def engine_of(frame: Any) -> Engine | None:
    """None for anything that is not a lazy frame."""
    if nw.dependencies.is_polars_lazyframe(frame):
        return "polars"
    if nw.dependencies.is_dask_dataframe(frame):
        return "dask"
    if nw.dependencies.is_duckdb_relation(frame):
        return "duckdb"
    return (
        "spark" if type(frame).__module__.startswith("pyspark.sql") and hasattr(frame, "mapInArrow") else None
    )


def lazy_batches(frame: Any) -> Iterator[pa.Table]:
    """At least one. Each call computes the frame again."""
    engine, batches = engine_of(frame), iter(())
    if engine == "polars":
        batches = map(as_batch, frame.collect_batches(chunk_size=_ROWS_IN_A_BATCH))
    elif engine == "dask":
        batches = (as_batch(part.compute()) for part in frame.to_delayed())
    elif engine == "duckdb":
        batches = map(pa.table, pa.RecordBatchReader.from_stream(frame))
    else:
        zone, packed = spark_zone(frame), mapped_on_spark(frame, _packed, "batch binary")
        batches = (
            on_wall_clock(pa.ipc.open_stream(row.batch).read_all(), zone) for row in packed.toLocalIterator()
        )
    yield next(batches, pa.table({name: pa.nulls(0) for name in nw.from_native(frame).collect_schema()}))
    yield from batches


def as_batch(frame: Any) -> pa.Table:
    """Any frame that is at hand, with the named levels of its index."""
    table = Table.of(frame)
    table = table.with_index() if table.index is not None and any(table.index.names) else table
    return pa.table([table.column(at) for at in range(len(table.names))], list(table.names))


def spark_zone(frame: Any) -> str:
    return str(frame.sparkSession.conf.get("spark.sql.session.timeZone"))


def on_wall_clock(batch: pa.Table, zone: str) -> pa.Table:
    """Spark's times as its own `toPandas` gives them: in the session's zone, and without it."""
    for at, field in enumerate(batch.schema):
        if getattr(field.type, "tz", None):
            local = pc.local_timestamp(batch.column(at).cast(pa.timestamp(field.type.unit, zone)))
            batch = batch.set_column(at, field.name, local)
    return batch


def mapped_on_spark(frame: Any, function: Callable[[pa.Table], pa.Table], schema: Any) -> Any:
    names = frame.columns

    def each(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield from function(pa.table(batch).rename_columns(names)).to_batches()

    return numbered_on_spark(frame).mapInArrow(each, schema)


def numbered_on_spark(frame: Any) -> Any:
    """With numbers for names, since Spark's functions of Arrow take a dot for a path."""
    return frame.toDF(*map(str, range(len(frame.columns))))


def _packed(batch: pa.Table) -> pa.Table:
    """As one cell, since Spark hands its driver a partition at a time only as rows."""
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
        writer.write_table(batch)
    return pa.table({"batch": [sink.getvalue().to_pybytes()]})
