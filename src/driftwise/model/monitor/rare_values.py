"""Changes that no mean or spread shows: in a column that was constant, or that is mostly zero."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from driftwise.data.calendar import calendar_part
from driftwise.data.domains import Rows
from driftwise.data.table import Table
from driftwise.features.cells.category import loose_spelling
from driftwise.features.cells.number import NumberEncoder, typical_size
from driftwise.features.schema import Schema
from driftwise.model.monitor.column_alerts import Alert
from driftwise.wording import shown

_LEAST_SHARE, _FEWEST_ROWS = 0.05, 5
_MOSTLY, _OTHER_UNITS = 0.5, 10.0


def changed_constants(schema: Schema, table: Table, rows: Rows) -> Iterator[Alert]:
    """The model could learn nothing from such a column, so it cannot know what the change does."""
    for name, value in schema.plan.constants.items():
        if table.position(name) is None:
            continue
        column = schema.plan.column(table, name)
        text, index = column.distinct
        other = np.array([loose_spelling(cell) != loose_spelling(value) for cell in text.to_pylist()])[index]
        numbers = column.numbers.read()[0]
        other &= ~column.empty & (numbers != pd.to_numeric(value, errors="coerce"))
        if (
            not _is_calendar(numbers, rows)
            and other.sum() >= min(_FEWEST_ROWS, len(rows))
            and other.mean() >= _LEAST_SHARE
        ):
            was = f"was always {shown(value)}" if value else "was empty"
            message = (
                f"Column {shown(name)} {was} in training, and has other values in {other.mean():.0%} of the "
                "rows."
            )
            yield Alert(name, "unseen", message)


def _is_calendar(numbers: np.ndarray, rows: Rows) -> bool:
    days, parts = rows.days, ("year", "quarter", "month")
    return days is not None and any((numbers == calendar_part(name, days)).all() for name in parts)


def rescaled_among_zeros(schema: Schema, rows: Rows) -> Iterator[Alert]:
    for at, encoder in enumerate(schema.encoders):
        if not isinstance(encoder, NumberEncoder) or not encoder.typical:
            continue
        values = rows.x[:, at].astype(np.float64) * encoder.scale + encoder.offset
        others = abs(values[np.nan_to_num(values) != 0])
        if np.mean(values == 0) >= _MOSTLY and len(others) >= _FEWEST_ROWS:
            # Nearly all of them must be off to one side, since a few amounts vary widely by chance.
            low, high = np.quantile(others / encoder.typical, [0.2, 0.8])
            factor = typical_size(others) / encoder.typical
            if (factor > _OTHER_UNITS and low > 3) or (factor < 1 / _OTHER_UNITS and high < 1 / 3):
                text = (
                    f"is typically {factor * encoder.typical:.3g} where it is not zero, against "
                    f"{encoder.typical:.3g}"
                )
                yield Alert(
                    encoder.name, "units", f"Column {shown(encoder.name)} {text}. Check its units.", True
                )
