"""The part of a table that a time budget can pay for, by its size alone, so that the part is repeatable."""

import warnings
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from driftwise.data.parsing.cells import MOST_STRAY_TEXT, is_text
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseWarning
from driftwise.plan.outcome import Outcome

_SHORTEST_BUDGET = 5.0
_BUDGET_FOR_CELLS, _BUDGET_FOR_COLUMNS = 0.2, 0.3
# Seconds on one core, of reading and of the other work that a deadline cannot cut short.
_OF_A_ROW, _OF_A_CLASS, _OF_A_CELL, _OF_A_STRING = 1.5e-6, 1e-7, 3e-7, 1.5e-6
_OF_A_BYTE_OF_PROSE, _OF_A_NEW_NAME = 3e-7, 9e-6
_OF_A_COLUMN, _OF_A_COLUMN_OF_STRINGS = 0.007, 0.04
_FEWEST_ROWS = 1000
_ROWS_SCREENED = 1000
_BINS = 6
_BYTES_OF_PROSE = 25


class Part(NamedTuple):
    rows: np.ndarray
    columns: list[str]


def budget_subsample(
    table: Table, columns: list[str], named: Collection[str], outcome: Outcome, budget: float
) -> Part:
    """All of the table, or else the columns that say most of the target, and a random share of the rows."""
    budget = max(budget, _SHORTEST_BUDGET)
    recent = np.flatnonzero(outcome.places.time >= np.median(outcome.places.time))
    sample = recent[:: 1 + len(recent) // _ROWS_SCREENED]
    few = table.take(sample)
    raw = {name: few.raw(few.find(name, "input")) for name in columns}
    costs = {name: _OF_A_COLUMN_OF_STRINGS if is_text(raw[name].cells) else _OF_A_COLUMN for name in raw}
    kept = list(raw)
    if sum(costs.values()) > _BUDGET_FOR_COLUMNS * budget:
        responses = outcome.responses[:, sample]
        responses = (responses - responses.mean(axis=1)[:, None]) / (responses.std(axis=1)[:, None] + 1e-9)
        kept.sort(key=lambda name: -np.inf if name in named else -_association(raw[name], responses))
        kept = kept[
            : np.searchsorted(np.cumsum([costs[name] for name in kept]), _BUDGET_FOR_COLUMNS * budget)
        ]
    of_a_row = _OF_A_ROW + _OF_A_CLASS * outcome.n_classes + sum(_of_a_cell(raw[name]) for name in kept)
    n_rows = max(_FEWEST_ROWS, int(_BUDGET_FOR_CELLS * budget / of_a_row))
    part = Part(_rows(outcome, n_rows), sorted(kept, key=lambda name: few.find(name, "input")))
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


def _rows(outcome: Outcome, count: int) -> np.ndarray:
    """The oldest row and the newest, a row of each class, and others at random."""
    time = outcome.places.time
    if count >= len(time):
        return np.arange(len(time))
    needed = [time.argmin(), time.argmax()]
    if outcome.n_classes:
        needed += np.unique(outcome.y, return_index=True)[1].tolist()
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
