"""A table of events, and the checks that it belongs with the rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.parsing.cells import is_missing
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseError
from driftwise.features.fingerprints import mixed
from driftwise.features.history_column import entity_keys
from driftwise.wording import listed, shown

NO_KEY = np.uint64(0)
_ROWS_AT_ONCE = 500_000
_LEAST_SHARED, _FEWEST_EXPECTED = 0.05, 30


@dataclass(frozen=True)
class EventLog:
    """`key` and `time` name its columns. A model that is fitted knows them, so they may then be None.

    Attributes:
        key: the columns that name an entity, with commas between. `a=b` is `a` in the rows and `b` here.
        until: the time up to which the log is complete, if it stops before the rows do.
    """

    name: str
    table: Table
    key: str | None = None
    time: str | None = None
    until: Any = None


def key_names(key: str, rows: Table, log: Table) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the key's columns in the rows, and in the log."""
    pairs = [part.split("=") for part in key.split(",")] if rows.position(key) is None else [[key]]
    return (
        tuple(rows.names[rows.find(pair[0].strip(), "rows' key")] for pair in pairs),
        tuple(log.names[log.find(pair[-1].strip(), "key")] for pair in pairs),
    )


def keys_in(table: Table, names: tuple[str, ...]) -> np.ndarray:
    """A hash for each row; `NO_KEY` where a cell is empty."""
    parts = [entity_keys(table.raw(table.find(name, "key"))) for name in names]
    return np.where(np.all(parts, axis=0), mixed(parts, len(table)), NO_KEY)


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
        wrong = (not shared and all(shapes) and not shapes[0] & shapes[1] and expected > 1) or (
            expected >= _FEWEST_EXPECTED and shared < _LEAST_SHARED * expected
        )
    if wrong:
        ours, others = (listed([*map(shown, cells[:2])]) or "none" for cells in examples)
        raise DriftwiseError(
            f"The keys do not match: {shared:,} of the rows' {len(row_keys):,} have an event up to the "
            f"newest row's time. The rows' {own.name!r} has {ours}, and the events' has {others}. Check the "
            "KEY of --events, and write it alike in both."
        )


def _examples(column: RawColumn) -> list[str]:
    text = RawColumn(column.name, column.cells[:200], column.table).distinct[0]
    return text.filter(~is_missing(text)).to_pylist()
