"""Excel and OpenDocument sheets."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from driftwise.data import capacity
from driftwise.data.table import fold_name, refuse_too_many_columns
from driftwise.errors import DriftwiseError, DriftwiseWarning, suggest
from driftwise.io.layout import ROWS_AT_THE_TOP, find_header, tidied
from driftwise.io.records import column_of
from driftwise.io.sources import BLOCK_BYTES, check_unpacked_size

# The place of a cell that has content. Cells that are only formatted take no memory.
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^<>]{0,200}(?<!/)>""")


def read_workbook(path: Path, sheet: str | None) -> Iterator[pa.Table]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            rows = _chosen_sheet(CalamineWorkbook.from_filelike(file), sheet)
    except (DriftwiseError, DriftwiseWarning, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is not an Exception
        raise DriftwiseError(
            f"Cannot read the workbook: {error}. If it opens in a spreadsheet, save it again without a "
            "password."
        ) from error
    at = find_header([[str(cell) for cell in row] for row in rows[:ROWS_AT_THE_TOP]])
    names = ["" if cell == "" else str(_value(cell)) for cell in rows[at]]
    refuse_too_many_columns(len(names))
    columns = [
        column_of(name, [_value(row[place]) for row in rows[at + 1 :]]) for place, name in enumerate(names)
    ]
    yield from tidied(iter([pa.Table.from_arrays(columns, names)]))


def _value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _chosen_sheet(workbook: CalamineWorkbook, sheet: str | None) -> list[list[Any]]:
    names = workbook.sheet_names
    if sheet is not None:
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        name = (numbered | {fold_name(name): name for name in names}).get(fold_name(sheet))
        if name is None:
            raise DriftwiseError(f"There is no sheet {sheet!r}. {suggest(sheet, names)}")
        return workbook.get_sheet_by_name(name).to_python()
    sheets = [
        workbook.get_sheet_by_name(about.name)
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    filled = [page for page in sheets if page.height]
    tables = [page for page in filled if page.height > 1 and page.width > 1] or filled
    if len(tables) > 1:
        others = ", ".join(repr(page.name) for page in tables[1:])
        message = f"Read the sheet {tables[0].name!r}, and not {others}. Choose with --sheet."
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return tables[0].to_python() if tables else []


def _check_size(path: Path) -> None:
    """The reader holds a sheet's whole rectangle, so one far cell could use up the memory."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(size, path.stat().st_size)
        if size > capacity.MOST_WORKBOOK_BYTES:
            raise DriftwiseError(
                f"The workbook unpacks to more than {capacity.MOST_WORKBOOK_BYTES >> 30} GiB, the limit. "
                "Save it as CSV."
            )
        if "xl/workbook.bin" in archive.namelist():
            raise DriftwiseError("Binary workbooks (.xlsb) are not read. Save it as .xlsx or CSV.")
        cells = 0
        for member in archive.infolist():
            with archive.open(member) as file:
                cells += _cells_spanned(file)
    if cells > capacity.MOST_SHEET_CELLS:
        raise DriftwiseError(
            f"The sheets span {cells:,} cells, and the limit is {capacity.MOST_SHEET_CELLS:,}. "
            "Delete stray cells far from the table, or save it as CSV."
        )


def _cells_spanned(file: IO[bytes]) -> int:
    height, width, overlap = 0, 0, b""
    while block := file.read(BLOCK_BYTES):
        if places := _FILLED_CELL.findall(overlap + block):
            columns, rows = map(set, zip(*places, strict=True))
            height = max(height, *(int(row[:12]) for row in rows))
            width = max(width, *map(_column_number, columns))
        overlap = block[-300:]
    return height * width


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[:8].upper()[::-1]))
