"""Cells that keep their type through a file, and how each is written as text."""

import json
import math
import re
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_text
from driftwise.errors import DriftwiseError
from driftwise.io.delimited import check_cell_length

MIXED = {b"mixed": b"true"}
"""Marks a text column whose cells were numbers, lists or records wherever they are `LITERAL`."""
LITERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?|[\[{].*", re.DOTALL | re.ASCII)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class _LiteralText:
    """The kind of text, such as "12", that must not be written back as a number."""


class _LongInteger:
    """The kind of an integer that int64 cannot hold."""


class _FineTime:
    """The kind of a time of day with parts of a second, which would be spelled out in every cell."""


_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({bool}, pa.bool_()),
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
    ({bytes}, pa.binary()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
    ({time}, pa.time32("s")),
    ({time, _FineTime}, pa.time64("us")),
    ({timedelta}, pa.duration("us")),
]


def kind_of(value: Any) -> type:
    if type(value) is str and LITERAL.fullmatch(value):
        return _LiteralText
    if type(value) is time and value.microsecond:
        return _FineTime
    return _LongInteger if type(value) is int and abs(value) >= 2**63 else type(value)


def field_for(name: str, kinds: Collection[type]) -> pa.Field:
    """Values of one kind keep their type, and mixed ones become text."""
    present = set(kinds) - {type(None)}
    for held, arrow_type in _TYPES:
        if present and present <= held:
            return pa.field(_as_text(name), arrow_type)
    mixed = present - {str} and _LiteralText not in present
    return pa.field(_as_text(name), pa.string(), metadata=MIXED if mixed else None)


def column_of(field: pa.Field, values: Sequence[Any]) -> pa.Array:
    convert = {pa.string(): _as_text, pa.float64(): float, pa.timestamp("us"): _as_datetime}.get(field.type)
    if convert:
        values = [None if value is None else convert(value) for value in values]
    cells = pa.array(values, field.type)
    if field.type == pa.string():
        check_cell_length(field.name, cells)
    return cells


def _as_datetime(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, time())


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    elif isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}0"  # so that the point cannot pass for a thousands mark
    elif isinstance(value, timedelta):
        import pandas as pd

        value = pd.Timedelta(value)
    return str(value).encode(errors="replace").decode()


def spelled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that gives the same values when it is read again."""
    cells = decoded(cells)
    if pa.types.is_duration(cells.type) or getattr(cells.type, "extension_name", "").startswith("pandas."):
        return pa.array(
            cells.to_pandas().astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True
        )
    if isinstance(cells.type, pa.BaseExtensionType):  # such as a UUID, which is stored as bytes
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())
    text = as_text(cells).cast(pa.string())
    if pa.types.is_time(cells.type):  # Arrow cannot spell the end of the day
        text = pc.replace_substring_regex(text, r"^<value out of range: 86400+>$", "24:00:00")
    if pa.types.is_temporal(cells.type) and pc.any(pc.starts_with(text, "<")).as_py():
        raise DriftwiseError("A date is thousands of years away, and cannot be written. Correct it.")
    if pa.types.is_timestamp(cells.type) or pa.types.is_time(cells.type):
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return pc.utf8_capitalize(text) if pa.types.is_boolean(cells.type) else text


def plain_values(cells: pa.ChunkedArray) -> list[Any]:
    """Finite numbers, booleans, text and None."""
    cells = decoded(cells)
    if pa.types.is_floating(cells.type):
        return list(map(_finite, cells.cast(pa.float64()).to_pylist()))
    kept = pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)
    return (cells if kept else spelled(cells)).to_pylist()


def decoded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _finite(number: float | None) -> float | str | None:
    if number is None or math.isnan(number):
        return None
    return number if math.isfinite(number) else str(number)


def reaches_24_hours(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether times of day reach SQL's 24:00, which Arrow holds invalid and Python shows as 0:00."""
    return pa.types.is_time(cells.type) and pc.max(cells).value == 86_400 * _PER_SECOND[cells.type.unit]
