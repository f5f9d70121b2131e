"""Which encoders each input column gets, or the reason why it gets none."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise.data.parsing.cells import CODE, MOST_STRAY_TEXT, is_missing, is_text, matches
from driftwise.data.parsing.numbers import likelier_mark
from driftwise.data.table import RawColumn, Table
from driftwise.features.category_column import MOST_CATEGORIES, CategoryEncoder
from driftwise.features.column_encoder import ColumnContext, ColumnEncoder, DerivedEncoder, Encoded
from driftwise.features.date_column import DateEncoder
from driftwise.features.history_column import HistoryEncoder
from driftwise.features.number_column import ODD_SHARE, NumberEncoder, offset_and_scale, read_with_limits
from driftwise.features.roles import holds_dates, holds_entities, holds_text
from driftwise.features.text_column import TextEncoder

_FEW_VALUES = 12
_WHOLE_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class Treatment:
    """What becomes of a column: an encoder of its cells, a derived one with its training rows, or both.

    Each is a reason instead where it was tried and is of no use.
    """

    plain: ColumnEncoder | str
    derived: tuple[DerivedEncoder, Encoded] | str = ""


def fit_encoders(
    columns: list[RawColumn], context: ColumnContext, chosen: Mapping[str, Any]
) -> Iterator[tuple[RawColumn, Treatment]]:
    """Each column with its treatment. `columns` is emptied, to let each go in turn."""
    marks, usual = ({}, context.decimal) if context.decimal else marks_shown(columns)
    while columns:
        column = columns.pop(0)
        known = replace(context, decimal=marks.get(column.name, usual))
        yield column, _treatment(column, known, chosen.get(column.name))


def _treatment(column: RawColumn, context: ColumnContext, chosen: Any) -> Treatment:
    declared = chosen or (CategoryEncoder if column.categorical else None)
    kind = declared or guessed_kind(column, context)
    if isinstance(kind, str):
        return Treatment(kind)
    if kind in (DateEncoder, TextEncoder):
        return Treatment("", kind.fit(column, context))
    plain = kind.fit(column, replace(context, declared=declared is not None))
    numeric = kind is NumberEncoder
    if chosen is NumberEncoder or column.holds_durations or not holds_entities(column, context, numeric):
        return Treatment(plain)
    history = HistoryEncoder.fit(column, context)
    if isinstance(plain, CategoryEncoder) and len(plain.categories) == MOST_CATEGORIES:
        plain = plain if isinstance(history, str) else plain.only_common(column)
    return Treatment(plain, history)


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
            mark = marks_shown(others)[1]
        return mark or numbers.implied_mark(column.name, table.separator)


def has_codes(cells: pa.Array) -> bool:
    """Whether any digits start with a zero, in a column that is not mostly fractions."""
    if not is_text(cells) or matches(cells[:200], r".*\d[.,]\d.*").sum() > min(len(cells), 200) / 2:
        return False
    return bool(matches(cells.unique(), rf"\s*{CODE}\s*").any())


def guessed_kind(column: RawColumn, context: ColumnContext) -> Any:
    """The class of an encoder, or the reason for none."""
    if pa.types.is_nested(column.cells.type):
        return "lists or records"
    if column.holds_durations:
        return NumberEncoder
    if holds_dates(column, context):
        return DateEncoder
    if not mostly_numbers(column):
        return TextEncoder if holds_text(column) else CategoryEncoder
    if _padded_with_zeros(column):
        return CategoryEncoder
    values, stray = column.numbers.read()
    if len(stray) > max(1, ODD_SHARE * len(values)) and len(column.distinct[0]) <= _FEW_VALUES:
        return CategoryEncoder  # 1, 2, 3 and 4+
    return CategoryEncoder if _would_lose_digits(column, values[np.isfinite(values)]) else NumberEncoder


def mostly_numbers(column: RawColumn) -> bool:
    values, stray = column.numbers.read()
    if len(stray) and len(np.unique(values[:2000])) > _FEW_VALUES:  # <25 and >40 alone are categories
        values, stray = read_with_limits(column)
    return len(stray) <= MOST_STRAY_TEXT * (len(stray) + int((~np.isnan(values)).sum()))


def _padded_with_zeros(column: RawColumn) -> bool:
    """Whether more than an odd cell has a leading zero. Among codes of one length, two are enough."""
    if not has_codes(column.cells):
        return False
    text, index = column.distinct
    lengths = {len(cell) for cell in text.filter(matches(text, r"\d+")).to_pylist()}
    one_length = len(lengths) == 1 and min(lengths) > 2
    return matches(text, CODE)[index].sum() > (1 if one_length else max(1, ODD_SHARE * len(index)))


def _would_lose_digits(column: RawColumn, values: np.ndarray) -> bool:
    """Whether these are long whole numbers that recur, as codes do, and of which some would become one."""
    if not _WHOLE_IN_FLOAT32 < np.abs(values).max(initial=0) < 1e38 or (values % 1).any():
        return False
    n_codes, rounded = int((~is_missing(column.distinct[0])).sum()), np.unique(values)
    if 2 * len(rounded) <= n_codes:  # more digits than even float64 holds
        return True
    offset = offset_and_scale(values[:: max(1, len(values) // 10_000)])[0]
    n_kept = len(np.unique((rounded - offset).astype(np.float32)))
    merging = n_kept < n_codes if n_codes <= MOST_CATEGORIES else 2 * n_kept <= n_codes
    return merging and 2 * n_codes <= len(values)
