"""Typed columns as output spells them, for formats that lack their type."""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_text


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
