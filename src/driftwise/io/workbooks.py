"""Excel and OpenDocument sheets."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from driftwise.data import capacity
from driftwise.data.table import fold_name, refuse_too_many_columns
from driftwise.errors import DriftwiseError, DriftwiseWarning, suggest
from driftwise.io.layout import ROWS_AT_THE_TOP, find_header, whole_header
from driftwise.io.sources import BLOCK_BYTES, check_unpacked_size
from driftwise.io.values import column_of, field_for, kind_of
from driftwise.wording import listed, shown

Range = tuple[range, range]
"""Rows and columns, counted from the sheet's first filled ones."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The place of a cell that has content. Cells that are only formatted take no memory.
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^<>]{0,200}(?<!/)>""")
# The reader leaves an OpenDocument duration as this text, unless it could be a time of day.
_DURATION = re.compile(r"(-?)P(?:(\d{1,5})D)?T(\d{1,6})H(\d\d?)M(\d\d?(?:\.\d+)?)S")


def merged_ranges(path: Path, page: CalamineSheet) -> list[Range]:
    if page.start is None:
        return []
    first_row, first_column = page.start
    corners = _open_document_ranges(path, page.name) if _is_open_document(path) else page.merged_cell_ranges
    return [
        (
            range(top - first_row, min(bottom + 1 - first_row, page.height)),
            range(left - first_column, min(right + 1 - first_column, page.width)),
        )
        for (top, left), (bottom, right) in corners
        if 0 <= top - first_row < page.height and 0 <= left - first_column < page.width
    ]


def fill_down(rows: list[list[Any]], ranges: list[Range]) -> None:
    for down, across in ranges:
        for row in down:
            rows[row][across.start] = rows[down.start][across.start]


def fill_across(rows: list[list[Any]], ranges: list[Range]) -> None:
    """After `fill_down`. A cell as wide as the table is a caption, and no column's value."""
    for down, across in ranges:
        for row in down if len(across) < len(rows[0]) else ():
            rows[row][across.start : across.stop] = [rows[row][across.start]] * len(across)


def _is_open_document(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, "content.xml").exists()


def _open_document_ranges(path: Path, sheet: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The corners of the merged cells in an .ods file, which the workbook's reader does not report."""
    name, row = None, 0
    with zipfile.Path(path, "content.xml").open("rb") as file:
        for event, element in iterparse(file, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                name, row = element.get(f"{_TABLE}name"), 0
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element if name == sheet else ():
                    height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                    if height * width > 1:
                        yield (row, column), (row + height - 1, column + width - 1)
                    column += _count(cell, "columns-repeated")
                row += _count(element, "rows-repeated")
                element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def read_sheets(path: Path, sheet: str | None, wanted: Collection[str]) -> dict[str, pa.Table]:
    """The sheet that the user named, or else all that hold the table, by name.

    A sheet that lacks `wanted` columns which another has is some other table, and is named in a warning.
    """
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            pages = _sheets(CalamineWorkbook.from_filelike(file), sheet, not _is_open_document(path))
        cells = {page.name: (page.to_python(), merged_ranges(path, page)) for page in pages}
    except (DriftwiseError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is not an Exception
        raise DriftwiseError(
            f"Cannot read the workbook: {error}. If it opens in a spreadsheet, save it again without a "
            "password."
        ) from error
    tables = {name: _table(*page, wanted) for name, page in (cells or {"": ([], [])}).items()}
    headers = {name: set(map(fold_name, table.column_names)) for name, table in tables.items()}
    n_wanted = {name: len(header & set(map(fold_name, wanted))) for name, header in headers.items()}
    chosen = [name for name in tables if n_wanted[name] == max(n_wanted.values())]
    # A sheet with most of the table's columns is a part of it in which one was renamed.
    usual = headers[chosen[0]]
    parts = [name for name in tables if name in chosen or len(headers[name] & usual) > max(2, len(usual) / 2)]
    if any(headers[name] != usual for name in parts):
        raise DriftwiseError(
            f"The sheets {listed([*map(shown, parts)])} hold tables with different columns. Choose one with "
            "--sheet, or make their headers agree."
        )
    if others := [shown(name) for name in tables if name not in chosen]:
        message = f"Passed over {listed(others)}, since the columns that are needed are on another sheet."
        warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return {name: tables[name] for name in chosen}


def _table(rows: list[list[Any]], merged: Any, wanted: Collection[str]) -> pa.Table:
    def top() -> list[list[str]]:
        return [["" if cell == "" else str(_value(cell)) for cell in row] for row in rows[:ROWS_AT_THE_TOP]]

    fill_down(rows, merged)
    at = find_header(top())
    fill_across(rows, merged)  # only now, or a title would pass for the header
    while any(at in down and at + 1 in down for down, _ in merged):  # names that are two rows high
        at += 1
    names, at = whole_header(top(), at, wanted)
    refuse_too_many_columns(len(names))
    fields, columns = [], []
    for place, name in enumerate(names):
        values = _values([row[place] for row in rows[at + 1 :]])
        fields.append(field_for(name, set(map(kind_of, values))))
        columns.append(column_of(fields[-1], values))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _values(cells: list[Any]) -> list[Any]:
    values = list(map(_value, cells))
    if timedelta not in map(type, values):
        return values
    # Among durations, one shorter than a day comes as a time of day.
    return [
        datetime.combine(datetime.min, cell) - datetime.min if type(cell) is time else cell for cell in values
    ]


def _value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if isinstance(cell, str) and (found := _DURATION.fullmatch(cell)):
        days, hours, minutes, seconds = map(float, found.groups("0")[1:])
        return timedelta(days, seconds, minutes=minutes, hours=hours) * (-1 if found[1] else 1)
    return None if cell == "" else cell


def _sheets(workbook: CalamineWorkbook, sheet: str | None, merged: bool) -> list[CalamineSheet]:
    names = workbook.sheet_names
    if sheet is not None:
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        name = (numbered | {fold_name(name): name for name in names}).get(fold_name(sheet))
        if name is None:
            raise DriftwiseError(f"There is no sheet {sheet!r}. {suggest(sheet, names)}")
        return [workbook.get_sheet_by_name(name, load_merged_cells=merged)]
    sheets = [
        workbook.get_sheet_by_name(about.name, load_merged_cells=merged)
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    filled = [page for page in sheets if page.height]
    return [page for page in filled if page.height > 1 and page.width > 1] or filled[:1]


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
