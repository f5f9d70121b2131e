"""Where the table is on a page: below the titles, and without empty rows, notes or totals."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import as_mask, is_text
from driftwise.data.parsing.dates import look_like_dates
from driftwise.data.table import fold_name
from driftwise.errors import DriftwiseError
from driftwise.wording import shown

ROWS_AT_THE_TOP = 200
_VALUE = re.compile(r"[\W_]*\d[\d\W_eETZ]*")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt\w*|totale|totaal)\b.{0,20}")
_NOTE = re.compile(r"(?s)[#*(].*|.*[^\W\d]{3}.*\s.*|[-=_]{3,}")
_ROWS_AT_THE_BOTTOM = 30


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date rather than a name."""
    return len(cell) < 50 and _VALUE.fullmatch(cell) is not None


def is_datum(cell: str) -> bool:
    """`is_value`, or a date with the name of its month."""
    return is_value(cell) or _is_date(cell)


def _is_date(cell: str) -> bool:
    return bool(cell.strip()) and look_like_dates(pa.array([cell.strip()]))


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


def tidied(batches: Iterator[pa.Table], time: Collection[str]) -> Iterator[pa.Table]:
    """The batches without empty rows, repeats of the header, or notes and totals at the end."""
    held = _without_spare_rows(next(batches))
    for batch in map(_without_spare_rows, batches):
        if batch.num_rows:
            if held.num_rows:
                yield held
            held = batch
    yield _without_footer(held, time)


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
    if blank.any():
        warn_about_rows("Skipped {rows} with only empty cells", int(blank.sum()))
    return batch.filter(~(blank | heading))


def _without_footer(batch: pa.Table, time: Collection[str]) -> pa.Table:
    last = batch.slice(max(0, batch.num_rows - _ROWS_AT_THE_BOTTOM))
    columns = [
        ["" if cell is None else str(cell).strip() for cell in cells.to_pylist()] for cells in last.columns
    ]
    rows, named = list(zip(*columns, strict=True)), set(map(fold_name, time))
    time_at = [at for at, name in enumerate(batch.column_names) if fold_name(name) in named]
    end = len(rows)
    while end > 1 and _is_footer(rows[end - 1], rows[0], time_at):
        end -= 1
    # Such rows higher up as well are data: Total may be a company.
    if end == len(rows) or any(_is_footer(row, rows[0], time_at) for row in rows[:end]):
        return batch
    first = shown(next(filter(None, rows[end])))
    warn_about_rows(f"Skipped {{rows}} of notes or totals below the table, from {first} on", len(rows) - end)
    return batch.slice(0, batch.num_rows - (len(rows) - end))


def _is_footer(row: Sequence[str], above: Sequence[str], time_at: list[int]) -> bool:
    """Whether a row is a total or a note. `above` is a row of the table."""
    cells = list(dict.fromkeys(filter(None, row)))  # a merged cell comes several times
    if not cells or len(row) < 3:
        return False
    if any(is_datum(row[at]) for at in time_at) if time_at else any(map(_is_date, cells)):
        return False
    if _TOTAL.fullmatch(cells[0]):
        fits_the_table = all(row) and not time_at and not is_datum(above[0]) and row[0] != row[1]
        return not fits_the_table and all(map(is_value, cells[1:]))
    return len(cells) == 1 and not cells[0][0].isdigit() and _NOTE.fullmatch(cells[0][:200]) is not None
