"""The cells of a few rows, read without Arrow, whose every call costs more than a row's prediction.

Each reader gives None unless every cell is so plain that the full reader could only agree.
"""

import re
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.parsing.dates import ORDERS
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.table import Table

MOST_ROWS = 16
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1)
_NUMBERS = (float, int, bool, np.float64, np.int64)


def few_cells(table: Table, at: int | None) -> list[Any] | None:
    """A column as Python objects, if the rows are few and nothing but the cells says what they mean."""
    if at is None or not 0 < table.length <= MOST_ROWS or table.rows is not None or table.missing:
        return None
    source = table.sources[at]
    if isinstance(source, list):
        return source
    # NumPy gives its times as counts, and a float32 with digits that it was never meant to have.
    listable = isinstance(source, pd.Series) or (
        isinstance(source, np.ndarray) and source.dtype.kind in "fiuO"
    )
    return source.tolist() if listable and source.dtype != np.float32 else None


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)


def plain_numbers(cells: list[Any] | None) -> np.ndarray | None:
    if cells is None or not all(
        is_empty(cell) or (type(cell) in _NUMBERS and abs(cell) < 2**53) for cell in cells
    ):
        return None
    mixed = len({type(cell) is bool for cell in cells if not is_empty(cell)}) > 1
    return None if mixed else np.array([np.nan if cell is None else cell for cell in cells], np.float64)


def plain_times(cells: list[Any] | None, spelling: TimeSpelling) -> np.ndarray | None:
    """As `spelling.read` gives them. None may be missing."""
    if cells is None or any(map(is_empty, cells)):
        return None
    if not spelling.dated:
        return plain_numbers(cells) if spelling.date_format == "number" else None
    if spelling.zone or spelling.offsets or spelling.date_format not in (None, *ORDERS):
        return None
    try:
        return np.array([(_moment(cell) - _EPOCH).total_seconds() for cell in cells])
    except (ValueError, TypeError):  # no date, or one with a zone
        return None


def _moment(cell: Any) -> datetime:
    if type(cell) in (datetime, pd.Timestamp) and not cell.microsecond:
        return cell
    text = cell.isoformat() if type(cell) is date else cell
    return datetime.fromisoformat(text if _ISO.fullmatch(text) else "")
