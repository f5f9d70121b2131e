"""The largest parts of each row's prediction, in words."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from driftwise.data.domains import Rows
from driftwise.data.parsing.cells import as_text
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.model.decisions import class_index
from driftwise.text_tables import amount_cell
from driftwise.wording import shown

if TYPE_CHECKING:
    from driftwise.model import Model

_LONGEST_CELL = 40
_NEGLIGIBLE, _TOO_SLIGHT_TO_DECIDE = 1e-3, 0.02  # of a row's largest part
_STARTS_A_FORMULA = ("=", "+", "-", "@")
_WAYS = {"higher": 1, "lower": -1}


def reason_columns(
    model: "Model", table: Table, rows: Rows, count: int, towards: Any
) -> dict[str, np.ndarray]:
    """`reason_1` onward, each of which starts with a column's name. None ends a row's reasons.

    Those `towards` a class are about the row's own columns, so neither its time nor the drift is among them.
    """
    plan, output, way = model.schema.plan, None, 1
    model.reference_for("--reasons")
    if towards is not None and model.uncertainty:
        if not (way := _WAYS.get(str(towards).lower(), 0)):
            raise DriftwiseError(f"For a number, --reasons-for takes higher or lower, not {shown(towards)}.")
    elif towards is not None:
        output = np.full(len(rows), class_index(plan.target, towards))
    found, sources = np.full((2, count, len(rows)), None, object)
    if len(rows):
        parts, output = model.contributions(rows, output)
        names, values = list(parts.columns[:-1]), parts.to_numpy()[:, :-1]
        sizes = abs(values) if towards is None else way * values[:, :-1] * ~np.isin(names[:-1], plan.time)
        largest = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
        cells = {at: _cells(table, names[at]) for at in np.unique(largest).tolist() if at < len(names) - 1}
        drift = f"{plan.time[0]}: the drift since training" if plan.time else "drift since training"
        least = _NEGLIGIBLE if towards is None else _TOO_SLIGHT_TO_DECIDE
        telling = np.take_along_axis(sizes, largest, 1) > least * abs(values).max(axis=1, keepdims=True)
        for row, rank in np.argwhere(telling):
            at = largest[row, rank]
            subject = f"{names[at]} {cells[at][row]}" if at in cells else drift
            label = None if model.uncertainty else plan.target.classes[output[row]]
            found[rank, row] = f"{_as_text(subject)} {_effect(values[row, at], label)}"
            sources[rank, row] = _as_text(names[at])
    fields = {"": found} | ({} if towards is None else {"_column": sources})
    return {f"reason_{rank + 1}{end}": own[rank] for rank in range(count) for end, own in fields.items()}


def _as_text(words: str) -> str:
    return "column " * words.startswith(_STARTS_A_FORMULA) + words


def _effect(part: float, label: Any) -> str:
    if label is None:
        return f"{'adds' if part > 0 else 'takes away'} {amount_cell(abs(part), 10 * abs(part))}"
    points = f"{100 * abs(part):.{1 if abs(part) >= 0.001 else 3}f}"
    return f"{'raises' if part > 0 else 'lowers'} the chance of {label} by {points} points"


def _cells(table: Table, name: str) -> list[str]:
    """What follows a column's name in each row."""
    at = table.position(name)
    if at is None:
        return ["(empty)"] * len(table)
    text = as_text(table.column(at)).fill_null("")
    return [f"= {_short(cell)}" if cell.strip() else "(empty)" for cell in text.to_pylist()]


def _short(cell: str) -> str:
    plain = re.sub(r"(?<=:\d\d)\.0+$", "", " ".join(cell.split())).removesuffix(" 00:00:00")
    try:
        return plain.removesuffix(".0") if plain.isdecimal() or len(plain) < 10 else f"{float(plain):.6g}"
    except ValueError:
        return plain if len(plain) <= _LONGEST_CELL else shown(f"{plain[:_LONGEST_CELL]}...")
