"""New rows whose numbers are spelled otherwise than in training: other decimal marks, or percent signs."""

import warnings
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.numbers import read_numbers
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import RawColumn
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.cells.number import NumberEncoder, typical_size
from driftwise.plan.numbers import marks_shown
from driftwise.wording import shown

_SEPARATOR_WITH = {".": ",", ",": ";"}
_MARK_NAMES = {".": "points", ",": "commas"}


def encode_new_numbers(
    columns: dict[NumberEncoder, RawColumn], spellings: Spellings, new_separator: bool
) -> dict[str, np.ndarray]:
    """Each column encoded, by name. One that is read by another rule than its own is named in a warning."""
    marks, usual = ({}, None) if spellings.decimal else marks_shown(list(columns.values()))
    # A column that proves nothing follows the others, if any of them has changed its mark.
    changed = any(marks.get(column.name, one.decimal) != one.decimal for one, column in columns.items())
    encoded = {}
    for encoder, column in columns.items():
        mark = spellings.decimal or marks.get(column.name)
        if mark is None and len(column.numbers.doubtful):
            foreign = new_separator and column.table.separator != _SEPARATOR_WITH[encoder.decimal]
            mark = spellings.used.get((column.name, "--decimal")) or (usual if changed else None)
            mark = mark or (_mark_by_size(encoder, column) if foreign and not marks else encoder.decimal)
        if not spellings.decimal:
            _check_mark(encoder, column, mark, spellings)
        respelled = replace(encoder, decimal=mark or encoder.decimal)
        encoded[encoder.name] = respelled.encode(
            column, _percent_factor(respelled, column, spellings), spellings.strict
        )
    return encoded


def _check_mark(encoder: NumberEncoder, column: RawColumn, mark: str | None, spellings: Spellings) -> None:
    if not encoder.mixed and column.numbers.mixed_marks:
        fix = "Write them one way, or say with --decimal how to read a number like 1,234."
        raise _mixing(column, "decimal points and commas", column.numbers.mixed_marks, fix)
    if mark and not encoder.mixed:
        spellings.settle(column.name, "--decimal", mark)
    if mark and mark != encoder.decimal:
        old, new = _MARK_NAMES[encoder.decimal], _MARK_NAMES[mark]
        message = f"Column {column.name!r} is read with decimal {new}, not {old} as in training, in {{rows}}"
        warn_about_rows(message, len(column.cells))


def _mark_by_size(encoder: NumberEncoder, column: RawColumn) -> str:
    """For `1,234` in a file from elsewhere: the mark that gives numbers of the size seen in training."""
    if not encoder.typical:
        return encoder.decimal
    doubtful = column.numbers.doubtful
    readings = {mark: read_numbers(doubtful, mark)[0] for mark in ".,"}
    mark = min(readings, key=lambda mark: _misfit(typical_size(readings[mark]), encoder))
    warnings.warn(
        f"In column {column.name!r}, read {shown(doubtful[0].as_py())} as {readings[mark][0]:g}, going by "
        "its size in training. If that is wrong, give --decimal.",
        DriftwiseWarning,
        stacklevel=2,
    )
    return mark


def _percent_factor(encoder: NumberEncoder, column: RawColumn, spellings: Spellings) -> float:
    """What to multiply by where percent signs have come or gone: without its sign, 12% may be 12 or 0.12."""
    signed, unsigned = (bool(rows.any()) for rows in column.numbers.percent_rows)
    if signed and unsigned:
        if encoder.mixed:
            return 1.0
        rows = [int(rows.argmax()) for rows in column.numbers.percent_rows]
        raise _mixing(column, "numbers with and without percent signs", rows, "Write them one way.")
    if not (encoder.typical and (signed or unsigned)):
        return 1.0
    if not encoder.mixed:
        spellings.settle(column.name, "percent signs", str(signed))
    if signed == encoder.percent:
        return 1.0
    factor, size = 0.01 if encoder.percent else 100.0, typical_size(column.numbers.read(encoder.decimal)[0])
    likelier = "12" if size and _misfit(size * factor, encoder) < _misfit(size, encoder) else "0.12"
    meaning = spellings.used.setdefault((column.name, "12%"), likelier)
    change = "lacks the percent signs" if encoder.percent else "has percent signs, unlike the numbers"
    message = f"Column {column.name!r} {change} that it had in training; took 12% to be {meaning} in {{rows}}"
    warn_about_rows(message, len(column.cells))
    return factor if meaning == "12" else 1.0


def _misfit(size: float, encoder: NumberEncoder) -> float:
    return abs(np.log(size / encoder.typical))


def _mixing(column: RawColumn, what: str, rows: Collection[int], fix: str) -> DriftwiseError:
    return DriftwiseError(
        f"Column {column.name!r} mixes {what}: {' and '.join(map(column.cite, rows))}. {fix}"
    )
