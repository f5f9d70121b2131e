"""Where the table is on a page: below the titles, and without empty rows, notes or totals."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import MISSING_MARKS, MISSING_WORDS, as_mask, is_text, matches
from driftwise.data.parsing.dates import look_like_dates, look_like_times
from driftwise.data.table import fold_name
from driftwise.errors import DriftwiseError
from driftwise.wording import listed, shown

ROWS_AT_THE_TOP = 200
_VALUE = re.compile(r"[\W_]*\d[\d\W_eETZ]*")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt\w*|totale|totaal)\b.{0,20}")
_NOTE = re.compile(r"(?s)[#*(].*|.*[^\W\d]{3}.*\s.*|[-=_]{3,}")
_ROWS_AT_THE_BOTTOM = 30
_MOST_HEADER_ROWS, _ROWS_SAMPLED, _COLUMNS_SAMPLED = 12, 40, 12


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


def whole_header(rows: Sequence[Sequence[str]], first: int, wanted: Collection[str]) -> tuple[list[str], int]:
    """The columns' names, and the header's last row: units, codes or further names may follow its `first`.

    Each column has the name that is `wanted`, or else the one in the row that has most of those.
    """
    _refuse_data_as_names(rows[first], rows[first + 1 :], wanted)
    last, width = _last_of_header(rows, first), len(rows[first])
    _refuse_tables_side_by_side(rows[first])
    if last == first:
        return list(rows[first]), first
    asked = set(map(fold_name, wanted))
    header = [[*row[:width], *[""] * (width - len(row))] for row in rows[first : last + 1]]
    header.sort(key=lambda row: -len(asked & set(map(fold_name, row))))
    names = [
        next((cell for cell in cells if fold_name(cell) in asked), next(filter(str.strip, cells), ""))
        for cells in zip(*header, strict=True)
    ]
    return names, last


def _last_of_header(rows: Sequence[Sequence[str]], first: int) -> int:
    below = [row for row in rows[first + 1 :] if any(row)]
    width = len(rows[first])
    body = [row for row in below[min(_MOST_HEADER_ROWS, len(below) // 2) :] if len(row) == width]
    places, dated = _columns_of_data(body := body[:_ROWS_SAMPLED])
    known = [{cell for cell in cells if _is_word(cell.strip())} for cells in zip(*body, strict=True)]
    last, labelled = first, []
    for at in range(first + 1, min(len(rows), first + 1 + _MOST_HEADER_ROWS)):
        cells = [rows[at][place].strip() if place < len(rows[at]) else "" for place in places]
        n_data = sum(map(is_datum, cells))
        if n_data and (not dated or any(_is_time(cells[places.index(place)]) for place in dated)):
            break
        if any(map(set.__contains__, known, rows[at])):  # a word that comes again in its column is data
            break
        if "".join(rows[at]).startswith("# "):
            continue
        if not n_data and sum(map(_is_word, cells)) >= (1 if dated else 2):
            last = at
        elif dated[:1] == [0] and _is_word(cells[0]) and not re.search(r"\d", cells[0]):
            labelled.append((at, cells))  # such as Count,80,80 where the time should be
    # One alone may be data with a bad time, unless it says the same of every column.
    alike = any(len(cells) > 2 and len(set(cells[1:])) == 1 for _, cells in labelled)
    if labelled and (last > first or alike or len({cells[0] for _, cells in labelled}) > 1):
        warn_about_rows("Skipped {rows} describing the columns", len(labelled), shown(labelled[0][1][0]))
        return max(last, labelled[-1][0])
    return last


def _is_time(cell: str) -> bool:
    return is_datum(cell) or look_like_times(pa.array([cell]))


def _refuse_data_as_names(
    names: Sequence[str], below: Sequence[Sequence[str]], wanted: Collection[str]
) -> None:
    """Names may be numbers too, but then they rise, or one is a word that its column does not repeat."""
    names = [name.strip() for name in names]
    body = [row for row in below if len(row) == len(names)]
    places, dated = _columns_of_data(body[:_ROWS_SAMPLED])
    values = [names[at] for at in places if _is_time(names[at]) or _is_word(names[at])]
    if not values or not all(map(_is_time, values)) or _counts_up(values):
        return
    if not any(look_like_times(pa.array([names[at]])) for at in dated):
        columns = zip(names, zip(*body, strict=True), strict=True)
        if any(_is_word(name) and name not in map(str.strip, cells) for name, cells in columns):
            return
        rising = all(map(str.isdecimal, values)) and sorted(set(values), key=int) == values
        if (rising and len(values) > 2) or (wanted and set(wanted) <= set(names)):
            return
    raise DriftwiseError(
        f"The table has no header: its first line is data, with {listed([*map(shown, values)])}. Put a line "
        "with the columns' names above it."
    )


def _columns_of_data(rows: Sequence[Sequence[str]]) -> tuple[list[int], list[int]]:
    """The first few columns that hold numbers or dates in nearly all these rows, and those of dates."""
    places: list[int] = []
    dated = []
    for at, column in enumerate(zip(*rows, strict=True) if len(rows) >= 3 else ()):
        cells = [cell.strip() for cell in column if _is_word(cell.strip()) or is_value(cell.strip())]
        if len(places) == _COLUMNS_SAMPLED or len(cells) < len(rows) / 2:
            continue
        values = np.mean([*map(is_value, cells)]) >= 0.9
        years = at == 0 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
        if years or ((values or at < _COLUMNS_SAMPLED) and look_like_times(pa.array(cells))):
            dated.append(at)
        if values or at in dated:
            places.append(at)
    return places, dated


def _is_word(cell: str) -> bool:
    """Text that is no number, and no way to write a missing one."""
    return not is_value(cell) and cell.lower() not in MISSING_WORDS | MISSING_MARKS


def _refuse_tables_side_by_side(header: Sequence[str]) -> None:
    blocks = [tuple(names) for named, names in groupby(map(fold_name, header), bool) if named]
    if len(blocks) > 1 and len(blocks[0]) > 1 and set(blocks) == {blocks[0]}:
        raise DriftwiseError(
            f"The header's names come {len(blocks)} times, so there are tables side by side. Put their rows "
            "under one header, or give each a file of its own."
        )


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
    batches = map(_without_spare_rows, _of_one_table(batches))
    held = next(batches)
    for batch in batches:
        if batch.num_rows:
            if held.num_rows:
                yield held
            held = batch
    yield _without_footer(held, time)


def _of_one_table(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Refuses another table below the first: it has names where the first has data, or a title over them."""
    first = next(batches)
    places, _ = _columns_of_data(_as_rows(first.slice(0, _ROWS_SAMPLED)))
    n_before = 0
    for batch in chain([first], batches):
        for row in _rows_of_words(batch, places):
            [names], later = _as_rows(batch.slice(row, 1)), _as_rows(batch.slice(row + 1, 3))
            above = [one for one in _as_rows(batch.slice(max(0, row - 3), min(row, 3))) if any(one)][-1:]
            if list(names) == [name.strip() for name in batch.column_names]:
                titled = any(len({*one} - {""}) == 1 and _is_word(max(one)) for one in above)
                another = titled and not _is_date(max(above[0]))
            else:
                another = len({names[at] for at in places if _is_word(names[at])}) > 1
            if another and any(is_value(one[at]) for one in later for at in places):
                raise DriftwiseError(
                    "A second table starts below the first, with the names "
                    f"{listed([*map(shown, filter(None, names))])} after row {n_before + row}. Delete it, "
                    "or give each table a file of its own."
                )
        n_before += batch.num_rows
        yield batch


def _rows_of_words(batch: pa.Table, places: list[int]) -> list[int]:
    """The first few rows that have no number or date in any of these columns, and a word in one."""
    rows, worded = np.arange(batch.num_rows), np.zeros(batch.num_rows, bool)
    for cells in batch.select(places).columns:
        cells = cells if len(rows) == batch.num_rows else cells.take(rows)
        words = matches(cells, r"(?s)\s*\pL.*") if is_text(cells) else np.zeros(len(rows), bool)
        worded[rows[words]] = True
        rows = rows[words | as_mask(cells.is_null())]
    return rows[worded[rows]][:ROWS_AT_THE_TOP].tolist()


def _as_rows(batch: pa.Table) -> list[tuple[str, ...]]:
    columns = (
        ["" if cell is None else str(cell).strip() for cell in cells.to_pylist()] for cells in batch.columns
    )
    return list(zip(*columns, strict=True))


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
    rows = _as_rows(batch.slice(max(0, batch.num_rows - _ROWS_AT_THE_BOTTOM)))
    named = set(map(fold_name, time))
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
