"""`score_frame` on Spark."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pyspark.sql.functions import broadcast
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from driftwise.data.table import Table
from driftwise.io.lazy import mapped_on_spark, numbered_on_spark, on_wall_clock, spark_zone
from driftwise.model.frames import check_columns, outputs_of
from driftwise.model.frames.shuffle import PART, Join, unpacked
from driftwise.model.scoring import Scorer
from driftwise.parallel.worker import pack

Reader = Callable[[pa.Table], pa.Table]


def scored_on_spark(scorer: Scorer, frame: Any, events: Any) -> Any:
    check_columns(scorer, dict.fromkeys(frame.columns, ()), events)
    session, zone, spelling = frame.sparkSession, spark_zone(frame), scorer.model.schema.plan.clock.spelling
    names, packed, rows = frame.columns, pack(scorer), frame
    clashing = [name for name in scorer.types if name.lower() in map(str.lower, names)]  # Spark ignores case
    fields = scorer.fields([*dict.fromkeys([*names, *clashing])])
    zoned = bool(spelling and (spelling.zone or spelling.offsets))
    read = _reader(zone, zoned)
    for join, log in Join.all_of(
        scorer, events, "spark", int(session.conf.get("spark.sql.shuffle.partitions"))
    ):
        read_log = _reader(zone, zoned or getattr(join.encoder.rule, "events_zone", "none") != "none")
        if isinstance(log, pa.Table):  # it keeps its own types, and needs no reading
            log, read_log = _as_spark(session, log.select(join.log_columns)), _reader(zone, True)
        log = log.select(*map(_quoted, join.log_columns))
        # The join with one row of no columns makes Spark run the check first.
        rows = _with_features(join, rows, log, read, read_log).crossJoin(
            broadcast(_checked(join, frame, log))
        )

    def scored(batch: pa.Table) -> pa.Table:
        return _extended(
            batch.select(names), fields, outputs_of(unpacked(packed), Table.of(read(batch)), None, True)
        )

    return mapped_on_spark(rows, scored, _schema(frame, fields))


def _reader(zone: str, zoned: bool) -> Reader:
    """Spark gives every time a zone. A model that was fitted without one gets the wall clock."""
    return (lambda batch: batch) if zoned else (lambda batch: on_wall_clock(batch, zone))


def _as_spark(session: Any, log: pa.Table) -> Any:
    return session.createDataFrame(log, from_arrow_schema(log.schema, prefer_timestamp_ntz=True))


def _with_features(join: Join, rows: Any, log: Any, read: Reader, read_log: Reader) -> Any:
    part, fields = [pa.field(PART, pa.int64())], join.fields
    types = to_arrow_schema(
        _schema(rows, fields), timezone="UTC"
    )  # Spark gives times in its zone, and takes them in UTC
    row_names, log_names = ([*frame.columns, PART] for frame in (rows, log))

    def addressed_rows(batch: pa.Table) -> pa.Table:
        return _extended(batch, part, [pa.array(join.parts_of_rows(batch))])

    def addressed_events(batch: pa.Table) -> pa.Table:
        places, parts = join.parts_of_events(batch)
        return _extended(batch.take(places), part, [pa.array(parts)])

    def joined(own: pa.Table, events: pa.Table) -> pa.Table:
        own, events = own.rename_columns(row_names), events.rename_columns(log_names)
        return _extended(own.drop_columns(PART), fields, join.features(read(own), read_log(events))).cast(
            types
        )

    groups = [
        numbered_on_spark(mapped_on_spark(frame, addressed, _schema(frame, part))).groupby(
            str(len(frame.columns))
        )
        for frame, addressed in ((rows, addressed_rows), (log, addressed_events))
    ]
    return groups[0].cogroup(groups[1]).applyInArrow(joined, _schema(rows, fields))


def _checked(join: Join, rows: Any, log: Any) -> Any:
    def keys_of(frame: Any, of_rows: bool) -> Any:
        found = "key double, row long, event long"
        return mapped_on_spark(frame, lambda batch: pa.table(join.keys_of(batch, of_rows)), found)

    def check(counts: pa.Table) -> pa.Table:
        join.refuse_other_keys(*(count[0].as_py() or 0 for count in counts.columns))
        return pa.table({"checked": [True]})

    keys = keys_of(rows, True).union(keys_of(log, False)).groupby("key").max("row", "event")
    counts = keys.toDF("key", "row", "event").selectExpr("sum(row)", "sum(event)", "count(*)")
    return mapped_on_spark(counts, check, "checked boolean").drop("checked")


def _extended(batch: pa.Table, fields: list[pa.Field], columns: list[pa.Array]) -> pa.Table:
    return pa.table([*batch.columns, *columns], schema=pa.schema([*batch.schema, *fields]))


def _schema(frame: Any, added: list[pa.Field]) -> StructType:
    return StructType([*frame.schema, *(StructField(one.name, from_arrow_type(one.type)) for one in added)])


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
