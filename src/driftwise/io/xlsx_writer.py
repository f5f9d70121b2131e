"""Rows to an Excel sheet. pandas would hold every cell in memory, and take `{=1+1}` for a formula."""

import io
import re
import tempfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import xlsxwriter

from driftwise.errors import DriftwiseError
from driftwise.io.delimited import DELIMITED
from driftwise.io.values import LITERAL, MIXED, decoded, plain_values

_MOST_ROWS, _MOST_COLUMNS, _MOST_LETTERS = 1_048_576, 16_384, 32_767
_SHORT_NUMBER = re.compile(r"(?=.{1,16}$)-?(0|[1-9][0-9]{0,10})(\.[0-9]*[1-9])?")
_FORMATS = {
    int: "0",
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class _Exact(float):
    """The library formats numbers with 16 digits, and a float may need 17."""

    def __format__(self, _spec: str) -> str:
        return repr(self)


def write_workbook(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    first, packed = next(batches), io.BytesIO()
    rows = chain([first.column_names], chain.from_iterable(map(_rows, chain([first], batches))))
    try:
        with (
            tempfile.TemporaryDirectory(prefix="driftwise-") as folder,
            xlsxwriter.Workbook(
                packed, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
            ) as book,
        ):
            sheet = book.add_worksheet("predictions")
            sheet.set_column(0, min(first.num_columns, _MOST_COLUMNS) - 1, 18)  # a narrower date shows as ###
            formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
            for number, row in enumerate(rows):
                if number >= _MOST_ROWS or len(row) > _MOST_COLUMNS:
                    raise DriftwiseError(
                        "There are more rows or columns than Excel holds. Write .csv or .parquet."
                    )
                for at, cell in enumerate(row):
                    if isinstance(cell, str):
                        _write_text(sheet, number, at, cell)
                    else:
                        sheet.write(number, at, cell, formats.get(type(cell)))
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError, which the caller explains
    file.write(packed.getbuffer())


def _rows(batch: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_cells, batch.schema, batch.columns), strict=True)


def _cells(field: pa.Field, cells: pa.ChunkedArray) -> list[Any]:
    """Values in their own type where Excel holds them unchanged, and as text where it does not."""
    values, cells = plain_values(cells), decoded(cells)
    if pa.types.is_temporal(cells.type):
        return [own if _is_held(own) else text for own, text in zip(_times(cells), values, strict=True)]
    if field.metadata == MIXED:
        return [_Exact(cell) if cell and _was_number(cell) else cell for cell in values]
    if field.metadata == DELIMITED or pa.types.is_decimal(field.type):
        return [float(cell) if cell and _SHORT_NUMBER.fullmatch(cell) else cell for cell in values]
    if pa.types.is_integer(cells.type):
        return [str(cell) if cell and abs(cell) >= 10**15 else cell for cell in values]
    return [_Exact(cell) if isinstance(cell, float) else cell for cell in values]


def _was_number(cell: str) -> bool:
    return LITERAL.fullmatch(cell) is not None and not re.fullmatch(r"[\[{].*|-?\d{16,}", cell, re.DOTALL)


def _times(cells: pa.ChunkedArray) -> list[Any]:
    """Python's dates, times and durations, or all None if they cannot hold these."""
    micro = [
        kind for kind in (pa.timestamp("us"), pa.time64("us"), pa.duration("us")) if kind.id == cells.type.id
    ]
    try:
        return (cells.cast(micro[0]) if micro and not getattr(cells.type, "tz", None) else cells).to_pylist()
    except (pa.ArrowInvalid, OverflowError, ValueError):
        return [None] * len(cells)


def _is_held(cell: Any) -> bool:
    """Excel has no zones, days before March 1900, negative durations or parts of a millisecond."""
    if isinstance(cell, timedelta):
        return cell >= timedelta() and cell.microseconds % 1000 == 0
    if isinstance(cell, date) and (cell.year, cell.month) < (1900, 3):
        return False
    plain = getattr(cell, "tzinfo", None) is None and getattr(cell, "microsecond", 0) % 1000 == 0
    return isinstance(cell, date | time) and plain


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    """Text stays text, so `=1+1` is never a formula."""
    if len(text) > _MOST_LETTERS:
        raise DriftwiseError(f"A cell in row {row} is longer than Excel holds. Write .csv or .parquet.")
    # The library takes text in these tags for ready-made XML; as a rich string it is escaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
