"""A file scored a batch at a time, so that memory does not grow with it."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from driftwise.cli.options import naming
from driftwise.data.domains import Rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table, distinct_names
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.estimators.base import EvolvingEstimator
from driftwise.features.schema import Schema
from driftwise.features.usable_rows import warn_about
from driftwise.io import folders
from driftwise.io.readers import Reading, read_batches, split_weights
from driftwise.lifecycle.reasons import reasons
from driftwise.progress import track

_SLOW_ROWS_IN_A_BATCH = 1024


def scored_batches(
    model: EvolvingEstimator,
    data: Path,
    reading: Reading,
    spellings: Spellings,
    coverage: float | None,
    n_reasons: int = 0,
) -> Iterator[pa.Table]:
    """The rows of `data`, each followed by the model's `output_columns` and by its reasons."""
    schema, added = model.schema_, None
    # Typed by all the classes, so that every batch has one type, even an empty one.
    types = {"prediction": pa.array(schema.target.classes.tolist() or [0.0]).type}
    rows_before, newest = 0, 0
    with naming(data):
        of_images = folders.holds_images(data)
        for batch in track(_batches(schema, data, reading, n_reasons), "Scoring batches"):
            table = replace(_as_input(schema, batch, data, of_images), rows_before=rows_before)
            timed = schema.timed(table := schema.aligned(table))
            if not timed.all() and (timed.any() or rows_before):
                warn_about(~timed, table, "Left {rows} with no time without a prediction")
                table = table.take(np.flatnonzero(timed))
            rows, places = schema.rows(table, spellings), pa.array(timed.cumsum() - 1, mask=~timed)
            model.refuse_out_of_reach(rows.period, table.row_number)
            outputs = model.output_columns(rows, coverage)
            if n_reasons:
                outputs |= _reasons(model, table, rows, n_reasons)
            added = added or _added_names(batch.column_names, list(outputs))
            columns = [
                pa.array(values, types.get(name, pa.string() if values.dtype == object else None)).take(
                    places
                )
                for name, values in outputs.items()
            ]
            yield _extended(batch, dict(zip(added, columns, strict=True)))
            rows_before, newest = rows_before + batch.num_rows, rows.period.max(initial=newest)
    model.warn_beyond_horizon(np.array([newest]))


def _reasons(model: EvolvingEstimator, table: Table, rows: Rows, count: int) -> dict[str, np.ndarray]:
    output = model.explained_outputs(rows)
    parts, schema = model.explain_encoded(rows, output=output), model.schema_
    return reasons(
        parts,
        schema.aligned(table),
        schema.time,
        count,
        lambda row, part: model.effect_in_words(output[row], part),
    )


def _extended(batch: pa.Table, added: dict[str, pa.Array]) -> pa.Table:
    """The input's fields are kept, since they tell the writer what was text and what was not."""
    schema = pa.schema([*batch.schema, *pa.table(added).schema], batch.schema.metadata)
    return pa.Table.from_arrays([*batch.columns, *added.values()], schema=schema)


def _batches(schema: Schema, data: Path, reading: Reading, n_reasons: int) -> Iterator[pa.Table]:
    for batch, _ in map(split_weights, read_batches(data, reading)):
        size = (
            _SLOW_ROWS_IN_A_BATCH
            if schema.image or n_reasons
            else max(1, 4_000_000 // max(1, len(schema.target.classes)))
        )
        for start in range(0, max(1, batch.num_rows), size):
            yield batch.slice(start, size)


def _as_input(schema: Schema, batch: pa.Table, data: Path, of_images: bool) -> Table:
    """A batch as the model reads it: a folder's columns under the model's names, and whole image paths."""
    if of_images:
        if schema.image is None or len(schema.time) > 1:
            raise DriftwiseError("This is a folder, but the model reads a table. Name the table's file.")
        columns = dict.fromkeys(schema.time, batch[folders.TIME]) | {schema.image.name: batch[folders.IMAGE]}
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
