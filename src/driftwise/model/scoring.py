"""A table with its predictions beside it, a batch at a time, so that memory does not grow with it."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table, distinct_names
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.schema import Schema
from driftwise.io import folders
from driftwise.io.databases import Location
from driftwise.io.readers import Reading, read_batches, split_weights
from driftwise.model import Model
from driftwise.model.events import read_logs, with_events
from driftwise.model.monitor.unusual import warn_of_unusual_cells
from driftwise.model.outputs import Outputs
from driftwise.plan.placement import warn_about
from driftwise.progress import track

_SLOW_ROWS_IN_A_BATCH, _ROWS_WITH_EVENTS = 1024, 200_000


def scored_batches(
    model: Model,
    data: Location,
    reading: Reading,
    spellings: Spellings,
    asked: Outputs,
    events: Any = None,
) -> Iterator[pa.Table]:
    """The rows of `data`, each followed by the outputs that are `asked` for."""
    schema, added = model.schema, None
    # Typed by all the classes, so that every batch has one type, even an empty one.
    types = {"prediction": pa.array(schema.plan.target.classes.tolist() or [0.0]).type}
    rows_before, newest = 0, 0
    of_images = folders.holds_images(data)
    logs = read_logs(events, schema.plan.missing, reading.encoding)
    for batch in track(_batches(schema, data, reading, asked.n_reasons), "Scoring batches"):
        table = replace(_as_input(schema, batch, data, of_images), rows_before=rows_before)
        timed = schema.plan.timed(table := schema.plan.aligned(with_events(schema, table, logs, spellings)))
        if not timed.all() and (timed.any() or rows_before):
            warn_about(~timed, table, "Left {rows} with no time without a prediction")
            table = table.take(np.flatnonzero(timed))
        rows, places = schema.rows(table, spellings), pa.array(timed.cumsum() - 1, mask=~timed)
        model.refuse_out_of_reach(rows.period, table.row_number)
        warn_of_unusual_cells(model, table, rows)
        outputs = asked.columns(model, rows, table)
        added = added or _added_names(batch.column_names, list(outputs))
        columns = [
            pa.array(values, types.get(name, pa.string() if values.dtype == object else None)).take(places)
            for name, values in outputs.items()
        ]
        yield _extended(batch, dict(zip(added, columns, strict=True)))
        rows_before, newest = rows_before + batch.num_rows, rows.period.max(initial=newest)
    model.warn_beyond_horizon(np.array([newest]))


def _extended(batch: pa.Table, added: dict[str, pa.Array]) -> pa.Table:
    """The input's fields are kept, since they tell the writer what was text and what was not."""
    schema = pa.schema([*batch.schema, *pa.table(added).schema], batch.schema.metadata)
    return pa.Table.from_arrays([*batch.columns, *added.values()], schema=schema)


def _batches(schema: Schema, data: Location, reading: Reading, n_reasons: int) -> Iterator[pa.Table]:
    batches = read_batches(data, reading)
    for batch, _ in map(split_weights, _gathered(batches) if schema.events.names else batches):
        size = (
            _SLOW_ROWS_IN_A_BATCH
            if schema.image or (n_reasons and not schema.events.names)
            else max(1, 4_000_000 // max(1, len(schema.plan.target.classes)))
        )
        for start in range(0, max(1, batch.num_rows), size):
            yield batch.slice(start, size)


def _gathered(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Large ones, since the logs are gone through for each."""
    waiting = [next(batches)]
    for batch in batches:
        if sum(map(len, waiting)) >= _ROWS_WITH_EVENTS:
            yield pa.concat_tables(waiting)
            waiting = []
        waiting.append(batch)
    yield pa.concat_tables(waiting)


def _as_input(schema: Schema, batch: pa.Table, data: Location, of_images: bool) -> Table:
    """A batch as the model reads it: a folder's columns under the model's names, and whole image paths."""
    if of_images:
        if schema.image is None or len(schema.plan.time) > 1:
            raise DriftwiseError("This is a folder, but the model reads a table. Name the table's file.")
        columns = dict.fromkeys(schema.plan.time, batch[folders.TIME]) | {
            schema.image.name: batch[folders.IMAGE]
        }
        batch = pa.table(columns)
    table = Table.of(batch)
    if schema.image is None or (at := table.position(schema.image.name)) is None:
        return table
    paths = folders.located(table.column(at), data)
    return replace(table, sources=(*table.sources[:at], paths, *table.sources[at + 1 :]))


def _added_names(inputs: list[str], wanted: list[str]) -> list[str]:
    names = list(distinct_names([*inputs, *wanted])[len(inputs) :])
    if renamed := [name for name, usual in zip(names, wanted, strict=True) if name != usual]:
        message = (
            f"The input has columns named like the new ones, which are therefore {', '.join(renamed[:5])}."
        )
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return names
