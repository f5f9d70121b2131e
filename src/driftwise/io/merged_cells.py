"""Merged cells of a sheet, whose value holds for their whole range."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from python_calamine import CalamineSheet

Range = tuple[range, range]
"""Rows and columns, counted from the sheet's first filled ones."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def merged_ranges(path: Path, page: CalamineSheet) -> list[Range]:
    if page.start is None:
        return []
    first_row, first_column = page.start
    return [
        (
            range(top - first_row, min(bottom + 1 - first_row, page.height)),
            range(left - first_column, min(right + 1 - first_column, page.width)),
        )
        for (top, left), (bottom, right) in page.merged_cell_ranges or _open_document_ranges(path, page.name)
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


def _open_document_ranges(path: Path, sheet: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The corners of the merged cells in an .ods file, which the workbook's reader does not report."""
    if not zipfile.is_zipfile(path) or not (content := zipfile.Path(path, "content.xml")).exists():
        return
    name, row = None, 0
    with content.open("rb") as file:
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
