"""How much of a table a time budget can pay to read, by the clock on a small part of it."""

import time
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.column_encoder import ColumnContext
from driftwise.features.columns import fit_encoders

# Fitting and the model's upkeep take several times what reading does.
_BUDGET_FOR_READING = 0.2
_SHORTEST_BUDGET = 5.0
_FEWEST_ROWS, _GROWTH = 1000, 5
_COLUMNS_TIMED = 120


class Part(NamedTuple):
    rows: np.ndarray
    columns: list[int]


def affordable_part(table: Table, columns: list[int], context: ColumnContext, budget: float) -> Part:
    """All of the table, or a part."""
    seconds, timed = (
        _BUDGET_FOR_READING * max(budget, _SHORTEST_BUDGET),
        columns[:: 1 + len(columns) // _COLUMNS_TIMED],
    )
    order = _in_order_of_need(context)
    part, known = Part(order, columns), (0, 0.0)
    count = min(_FEWEST_ROWS, len(table)) if len(table) > _FEWEST_ROWS or len(columns) > _COLUMNS_TIMED else 0
    while count and timed:
        cost = _seconds_to_read(table, np.sort(order[:count]), timed, context) * len(columns) / len(timed)
        of_a_row = max(cost - known[1], 0.1 * cost) / (count - known[0])
        n_rows = count + int((seconds - cost) / of_a_row)
        if cost > seconds and not known[0]:
            part = Part(
                order[: 2 * count], columns[: max(_COLUMNS_TIMED, int(len(columns) * seconds / cost))]
            )
        else:
            part = Part(order[: max(n_rows, known[0])], columns)
        # A few rows overstate the cost of more, so a larger trial follows while it is cheap.
        known, count = (
            (count, cost),
            _GROWTH * count * (count < n_rows < len(table) and _GROWTH * cost < seconds),
        )
    _warn(part, len(table), len(columns))
    return Part(np.sort(part.rows), part.columns)


def _in_order_of_need(context: ColumnContext) -> np.ndarray:
    """The oldest row and the newest, a row of each class, and then the others at random."""
    time, shuffled = context.places.time, np.random.default_rng(0).permutation(len(context.y))
    needed = np.zeros(len(time), bool)
    needed[[time.argmin(), time.argmax()]] = True
    if context.n_classes:
        needed[np.unique(context.y, return_index=True)[1]] = True
    return np.append(np.flatnonzero(needed), shuffled[~needed[shuffled]])


def _seconds_to_read(table: Table, rows: np.ndarray, columns: list[int], context: ColumnContext) -> float:
    started, few = time.monotonic(), table.take(rows)
    context = replace(context, y=context.y[rows], places=context.places.take(rows))
    # Whatever is wrong with the cells is reported when they are read in earnest.
    with warnings.catch_warnings(action="ignore"), suppress(DriftwiseError):
        for column, treatment in fit_encoders([few.raw(at) for at in columns], context, {}):
            if not isinstance(treatment.plain, str):
                treatment.plain.encode(column)
    return time.monotonic() - started


def _warn(part: Part, n_rows: int, n_columns: int) -> None:
    cuts = [f"a random {len(part.rows):,} of the {n_rows:,} rows"] * (len(part.rows) < n_rows)
    cuts += [f"the first {len(part.columns):,} of the {n_columns:,} columns"] * (
        len(part.columns) < n_columns
    )
    if cuts:
        warnings.warn(
            f"The time budget allows reading only {' and '.join(cuts)}. Give a longer one.",
            DriftwiseWarning,
            stacklevel=2,
        )
