"""A column of dates other than the time, as the days from each to its row's own time."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.periods import Places
from driftwise.data.plain_cells import few_cells, plain_times
from driftwise.data.table import RawColumn
from driftwise.errors import DriftwiseError
from driftwise.features.cells import ColumnContext, Encoded
from driftwise.plan.findings import Finding
from driftwise.plan.numbers import refuse_unread_values
from driftwise.plan.roles import STRAY_DATES, as_times


@dataclass(frozen=True)
class DateEncoder:
    """`later` says that the dates often lie after their row's time, as a due date does."""

    kind: ClassVar[str] = "date"

    name: str
    spelling: TimeSpelling
    later: bool = False

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> tuple[Self, Encoded] | Finding:
        if context.spelling is None or not context.spelling.dated:
            return Finding("unusable", column.name, "dates")
        try:
            spelling = context.spelling.for_other_dates(as_times(column), Spellings())
        except DriftwiseError:
            why = "dates whose day and month cannot be told apart; write them year first"
            return Finding("unusable", column.name, why)
        encoded = cls(column.name, spelling).encode(column, context.places, Spellings(strict=False))
        days = encoded.values[~np.isnan(encoded.values)]
        if len(days) == 0:
            return Finding("constant", column.name, "empty")
        if len(days) == len(column.cells) and np.ptp(days) < 1 and abs(days[0]) < 1:
            return Finding("unusable", column.name, "the row's own date")
        return cls(column.name, spelling, bool(np.mean(days <= -1) > STRAY_DATES)), encoded

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(f"days since {self.name}", source=self.name),)

    def describe(self) -> str:
        return "days before or after the row's time" if self.later else "days before the row's time"

    def encode(self, column: RawColumn, places: Places, spellings: Spellings) -> Encoded:
        seconds = plain_times(few_cells(column.table, column.table.position(self.name)), self.spelling)
        days = places.days - (self._read(column, spellings) if seconds is None else seconds) / DAY
        return Encoded(days.astype(np.float32)[None])

    def _read(self, column: RawColumn, spellings: Spellings) -> np.ndarray:
        times = as_times(column)
        seconds = self.spelling.for_other_dates(times, spellings).read_what_can_be(times)
        if (unread := np.isnan(seconds) & times.present).any():
            if spellings.strict:
                refuse_unread_values(column, np.flatnonzero(unread), "dates", new_rows=True)
            message = f"Column {self.name!r} holds dates, but has other text in {{rows}}, read as missing"
            warn_about_rows(message, int(unread.sum()), column.cite(int(unread.argmax())))
        return seconds
