"""Whether a column holds numbers, and with which decimal mark."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import CODE, MOST_STRAY_TEXT, as_text, is_missing, is_text, matches
from driftwise.data.parsing.numbers import likelier_mark, read_numbers
from driftwise.data.table import RawColumn, Table
from driftwise.errors import DriftwiseError
from driftwise.wording import counted

# Up to this share of the rows, and always a single one, are odd cells that say nothing of the column.
ODD_SHARE = 0.01
# A column of up to so many values is a scale of levels, such as months or ratings.
FEW_VALUES = 12


def mostly_numbers(column: RawColumn) -> bool:
    values, stray = column.numbers.read()
    if len(stray) and len(np.unique(values[:2000])) > FEW_VALUES:  # <25 and >40 alone are categories
        values, stray = read_with_limits(column)
    return len(stray) <= MOST_STRAY_TEXT * (len(stray) + int((~np.isnan(values)).sum()))


def read_with_limits(column: RawColumn, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """As `Numbers.read`, with >130, <0.5 and 65+ at their limits: such a cell is anything but empty."""
    values, stray = column.numbers.read(decimal)
    if not len(stray) or not is_text(column.cells):
        return values, stray
    bare = pc.replace_substring_regex(column.cells.take(stray), r"^\s*[<>≤≥]=?\s*|\+\s*$", "")
    values = values.copy()
    values[stray] = read_numbers(bare, decimal)[0]
    return values, stray[np.isnan(values[stray])]


def refuse_unread_values(column: RawColumn, unread: np.ndarray, kind: str, new_rows: bool = False) -> None:
    """A word may stand for no value. Cells with digits are values, and only an odd one may be lost."""
    if not len(unread):
        return
    n_filled = int((~column.empty).sum())
    lost = unread[matches(as_text(column.cells.take(unread)), r"(?s).*\d.*")]
    if new_rows and len(unread) > MOST_STRAY_TEXT * n_filled and (len(unread) > 1 or n_filled == 1):
        lost = unread
    elif len(lost) <= max(1, ODD_SHARE * n_filled):
        return
    fix = (
        "or leave them empty"
        if new_rows
        else "name those that mean no value with --missing, or give --categorical"
    )
    raise DriftwiseError(
        f"Column {column.name!r} {'held' if new_rows else 'holds'} {kind}{' in training' * new_rows}, but "
        f"has other text in {counted(len(lost), 'row')}, such as {column.cite(int(lost[0]))}. Write them as "
        f"plain {kind}, {fix}."
    )


def marks_shown(columns: list[RawColumn]) -> tuple[dict[str, str], str | None]:
    """The decimal mark of each column of numbers that proves its own, and the mark that most of them show."""
    marks = {one.name: one.numbers.mark for one in columns if one.numbers.mark and mostly_numbers(one)}
    return marks, likelier_mark(*map(list(marks.values()).count, ".,"))


@dataclass(frozen=True)
class DecimalClues:
    """What settles the decimal mark of numbers that belong with a table, as its target does.

    Attributes:
        given: the mark that the user named.
        skipped: the names of the columns that have another role, such as the time.
    """

    table: Table
    given: str | None = None
    skipped: Collection[str | None] = ()

    def mark_for(self, column: RawColumn) -> str:
        """By the same steps as for one of the table's own columns."""
        table, numbers = self.table, column.numbers
        mark = self.given or numbers.mark
        if mark is None and len(numbers.doubtful):
            others = [table.raw(at) for at, name in enumerate(table.names) if name not in self.skipped]
            mark = _borrowed(column, marks_shown(others)[1])
        return mark or numbers.implied_mark(column.name, table.separator)


def has_codes(cells: pa.Array) -> bool:
    """Whether any digits start with a zero, in a column that is not mostly fractions."""
    if not is_text(cells) or matches(cells[:200], r".*\d[.,]\d.*").sum() > min(len(cells), 200) / 2:
        return False
    return bool(matches(cells.unique(), rf"\s*{CODE}\s*").any())


def offset_and_scale(sample: np.ndarray) -> tuple[float, float]:
    low, middle, high = map(float, np.percentile(sample, [5, 50, 95], method="nearest"))
    spread = high / 2 - low / 2
    offset = middle if 0 < spread < 1e-5 * abs(middle) else 0.0
    return offset, spread if spread > 1e15 or 1e-300 < spread < 1e-20 else 1.0


def marks_of(columns: list[RawColumn], given: str | None) -> dict[str, str | None]:
    """Each one's decimal mark: the user's, its own, or that of most of the others."""
    marks, usual = ({}, given) if given else marks_shown(columns)
    return {column.name: marks.get(column.name) or (given or _borrowed(column, usual)) for column in columns}


def _borrowed(column: RawColumn, mark: str | None) -> str | None:
    """Between commas, a cell such as "5,3" may be a list, and no sign that every 3.456 beside it is 3456."""
    if mark == column.table.separator == "," and len(column.numbers.doubtful):
        text = column.distinct[0].filter(~is_missing(column.distinct[0]))
        if matches(text, r"[+-]?\d+\.\d{3}").all():
            raise DriftwiseError(
                f"Column {column.name!r} has numbers such as {column.cite(int(column.empty.argmin()))}, and "
                "other columns seem to have decimal commas. Say which the mark is, with --decimal."
            )
    return mark


def whole_numbers(column: RawColumn) -> np.ndarray | None:
    """NaN where it has none; None if it holds anything else."""
    if column.holds_durations or not mostly_numbers(column) or column.numbers.has_fractions():
        return None
    values = column.numbers.read()[0]
    return np.where(np.isfinite(values), values, np.nan)
