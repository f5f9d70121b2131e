"""The part of a table that a time budget can pay for, by its size alone, so that the part is repeatable."""

import warnings
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from driftwise.data.parsing.cells import MOST_STRAY_TEXT, is_text
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseWarning
from driftwise.features.column_encoder import ColumnContext

_SHORTEST_BUDGET = 5.0
_BUDGET_FOR_CELLS, _BUDGET_FOR_COLUMNS = 0.2, 0.3
# Seconds on one core, of reading and of the other work that a deadline cannot cut short.
_OF_A_ROW, _OF_A_CLASS, _OF_A_CELL, _OF_A_STRING = 1.5e-6, 1e-7, 3e-7, 1.5e-6
_OF_A_BYTE_OF_PROSE, _OF_A_NEW_NAME = 3e-7, 9e-6
_OF_A_COLUMN, _OF_A_COLUMN_OF_STRINGS = 0.007, 0.04
_FEWEST_ROWS = 1000
_ROWS_SCREENED = 1000
_BINS, _MOST_RESPONSES = 6, 4
_BYTES_OF_PROSE = 25


class Part(NamedTuple):
    rows: np.ndarray
    columns: list[int]


def budget_subsample(
    table: Table, columns: list[int], named: Collection[str], context: ColumnContext, budget: float
) -> Part:
    """All of the table, or else the columns that say most of the target, and a random share of the rows."""
    budget = max(budget, _SHORTEST_BUDGET)
    recent = np.flatnonzero(context.places.time >= np.median(context.places.time))
    sample = recent[:: 1 + len(recent) // _ROWS_SCREENED]
    few = table.take(sample)
    raw = {at: few.raw(at) for at in columns}
    costs = {at: _OF_A_COLUMN_OF_STRINGS if is_text(raw[at].cells) else _OF_A_COLUMN for at in raw}
    kept = list(raw)
    if sum(costs.values()) > _BUDGET_FOR_COLUMNS * budget:
        responses = _responses(context.y[sample], context.n_classes)
        kept.sort(key=lambda at: -np.inf if raw[at].name in named else -_association(raw[at], responses))
        kept = kept[: np.searchsorted(np.cumsum([costs[at] for at in kept]), _BUDGET_FOR_COLUMNS * budget)]
    of_a_row = _OF_A_ROW + _OF_A_CLASS * context.n_classes + sum(_of_a_cell(raw[at]) for at in kept)
    n_rows = max(_FEWEST_ROWS, int(_BUDGET_FOR_CELLS * budget / of_a_row))
    part = Part(_rows(context, n_rows), sorted(kept))
    _warn(part, len(table), len(columns))
    return part


def _of_a_cell(column: RawColumn) -> float:
    if _is_prose(column):
        return _OF_A_BYTE_OF_PROSE * column.cells.nbytes / len(column.cells)
    if not is_text(column.cells):
        return _OF_A_CELL
    # Only a column whose few screened cells are nearly all different goes on bringing new names.
    return _OF_A_STRING + _OF_A_NEW_NAME * (len(column.distinct[0]) / len(column.cells)) ** 4


def _is_prose(column: RawColumn) -> bool:
    return is_text(column.cells) and column.cells.nbytes > _BYTES_OF_PROSE * len(column.cells)


def _responses(y: np.ndarray, n_classes: int) -> np.ndarray:
    """(response, row), standardized: the commonest classes, or the ranks of a number."""
    commonest = np.argsort(-np.bincount(y))[:_MOST_RESPONSES] if n_classes else None
    responses = np.sort(y).searchsorted(y)[None] if commonest is None else y == commonest[:, None]
    return (responses - responses.mean(axis=1, keepdims=True)) / (responses.std(axis=1, keepdims=True) + 1e-9)


def _association(column: RawColumn, responses: np.ndarray) -> float:
    """How far the responses differ between the column's values, in standard errors. Prose always counts."""
    values, stray = column.numbers.read()
    if len(stray) <= MOST_STRAY_TEXT * len(values):
        code = np.sort(values).searchsorted(values) * _BINS // len(values)
    elif _is_prose(column):
        return np.inf
    else:
        code = column.distinct[1]
    sizes = np.bincount(code)
    spread = np.mean([(np.bincount(code, response) ** 2 / sizes.clip(1)).sum() for response in responses])
    return float((spread - np.count_nonzero(sizes)) / np.sqrt(np.count_nonzero(sizes)))


def _rows(context: ColumnContext, count: int) -> np.ndarray:
    """The oldest row and the newest, a row of each class, and others at random."""
    time = context.places.time
    if count >= len(time):
        return np.arange(len(time))
    needed = [time.argmin(), time.argmax()]
    if context.n_classes:
        needed += np.unique(context.y, return_index=True)[1].tolist()
    return np.union1d(needed, np.random.default_rng(0).choice(len(time), count, replace=False))


def _warn(part: Part, n_rows: int, n_columns: int) -> None:
    rows = [f"a random {len(part.rows):,} of the {n_rows:,} rows"] * (len(part.rows) < n_rows)
    columns = [f"{len(part.columns):,} of the {n_columns:,} columns"] * (len(part.columns) < n_columns)
    if rows or columns:
        warnings.warn(
            f"The time budget allows only {' and '.join(rows + columns)}. Give a longer one to use them all.",
            DriftwiseWarning,
            stacklevel=2,
        )
