"""Where the table is on a page: below the titles, and without empty rows, notes or totals."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import as_mask, is_text
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.wording import shown

ROWS_AT_THE_TOP = 200
_VALUE = re.compile(r"[\W_]*\d[\d\W_eETZ]*")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt\w*|totale|totaal)\b.{0,20}")
_NOTE = re.compile(r"(?s)[#*(].*|.*[^\W\d]{3}.*\s.*|[-=_]{3,}")
_ROWS_AT_THE_BOTTOM = 30


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date rather than a name."""
    return len(cell) < 50 and _VALUE.fullmatch(cell) is not None


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header among the first rows of a page."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise DriftwiseError("The file is empty. Give a table with a header and rows.")
    sizes = [len(cells) for cells in filled if cells]
    used = max(sizes[len(sizes) // 2 :])
    narrow: list[int] = []
    for at, cells in enumerate(filled):
        if not cells or (cells[0].startswith("#") and len(cells) < used):
            continue
        if len(cells) >= used or len(cells) > max(2, used / 2):
            # Values here mean that the header was above, and lacks some names.
            if narrow and any(map(is_value, cells)) and not _counts_up(cells):
                return max(reversed(narrow), key=lambda above: len(filled[above]))
            return at + 1 if _is_caption(cells, filled[at + 1 : at + 3]) else at
        if len(cells) > 1:
            narrow.append(at)
    return next(at for at, cells in enumerate(filled) if cells)


def _counts_up(cells: list[str]) -> bool:
    """Whether the values in a row are names such as 0, 1, 2 or 2021, 2022."""
    values = [cell for cell in cells if is_value(cell)]
    if len(values) < 2 or not all(value.isdecimal() for value in values):
        return False
    return bool((np.diff([float(value) for value in values]) == 1).all())


def _is_caption(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a wide row is a title after all: a wider row of names follows, and then values."""
    if len(below) < 2 or len(below[0]) <= len(cells):
        return False
    return not any(map(is_value, below[0])) and any(map(is_value, below[1]))


def tidied(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The batches without empty rows, repeats of the header, or notes and totals at the end."""
    held = _without_spare_rows(next(batches))
    for batch in map(_without_spare_rows, batches):
        if batch.num_rows:
            if held.num_rows:
                yield held
            held = batch
    yield _without_footer(held)


def _without_spare_rows(batch: pa.Table) -> pa.Table:
    blank, heading = np.ones(batch.num_rows, bool), np.full(batch.num_rows, batch.num_columns > 1)
    for name, cells in zip(batch.column_names, batch.columns, strict=True):
        if is_text(cells):
            trimmed = pc.fill_null(pc.utf8_trim(cells, " \t\xa0\ufeff"), "")
            blank &= as_mask(pc.equal(trimmed, ""))
            heading &= as_mask(pc.equal(trimmed, name.strip()))
        else:
            blank &= as_mask(cells.is_null())
            heading[:] = False
        if not (blank.any() or heading.any()):
            return batch
    if (repeats := int((heading & ~blank).sum())) > 0:
        warn_about_rows("Skipped {rows} repeating the header", repeats)
    return batch.filter(~(blank | heading))


def _without_footer(batch: pa.Table) -> pa.Table:
    last = batch.slice(max(0, batch.num_rows - _ROWS_AT_THE_BOTTOM))
    columns = [cells.to_pylist() for cells in last.columns]
    rows = [
        [text for cell in row if cell is not None and (text := str(cell).strip())]
        for row in zip(*columns, strict=True)
    ]
    end = len(rows)
    while end > 1 and _is_footer(rows[end - 1], batch.num_columns):
        end -= 1
    # Such rows higher up as well are data: Total may be a company.
    if end == len(rows) or any(_is_footer(row, batch.num_columns) for row in rows[:end]):
        return batch
    message = f"Skipped notes or totals below the table, from {shown(rows[end][0])} on."
    warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return batch.slice(0, batch.num_rows - (len(rows) - end))


def _is_footer(cells: list[str], width: int) -> bool:
    if not cells or width < 3:
        return False
    if _TOTAL.fullmatch(cells[0]):
        return all(map(is_value, cells[1:]))
    return len(cells) == 1 and not cells[0][0].isdigit() and _NOTE.fullmatch(cells[0][:200]) is not None
