"""A table of events, what its columns are, and the checks that it belongs with the rows."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.parsing.cells import is_missing
from driftwise.data.parsing.dates import DAY
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseError
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.plan.keys import NO_KEY, Key
from driftwise.plan.numbers import read_with_limits, refuse_unread_values, whole_numbers
from driftwise.plan.roles import follows, is_serial, lie_evenly, role_of, seldom_repeats
from driftwise.wording import listed, shown

_ROWS_AT_ONCE, _FEWEST_TIES = 500_000, 10
_MOST_STRAYS = 10
_WHOLE_IN_FLOAT64 = 2**53
_LEAST_SHARED, _FEWEST_EXPECTED = 0.05, 30


@dataclass(frozen=True)
class EventLog:
    """`key` and `time` name its columns. A model that is fitted knows them, so they may then be None.

    Attributes:
        key: the columns that name an entity, with commas between. `a=b` is `a` in the rows and `b` here.
        until: the time up to which the log is complete, if it stops before the rows do.
        inclusive: as in `EventRule`.
        whole: False for the events of some entities alone, which cannot be checked as a log is.
        parsed: by column, what a filter has read of it.
    """

    name: str
    table: Table
    key: str | None = None
    time: str | None = None
    until: Any = None
    inclusive: bool = False
    whole: bool = True
    parsed: dict[str, Any] = field(default_factory=dict, init=False, repr=False)


def key_pairs(key: str, rows: Table) -> list[list[str]]:
    """For each of its columns, the name in the rows first and that in the log last."""
    if rows.position(key) is not None:
        return [[key]]
    return [[name.strip() for name in part.split("=")] for part in key.split(",")]


def key_names(key: str, rows: Table, log: Table) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the key's columns in the rows, and in the log."""
    pairs = key_pairs(key, rows)
    return (
        tuple(rows.names[rows.find(pair[0], "rows' key")] for pair in pairs),
        tuple(log.names[log.find(pair[-1], "key")] for pair in pairs),
    )


def keys_in(table: Table, key: Key) -> np.ndarray:
    """A hash for each row; `NO_KEY` where a cell is empty."""
    table = replace(table, keys=key.names)
    for column in key.columns(table):
        if (
            pa.types.is_floating(column.cells.type)
            and (abs(column.numbers.read()[0]) >= _WHOLE_IN_FLOAT64).any()
        ):
            raise DriftwiseError(
                f"The keys in column {column.name!r} are floats that have lost digits, so different ones "
                "would be joined. Read them as whole numbers or as text."
            )
    return key.of(table, whole=True)


def in_parts(table: Table, name: str) -> Iterator[Table]:
    """One column, a part at a time, since parsing takes many times the memory that the cells do."""
    cells = table.column(table.find(name, "event"), as_time=False)
    for start in range(0, max(1, len(cells)), _ROWS_AT_ONCE):
        part = cells[start : start + _ROWS_AT_ONCE]
        yield replace(table, names=(name,), sources=(part,), length=len(part), rows=None, rows_before=start)


def refuse_other_keys(
    own: RawColumn, theirs: RawColumn, row_keys: np.ndarray, keys: np.ndarray, usual: float | None
) -> None:
    """`usual` is the share of the rows' keys that the log had at `fit`, unless this is the fit."""
    row_keys, keys = (pd.unique(one[one != NO_KEY]) for one in (row_keys, keys))
    shared, examples = int(np.isin(row_keys, keys).sum()), [_examples(one) for one in (own, theirs)]
    if usual is None:
        wrong = shared < max(1, _LEAST_SHARED * min(len(row_keys), len(keys)))
    else:
        shapes = [{re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", one)) for one in cells} for cells in examples]
        expected = usual * min(len(row_keys), len(keys))
        unlike = not shared and all(shapes) and not shapes[0] & shapes[1] and expected > 1
        wrong = unlike or too_few_shared(shared, expected)
    if wrong:
        ours, others = (listed([*map(shown, cells[:2])]) or "none" for cells in examples)
        raise DriftwiseError(
            f"The keys do not match: {shared:,} of the rows' {len(row_keys):,} have an event up to the "
            f"newest row's time. The rows' {own.name!r} has {ours}, and the events' has {others}. Check the "
            "KEY of --events, and write it alike in both."
        )


def too_few_shared(shared: int, expected: float) -> bool:
    return expected >= _FEWEST_EXPECTED and shared < _LEAST_SHARED * expected


def _examples(column: RawColumn) -> list[str]:
    text = RawColumn(column.name, column.cells[:200], column.table).distinct[0]
    return text.filter(~is_missing(text)).to_pylist()


def encoder_of(column: RawColumn, times: np.ndarray, dated: bool) -> Any:
    """The class of a log's column, or None for one that says nothing in a sum."""
    role = role_of(column, times / DAY if dated else None)
    if role == "number" and (values := whole_numbers(column)) is not None:
        if is_serial(values) or lie_evenly(values, distinct=True) or follows(values, times):
            return None
        role = "category" if lie_evenly(values, distinct=False) else role
    if role == "category":
        return CategoryEncoder if column.categorical or not seldom_repeats(column) else None
    if role == "number" and not column.holds_durations:
        refuse_unread_values(column, read_with_limits(column, column.numbers.mark or ".")[1], "numbers")
    return NumberEncoder if role == "number" else None


def serial_column(newest: Table, visit: np.ndarray, times: np.ndarray, others: Collection[str]) -> str | None:
    """One that counts each visit's events, or all the events as they come."""
    for at, name in enumerate(newest.names if len(np.unique(visit)) < len(visit) else ()):
        values = (
            None
            if name in others or role_of(newest.raw(at), None) != "number"
            else whole_numbers(newest.raw(at))
        )
        if values is not None:
            order = np.lexsort((values, visit))
            steps = np.diff(values[order])[np.diff(visit[order]) == 0]
            counts = len(steps) >= _FEWEST_TIES and np.mean(steps == 1) > 0.9
            if (steps > 0).all() and (
                counts or (len(np.unique(values)) == len(values) and follows(values, times))
            ):
                return name
    return None


def without_strays(moments: np.ndarray) -> np.ndarray:
    """Of distinct times in order. A few mistyped years must not pass for the start or the end of a log."""
    few, gaps = min(_MOST_STRAYS, len(moments) // 20), np.diff(moments)
    if not few:
        return moments
    wide = np.flatnonzero(gaps > 5 * gaps[few:-few].max())
    return moments[wide[wide < few].max(initial=-1) + 1 : wide[wide >= few].min(initial=len(gaps)) + 1]
