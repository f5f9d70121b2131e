"""The largest parts of each row's prediction, in words."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from driftwise.data.parsing.cells import as_text
from driftwise.data.table import Table
from driftwise.wording import shown

_LONGEST_CELL = 40
_NEGLIGIBLE = 1e-3
_STARTS_A_FORMULA = ("=", "+", "-", "@")


def reasons(
    parts: pd.DataFrame, table: Table, time: Sequence[str], count: int, effect: Callable[[int, float], str]
) -> dict[str, np.ndarray]:
    """`reason_1` onward. Each starts with a column's name; the drift goes under the time's. None ends a
    row's.

    `parts` is what `explain` gave for `table`, and `effect(row, part)` says what a part does.
    """
    names, values = list(parts.columns[:-1]), parts.to_numpy()[:, :-1]
    largest = np.argsort(-abs(values), axis=1, kind="stable")[:, :count]
    cells = {at: _cells(table, names[at]) for at in np.unique(largest).tolist() if at < len(names) - 1}
    found = np.full((len(values), count), None, object)
    for row, places in enumerate(largest.tolist()):
        for rank, at in enumerate(places):
            if abs(values[row, at]) > _NEGLIGIBLE * abs(values[row]).max():
                drift = f"{time[0]}: the drift since training" if time else "drift since training"
                subject = f"{names[at]} {cells[at][row]}" if at in cells else drift
                prefix = "column " if subject.startswith(_STARTS_A_FORMULA) else ""
                found[row, rank] = f"{prefix}{subject} {effect(row, values[row, at])}"
    return {f"reason_{rank + 1}": found[:, rank] for rank in range(count)}


def _cells(table: Table, name: str) -> list[str]:
    """What follows a column's name in each row."""
    at = table.position(name)
    if at is None:
        return ["(empty)"] * len(table)
    text = as_text(table.column(at)).fill_null("")
    return [f"= {_short(cell)}" if cell.strip() else "(empty)" for cell in text.to_pylist()]


def _short(cell: str) -> str:
    plain = " ".join(cell.split())
    try:
        return plain if plain.isdecimal() or len(plain) < 10 else f"{float(plain):.6g}"
    except ValueError:
        return plain if len(plain) <= _LONGEST_CELL else shown(f"{plain[:_LONGEST_CELL]}...")
