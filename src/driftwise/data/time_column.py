"""Where the rows' times are: in a column, in several, in a pandas index, or only in their order."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing import dates, fiscal_years
from driftwise.data.parsing.cells import as_mask, as_text, distinct, is_missing, is_number
from driftwise.data.parsing.date_parts import joined_date
from driftwise.data.parsing.dates import Stamps
from driftwise.data.parsing.numbers import read_numbers
from driftwise.data.table import INTERVALS, PERIODS, Columns, RawColumn, Table
from driftwise.errors import DriftwiseError, DriftwiseWarning

FISCAL = "fiscal-year"


@dataclass(frozen=True)
class TimeColumn(RawColumn):
    """The cells that give each row its time."""

    _readings: dict[str, Stamps] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, positions: list[int]) -> Self:
        names = [table.names[at] for at in positions]
        columns = [table.column(at, by_start=(PERIODS, INTERVALS)) for at in positions]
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
        text = pc.if_else(is_missing(text), None, text)
        return pc.replace_substring_regex(text, r"^'|^(\d+)\.0$", r"\1"), index

    @property
    def numeric(self) -> bool:
        values, stray = read_numbers(self.cells.filter(self.present)[:1000])
        return len(stray) <= np.isfinite(values).sum()

    def dates(self, date_format: str) -> Stamps:
        """The distinct cells, read by a `strptime` format, as fiscal years or in one of the `ORDERS`."""
        if date_format in self._readings:
            return self._readings[date_format]
        if date_format == FISCAL:
            self._readings[FISCAL] = dates.read_formatted(fiscal_years.as_calendar(self.text[0]), "%Y-%m")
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
