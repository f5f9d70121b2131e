"""Says so when a row to predict has a cell unlike any in training, in a column that matters."""

from typing import TYPE_CHECKING

import numpy as np

from driftwise.data.domains import Rows
from driftwise.data.notices import warn_about_rows
from driftwise.data.table import Table
from driftwise.features.cells.number import NumberEncoder
from driftwise.plan.keys import places_among

if TYPE_CHECKING:
    from driftwise.model import Model

_RANGES_BEYOND, _TIMES_ITS_OWN = 3.0, 20.0
_LEAST_IMPORTANCE = 0.005


def warn_of_unusual_cells(model: "Model", table: Table, rows: Rows) -> None:
    if not (reference := model.reference) or reference.population is None:
        return
    schema, (low, high, ever_empty) = model.schema, reference.population.ranges
    x, room = rows.x[:, : len(low)], _RANGES_BEYOND * (high - low)
    empty, far = np.isnan(x) & (ever_empty == 0), (x < low - room) | (x > high + room)
    if model.series and rows.series is not None:  # a cheap item's wrong price may be a dear one's right price
        known = model.series.known_
        series = places_among(known.keys, rows.series)
        for at, own in zip(known.columns, known.centres[series].T, strict=True):
            if at < len(low) and low[at] > 0:
                far[:, at] |= (series >= 0) & (
                    (x[:, at] > _TIMES_ITS_OWN * own) | (x[:, at] < own / _TIMES_ITS_OWN)
                )
    for at in np.flatnonzero((empty | far).any(axis=0)):
        name, sizes = schema.encoders[at].name, reference.importances.sizes
        matters = sizes[schema.used.index(name)] > _LEAST_IMPORTANCE * sizes.sum() or bool(model.series)
        if not (matters and isinstance(schema.encoders[at], NumberEncoder)) or name in schema.events.names:
            continue
        column = schema.plan.column(table, name)
        for own, what in (
            (empty[:, at] & column.empty, "is empty in {rows}, and never was in training"),
            (far[:, at], "is far from its values in training in {rows}"),
        ):
            if own.any():
                first = int(own.argmax())
                where = f"row {table.row_number(first)}" if column.empty[first] else column.cite(first)
                warn_about_rows(f"Column {name!r} {what}, so check those predictions", int(own.sum()), where)
