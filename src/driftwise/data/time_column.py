"""Where the rows' times are: in a column, in several, in a pandas index, or only in their order."""

import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing import date_parts, dates
from driftwise.data.parsing.cells import as_mask, as_text, distinct, is_missing, is_number, is_text, matches
from driftwise.data.parsing.date_parts import joined_date
from driftwise.data.parsing.dates import DAY, Stamps
from driftwise.data.parsing.numbers import read_numbers
from driftwise.data.table import Columns, RawColumn, Table, fold_name
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.wording import listed, shown

FISCAL, SUNDAY_WEEKS = "fiscal-year", "sunday-weeks"

_CELLS_SAMPLED = 200
_PLAIN_TIME_NAMES = {
    "date",
    "datetime",
    "time",
    "timestamp",
    "day",
    "week",
    "month",
    "quarter",
    "datum",
    "fecha",
    "ds",
}
_TIME_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha|timestamp)(?![a-z])|^(year|month|time)$)|[a-z]Date")
_DIGITS_OF_A_TIME = r"(?:19|20)\d\d(?:[01]\d(?:[0-3]\d)?)?|1\d{9}(?:\d{3})?|[34]\d{4}"
DIGITS_OF_A_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_ROWS_FOR_EACH_STRAY = 100
_TIMES_THE_WIDEST_GAP = 5
_YEAR = 365 * DAY


@dataclass(frozen=True)
class TimeColumn(RawColumn):
    """The cells that give each row its time."""

    _readings: dict[str, Stamps] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, positions: list[int]) -> Self:
        names = [table.names[at] for at in positions]
        columns = [table.column(at, as_time=True) for at in positions]
        cells = columns[0] if len(columns) == 1 else joined_date(names, columns)
        if pa.types.is_float32(cells.type):  # so that 0.1 stays 0.1
            cells = as_text(cells).cast(pa.float64())
        return cls(",".join(names), cells, table)

    @classmethod
    def called(cls, table: Table, names: tuple[str, ...]) -> Self:
        """From the `time_names` of this table."""
        table = table.with_index()
        return cls.of(table, [table.names.index(name) for name in names])

    @classmethod
    def from_values(cls, name: str, times: Any) -> Self:
        return cls.of(Table((name,), (times,), len(times)), [0])

    def take(self, rows: np.ndarray) -> Self:
        table = self.table.take(rows)
        return self if table is self.table else type(self)(self.name, self.cells.take(rows), table)

    @cached_property
    def present(self) -> np.ndarray:
        if is_number(self.cells) or pa.types.is_temporal(self.cells.type):
            return as_mask(self.cells.is_valid())
        return as_mask(self.text[0].is_valid())[self.text[1]]

    @cached_property
    def text(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct cells as dates are read from them, null where missing, and each row's index."""
        floats = pa.types.is_floating(self.cells.type)  # 20240315.0, from a column with gaps
        text, index = distinct(self.cells.cast(pa.int64(), safe=False) if floats else self.cells)
        text = pc.if_else(is_missing(text) | matches(text, "-?infinity"), None, text)
        return pc.replace_substring_regex(text, r"^'|^(\d+)\.0$", r"\1"), index

    @property
    def numeric(self) -> bool:
        values, stray = read_numbers(self.cells.filter(self.present)[:1000])
        return len(stray) <= np.isfinite(values).sum()

    @property
    def counts_weeks_from_sunday(self) -> bool:
        """Whether the cells say that they are weeks, and only weeks from Sunday fit them."""
        marked = is_text(self.cells) and matches(self.text[0], ".*[Ww]53").any()
        return bool(marked and self.needs_sunday_weeks)

    @property
    def needs_sunday_weeks(self) -> bool:
        """Whether the cells may be weeks, with a week 53 that ISO lacks and that health statistics have."""
        weeks = self.text[0].drop_null()
        iso, sunday = (np.isfinite(dates.read_weeks(weeks, way).seconds).all() for way in (False, True))
        return bool(sunday and not iso)

    def dates(self, date_format: str) -> Stamps:
        """The distinct cells, read by a `strptime` format, as fiscal years, as weeks or in an order."""
        if date_format in self._readings:
            return self._readings[date_format]
        if date_format == FISCAL:
            self._readings[FISCAL] = dates.read_formatted(date_parts.as_calendar(self.text[0]), "%Y-%m")
        elif date_format == SUNDAY_WEEKS:
            self._readings[date_format] = dates.read_weeks(self.text[0], from_sunday=True)
        elif "%" in date_format:
            self._readings[date_format] = dates.read_formatted(self.text[0], date_format)
        else:
            self._readings.update(dates.read_dates(self.text[0]))
        return self._readings[date_format]

    def quote(self, row: int) -> str:
        return f"{self.cite(row)} of the time column {self.name!r}"


def time_names(table: Table, time: Columns) -> tuple[str, ...]:
    """The names of the columns, or else of the levels of the index, that `time` stands for."""
    try:
        return tuple(table.names[at] for at in table.find_all(time, "time"))
    except DriftwiseError:
        if (wider := table.with_index()) is table:
            raise
        return tuple(wider.names[at] for at in wider.find_all(time, "time"))


def date_columns(table: Table) -> list[str]:
    """The columns that hold dates: by their type, by their text, or as digits; short ones need a name too."""
    few, found = table.take(np.arange(0, len(table), 1 + len(table) // _CELLS_SAMPLED)), []
    for at, name in enumerate(table.names if table.named else ()):
        named_so = _TIME_NAME.search(name)
        if getattr(getattr(table.sources[at], "dtype", None), "kind", "O") in "fb" and not named_so:
            continue
        if holds_objects(table.sources[at]):
            continue
        column = few.raw(at)
        kind, text = column.cells.type, column.distinct[0].filter(~is_missing(column.distinct[0]))
        digits = len(text) > 1 and matches(text, _DIGITS_OF_A_TIME if named_so else DIGITS_OF_A_DAY).all()
        if len(text) > 1 and (
            pa.types.is_timestamp(kind) or pa.types.is_date(kind) or digits or dates.look_like_times(text)
        ):
            found.append(name)
    return found


def holds_objects(cells: Any) -> bool:
    """Such as images, which would be slow to spell out."""
    return not (
        isinstance(cells, pa.Array | pa.ChunkedArray) or pd.api.types.is_scalar(next(iter(cells), None))
    )


def time_in_columns(table: Table) -> str | None:
    """The time, where the user named none: the only column of dates, if its name or its order says so."""
    found = date_columns(table)
    if not found:
        table.refuse_times_across("No time column was named.")
        return None
    if len(found) == 1:
        column = TimeColumn.called(table, (found[0],))
        steps = np.diff(column.dates("day-first").seconds[column.text[1][column.present]])
        if fold_name(found[0]) in _PLAIN_TIME_NAMES or (steps >= 0).all() or (steps <= 0).all():
            return found[0]
    raise DriftwiseError(
        f"No time column was named, and {listed([*map(shown, found)])} "
        f"{'holds' if len(found) == 1 else 'hold'} dates. Name the rows' time with --time. If their order "
        "is the time, leave the dates out with --drop."
    )


def time_in_index(table: Table) -> str | None:
    """The first level of the index that holds dates, periods or elapsed time."""
    wider = table.with_index()
    levels = range(len(table.names), len(wider.names))
    return next((wider.names[at] for at in levels if _holds_times(wider.sources[at])), None)


def _holds_times(level: pd.Index) -> bool:
    if level.inferred_type == "string":  # as `read_csv` leaves it; only ISO dates sort by time
        return bool(level[:100].dropna().str.match(r"\d{4}-\d\d-\d\d").all())
    return level.inferred_type.startswith(("date", "period", "timedelta"))


def row_ranks(table: Table) -> np.ndarray:
    """Each row's place in time where no time is named: its own, unless an index of dates says otherwise."""
    name = time_in_index(table)
    if name is None:
        return np.arange(len(table))
    order = pc.sort_indices(TimeColumn.called(table, (name,)).cells).to_numpy().astype(np.int64)
    if (np.diff(order) < 0).any():
        warnings.warn(
            "The rows are not in the order of the times in their index, and are taken in that order "
            f"instead. Give time={name!r} to use the times themselves.",
            DriftwiseWarning,
            stacklevel=2,
        )
    return np.argsort(order)


def refuse_stray_times(column: TimeColumn, values: np.ndarray, dated: bool, period: float) -> None:
    """`period` is the length of one, in the units of `values`; 0 if it is yet to be chosen."""
    known = np.sort(values[~np.isnan(values)])
    few = max(1, len(known) // _ROWS_FOR_EACH_STRAY)
    if dated:
        _refuse_years_among_dates(column)
    if len(known) < 8:
        return
    bulk = known[few:-few]
    span, widest = max(np.ptp(bulk), period), max(np.diff(bulk).max(), 0.4 * period, np.ptp(bulk) / 200)
    if not span:
        return
    # A thin start is common, and moves little. A late row decides what is taken for the present.
    early = max(span, 0.9 * _YEAR if dated else 0) if span < _YEAR or not dated else span / 2
    for newest, edge in ((True, known[-few - 1 :]), (False, known[: few + 1][::-1])):
        gaps = abs(np.diff(edge))
        at, others = int(gaps.argmax()), np.sort(gaps)[-2] if few > 1 else 0
        n_beyond, least = few - at, max(_TIMES_THE_WIDEST_GAP * widest, 0 if newest else min(early, 3 * span))
        # The longer the gap, the more rows it takes to make it believable.
        usual = len(bulk) * max(period, widest) / span
        thin = n_beyond == 1 or n_beyond < usual * (0.9 if newest and gaps[at] > 4 * least else 0.2)
        if (thin and gaps[at] > (least if newest else max(least, 2 * others))) or gaps[at] > 25 * span:
            row = int(np.flatnonzero(values == edge[-1])[0])
            raise DriftwiseError(
                f"{column.quote(row)} lies far {'after' if newest else 'before'} the other times, as a "
                "mistyped year would. Correct it or remove the row. If it is right, give a --period as long "
                "as the gap."
            )


def _refuse_years_among_dates(column: TimeColumn) -> None:
    """Yearly sums that stand among the months would be read as Januaries."""
    text, index = column.text
    years = matches(text, r"\d{4}")
    if years.any() and years.sum() < len(text.drop_null()):
        raise DriftwiseError(
            f"{column.quote(int(years[index].argmax()))} is a whole year, and other times are finer. If such "
            "rows are totals or a second table, remove them; otherwise write their dates in full."
        )
