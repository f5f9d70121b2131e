"""A table with its predictions beside it, a batch at a time, so that memory does not grow with it."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table, distinct_names
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.past.event_log import EventLog
from driftwise.features.schema import Schema
from driftwise.io import folders
from driftwise.io.databases import Location
from driftwise.io.readers import Reading, can_be_read_again, gathered, read_batches, split_weights
from driftwise.model import Model
from driftwise.model.events import filter_for, read_logs, with_events
from driftwise.model.monitor.unusual import warn_of_unusual_cells
from driftwise.model.outputs import Outputs
from driftwise.plan.placement import warn_about
from driftwise.progress import track

_SLOW_ROWS_IN_A_BATCH, _ROWS_WITH_EVENTS = 1024, 200_000


@dataclass(frozen=True)
class Scorer:
    """A model, and what is asked of it."""

    model: Model
    asked: Outputs
    spellings: Spellings = field(default_factory=Spellings)

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        """Those of the outputs, which every batch has, even an empty one."""
        found = {
            name: pa.string() if values.dtype == object else pa.array(values).type
            for name, values in self.asked.of_none(self.model).items()
        }
        return found | {"prediction": pa.array(self.model.schema.plan.target.classes.tolist() or [0.0]).type}

    def fields(self, inputs: Sequence[Any]) -> list[pa.Field]:
        """The outputs, under names that the `inputs` do not have."""
        names = distinct_names([*inputs, *self.types])[len(inputs) :]
        if renamed := [name for name, usual in zip(names, self.types, strict=True) if name != usual]:
            message = (
                "The input has columns named like the new ones, which are therefore "
                f"{', '.join(renamed[:5])}."
            )
            warnings.warn(message, DriftwiseWarning, stacklevel=2)
        return [pa.field(name, kind) for name, kind in zip(names, self.types.values(), strict=True)]

    def outputs(self, table: Table, events: Any, some_timed: bool = False) -> tuple[list[pa.Array], int]:
        """And the newest period. Rows without a time get none, unless the whole input may have no time."""
        model, schema = self.model, self.model.schema
        table = schema.plan.aligned(with_events(schema, table, events, self.spellings))
        timed = schema.plan.timed(table)
        if not timed.all() and (timed.any() or some_timed):
            warn_about(~timed, table, "Left {rows} with no time without a prediction")
            table = table.take(np.flatnonzero(timed))
        rows, places = schema.rows(table, self.spellings), pa.array(timed.cumsum() - 1, mask=~timed)
        model.refuse_out_of_reach(rows.period, table.row_number)
        warn_of_unusual_cells(model, table, rows)
        found = self.asked.columns(model, rows, table)
        return [
            pa.array(found[name], kind).take(places) for name, kind in self.types.items()
        ], rows.period.max(initial=0)

    def scored(self, batches: Iterator[pa.Table], logs: list[EventLog], data: Location) -> Iterator[pa.Table]:
        """The rows, which come from `data`, each followed by its outputs."""
        schema, fields, rows_before, newest = self.model.schema, None, 0, 0
        of_images = folders.holds_images(data)
        for batch in track(self._resized(batches), "Scoring batches"):
            table = replace(_as_input(schema, batch, data, of_images), rows_before=rows_before)
            columns, period = self.outputs(table, logs, rows_before > 0)
            fields = fields or self.fields(batch.column_names)
            # The input's fields are kept, since they tell the writer what was text and what was not.
            whole = pa.schema([*batch.schema, *fields], batch.schema.metadata)
            yield pa.Table.from_arrays([*batch.columns, *columns], schema=whole)
            rows_before, newest = rows_before + batch.num_rows, max(newest, period)
        self.model.warn_beyond_horizon(np.array([newest]))

    def _resized(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        schema = self.model.schema
        slow = schema.image or (self.asked.n_reasons and not schema.events.names)
        size = _SLOW_ROWS_IN_A_BATCH if slow else max(1, 4_000_000 // max(1, len(schema.plan.target.classes)))
        for batch, _ in map(
            split_weights, gathered(batches, _ROWS_WITH_EVENTS) if schema.events.names else batches
        ):
            yield from (batch.slice(start, size) for start in range(0, max(1, batch.num_rows), size))

    def logs_of(self, data: Location, reading: Reading, events: Any) -> list[EventLog]:
        """What the rows of `data` need of them. Where those can be read only once, that is all."""
        schema = self.model.schema
        if not (schema.events.names and can_be_read_again(data)):
            return read_logs(events, schema.plan.missing, reading.encoding)
        with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # they are read again
            keep = filter_for(schema, map(Table.of, read_batches(data, reading))) if events else None
        return read_logs(events, schema.plan.missing, reading.encoding, keep)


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
