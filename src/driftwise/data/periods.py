"""Periods: how long they are, where they start, and which one a time falls in."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.parsing.times import ELAPSED, TimeSpelling
from driftwise.data.plain_cells import plain_times
from driftwise.data.table import Columns, Table
from driftwise.data.time_column import (
    TimeColumn,
    refuse_stray_times,
    row_ranks,
    time_in_columns,
    time_in_index,
    time_names,
)
from driftwise.errors import DriftwiseError, require
from driftwise.wording import counted

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_UNIT_NAMES = {name: unit for unit in _SECONDS | _MONTHS for name in (unit, f"{unit}s", f"{unit}ly", unit[0])}
_UNIT_NAMES |= {"daily": "day", "min": "minute", "mo": "month", "wk": "week", "yr": "year", "annual": "year"}
_FIRST_MONDAY = -3 * DAY
_ROUND_PERIODS = [
    *[("second", 1), ("second", 5), ("second", 15), ("minute", 1), ("minute", 5), ("minute", 15)],
    *[("hour", 1), ("hour", 6), ("day", 1), ("week", 1), ("month", 1), ("quarter", 1)],
    *[("year", count) for count in (1, 2, 5, 10, 20, 50, 100, 200)],
]
_ROUND_SPANS = [*_ROUND_PERIODS[:9], *[("day", count) for count in (7, 30, 100, 365, 1000, 3650)]]
_MOST_CHOSEN_PERIODS = 60
_MOST_GRID_VALUES = 100
_GRID_TOLERANCE = 0.02
_SPANS_IN_REACH, _PERIODS_IN_REACH, _YEARS_IN_REACH = 2, 36, 10


class Places(NamedTuple):
    """Where rows stand in time, as in `Rows`."""

    period: np.ndarray
    time: np.ndarray
    days: np.ndarray | None

    @classmethod
    def at(cls, time: np.ndarray, days: np.ndarray | None = None) -> Self:
        return cls(np.floor(time).astype(np.int64), time, days)

    def take(self, rows: np.ndarray) -> Self:
        return self.at(self.time[rows], None if self.days is None else self.days[rows])


@dataclass(frozen=True)
class Clock:
    """Turns times into periods, counted by calendar distance from the first training period.

    Attributes:
        spelling: how times are read, or None when the order of the rows stands in for time.
        unit: a unit of the calendar or of elapsed time, "number" or "row".
        width: the length of a period, in units.
        origin: where period 0 starts, in units; for dates, since 1970.
        last: the newest training period.
        slack: how far short of a period's start, in periods, a rounded number may fall and still be in it.
        utc_offset: if set, periods follow a clock that stays so many seconds east of UTC, and not the wall
            clock, whose repeated hour would put earlier rows in later periods.
        anchor: if each training time names a whole month, quarter or year: the months in one, and by which
            month of it (from 0) and day of that month it is named. Any other of its days is moved there.
    """

    spelling: TimeSpelling | None
    unit: str
    width: float
    origin: float
    last: int
    slack: float = 0.0
    utc_offset: float | None = None
    anchor: tuple[int, int, int] | None = None

    def __post_init__(self) -> None:
        units = ["row"] if self.spelling is None else [*_SECONDS, *_MONTHS] if self.dated else ["number"]
        units += _SECONDS if self.spelling and self.spelling.date_format == ELAPSED else []
        require(
            self.unit in units and 1e-100 < self.width < 1e100 and 0 <= self.last < MOST_PERIODS, "the period"
        )
        require(self.utc_offset is None or (self.dated and abs(self.utc_offset) < 2 * DAY), "the time zone")
        require(not self._has_unit or (1 <= self.width <= 1e6 and abs(self.origin) < 1e12), "the period")
        months, month, day = self.anchor or (1, 0, 1)
        require(0 <= month < months <= 12 and 1 <= day <= 31, "the period")

    @classmethod
    def fit(
        cls,
        times: Any,
        period: str | float | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        checked: bool = False,
        timezone: str | None = None,
    ) -> Self:
        """A clock for a column of times. Without `period`, it chooses one.

        Times that are `checked` are part of a column that has been checked for mistyped ones.
        """
        column = _as_time_column(times)
        unit, width = parse_period(period) if period is not None else (None, 0.0)
        spelling = TimeSpelling.fit(column, None if unit is None else unit != "number", date_format, decimal)
        spelling = spelling.in_zone(timezone, column.name) if timezone else spelling
        values = spelling.read(column)
        if np.isnan(values).all():
            raise DriftwiseError(f"The time column {column.name!r} is empty. Choose another with --time.")
        unit, width = _suited(unit, width, spelling, column.name)
        if not checked:
            refuse_stray_times(column, values, spelling.dated, _length(unit, width) if unit else 0)
        if unit is None:
            unit, width = _choose_period(np.unique(values[~np.isnan(values)]), spelling)
        offset = None
        if spelling.zoned and unit in ("second", "minute"):
            instants = spelling.instants(column)
            first = np.nanargmin(instants)
            offset = float(np.round(values[first] - instants[first]))
            values = np.where(np.isnan(instants), values, instants + offset)
        moments = np.unique(values[~np.isnan(values)])
        origin = float(moments[0] if unit == "number" else np.floor(_in_units(moments[:1], unit))[0])
        slack = _slack(moments, width) if unit == "number" else 0.0
        last = cls(spelling, unit, width, origin, 0, slack).position(moments[-1:])[0]
        if last >= MOST_PERIODS:
            raise DriftwiseError(
                f"From {column.quote(int(np.nanargmin(values)))} to "
                f"{column.quote(int(np.nanargmax(values)))} is {last + 1:,.0f} periods, and the limit is "
                f"{MOST_PERIODS:,}. Choose a longer --period."
            )
        anchor = _anchor(moments, _MONTHS[unit]) if unit in _MONTHS else None
        return cls(spelling, unit, width, origin, int(last), slack, offset, anchor)

    @property
    def dated(self) -> bool:
        return self.spelling is not None and self.spelling.dated

    @property
    def _has_unit(self) -> bool:
        return self.unit not in ("number", "row")

    @property
    def periods_in_a_week(self) -> int | None:
        """How many, if a week is a whole number of them."""
        count = _SECONDS["week"] / (_SECONDS[self.unit] * self.width) if self.unit in _SECONDS else 0.0
        return int(count) if count > 1 and count.is_integer() else None

    @property
    def period(self) -> str | float:
        """The period as `fit` takes it."""
        if not self._has_unit:
            return self.width
        return self.unit if self.width == 1 else f"{self.width:.0f}{self.unit}"

    def settings(self) -> dict[str, Any]:
        """The `period` and `date_format` with which a fit on the earliest rows alone gets these periods."""
        return {"period": self.period, "date_format": self.spelling.date_format if self.spelling else None}

    def place(self, times: Any, spellings: Spellings | None = None) -> Places:
        """Where each time falls. A row without one is put in the period after the training data.

        New rows come with `spellings`, and may then be spelled otherwise than the training rows.
        """
        assert self.spelling is not None
        column = _as_time_column(times)
        spelling = self.spelling.adapted(column, spellings) if spellings else self.spelling
        values = steady = self._anchored(spelling.read(column))
        if self.utc_offset is not None:
            instants = spelling.instants(column)
            steady = np.where(np.isnan(instants), values, instants + self.utc_offset)
        time = self.position(steady)
        far = (time < -MOST_PERIODS) | (time > self.last + MOST_PERIODS)
        if far.any():
            raise DriftwiseError(
                f"{column.quote(int(far.argmax()))} is more than {MOST_PERIODS:,} periods away from the "
                f"training data, which ends with {self.label(self.last)}. Correct it."
            )
        time[np.isnan(values)] = self.last + 1
        days = np.where(np.isnan(values), self.start(self.last + 1), values) / DAY if self.dated else None
        return Places.at(time, days)

    def place_plain(self, cells: list[Any] | None) -> Places | None:
        """The same, more quickly, from `few_cells`; None unless they are all plain."""
        assert self.spelling is not None
        if (values := plain_times(cells, self.spelling)) is None:
            return None
        time = self.position(values := self._anchored(values))
        near = time.min() >= -MOST_PERIODS and time.max() <= self.last + MOST_PERIODS
        return Places.at(time, values / DAY if self.dated else None) if near else None

    def label(self, period: int) -> str:
        """A period's name: `2024-03`, `2024Q1`, its first day, or its first number."""
        if self.unit == "row":
            return f"row {math.ceil(period * self.width) + 1}"
        if not self.dated:
            number = f"{round(self.origin + period * self.width, 10):.12g}"
            return f"{self.unit} {number}" if self._has_unit else number
        start = np.datetime64(int(self.start(period)), "s")
        if self.unit == "quarter":
            return str(pd.Period(str(start), "Q"))
        precision = {"year": "Y", "month": "M", "week": "D", "day": "D", "second": "s"}.get(self.unit, "m")
        label = str(start.astype(f"datetime64[{precision}]")).replace("T", " ")
        if self.utc_offset is None:
            return label
        hours, minutes = divmod(round(abs(self.utc_offset) / 60), 60)
        return f"{label}{'-' if self.utc_offset < 0 else '+'}{hours:02}:{minutes:02}"

    def describe(self) -> str:
        """The length of a period: `month`, `2 weeks`, `365` or `50 rows`."""
        if self.unit == "number":
            return f"{self.width:.12g}"
        return self.unit if self.width == 1 else counted(round(self.width), self.unit)

    def lasting(self, periods: float) -> str:
        """So many periods in words, as `12 months`."""
        length = periods * self.width
        return (
            f"{length:.4g}"
            if self.unit == "number"
            else f"{length:.3g} {self.unit}{'s' * (f'{length:.3g}' != '1')}"
        )

    def periods_in(self, unit: str, width: float, places: Places) -> np.ndarray | float:
        """The periods that a label's delay lasts, from each of these times on."""
        if (unit == "number") == self._has_unit or (unit in _MONTHS and not self.dated):
            kind = "with a unit, such as 30d" if self._has_unit else "as a plain number"
            raise DriftwiseError(f"Give --label-delay {kind}, as the periods of this table are.")
        if width * _SECONDS.get(unit, 0) + width * _MONTHS.get(unit, 0) * 31 * DAY > 100 * 366 * DAY:
            raise DriftwiseError("--label-delay is over 100 years. Give a shorter one.")
        if places.days is None:
            return width * _SECONDS.get(unit, 1) / _length(self.unit, self.width)
        start = (places.days * DAY).round()
        if unit in _SECONDS:
            return self.position(start + width * _SECONDS[unit]) - self.position(start)
        end = pd.DatetimeIndex(start.astype("datetime64[s]")) + pd.DateOffset(
            months=int(width) * _MONTHS[unit]
        )
        return self.position(self._anchored(end.as_unit("s").asi8 * 1.0)) - self.position(start)

    @property
    def reach(self) -> float:
        """How many periods outside the training span a row may lie. No forecast holds further out."""
        reach = max(_SPANS_IN_REACH * (self.last + 1), _PERIODS_IN_REACH)
        if self.unit == "number":
            in_years = 1800 < self.origin <= self.origin + self.last * self.width < 2200
            return min(reach, _YEARS_IN_REACH / self.width) if in_years else reach
        return min(reach, _YEARS_IN_REACH * 366 * DAY / _length(self.unit, self.width))

    def _anchored(self, seconds: np.ndarray) -> np.ndarray:
        if self.anchor is None:
            return seconds
        (months, month, day), own = self.anchor, np.floor(_in_units(np.nan_to_num(seconds), "month"))
        own = own // months * months + month
        moved = np.minimum(_month_starts(own) + (day - 1) * DAY, _month_starts(own + 1) - DAY)
        return np.where(np.isnan(seconds), np.nan, moved)

    def position(self, values: np.ndarray) -> np.ndarray:
        if self._has_unit:
            return (_in_units(values, self.unit) - self.origin) / self.width
        position = (values - self.origin) / self.width
        # 0.3 / 0.1 falls just short of 3.
        rounding = 4 * np.finfo(float).eps * (np.abs(values) + abs(self.origin)) / self.width
        nearest = np.round(position)
        return np.where(
            np.abs(position - nearest) <= self.slack + rounding.clip(1e-12, 0.01), nearest, position
        )

    def start(self, period: int) -> float:
        """The number, or the seconds since 1970, at which a period starts."""
        units = self.origin + period * self.width
        if self.unit in _MONTHS:
            return float(_month_starts(np.array(units * _MONTHS[self.unit])))
        return units * _SECONDS.get(self.unit, 1) + (_FIRST_MONDAY if self.unit == "week" else 0)


def find_time(
    table: Table, time: Columns, period: str | float | None, passed_over: Collection[str] = ()
) -> tuple[str, ...]:
    """The names of the time columns. A period such as `month` needs times, so an index of them will do."""
    if time is None and time_in_index(table) is None:
        kept = [at for at, name in enumerate(table.names) if name not in passed_over]
        names, sources = (tuple(part[at] for at in kept) for part in (table.names, table.sources))
        time = time_in_columns(replace(table, names=names, sources=sources))
    elif time is None and period is not None and parse_period(period)[0] != "number":
        time = time_in_index(table)
    return time_names(table, time)


def fit_and_place(
    times: TimeColumn | Table,
    period: str | float | None,
    date_format: str | None,
    decimal: str | None,
    checked: bool = False,
    timezone: str | None = None,
) -> tuple[Clock, Places]:
    """A clock for training rows, and their places on it. Rows without times are given as their table."""
    if isinstance(times, TimeColumn):
        clock = Clock.fit(times, period, date_format, decimal, checked, timezone)
        return clock, clock.place(times)
    n_rows = len(times)
    width = n_rows / min(n_rows, max(4, min(24, n_rows // 50)))
    unit, width = ("number", width) if period is None else parse_period(period)
    if unit != "number" or width < 1 or n_rows > width * MOST_PERIODS:
        raise DriftwiseError(
            f"Without a time column, the period is a number of rows that makes at most {MOST_PERIODS:,} "
            f"periods, not {period!r}. Name the time column, or change the period."
        )
    return Clock(None, "row", width, 0.0, int((n_rows - 1) / width)), Places.at(row_ranks(times) / width)


def parse_period(period: str | float) -> tuple[str, float]:
    """A period's unit, which is "number" for a bare width, and how many of them it lasts."""
    text = str(period).strip().lower()
    spelled = re.fullmatch(r"([1-9]\d{0,5})?[ -]?([a-z]+)", text)
    if spelled and spelled[2] in _UNIT_NAMES:
        return _UNIT_NAMES[spelled[2]], float(spelled[1] or 1)
    try:
        width = float(period) if isinstance(period, Real) else float(text)
    except ValueError:
        width = math.nan
    if not 1e-100 < width < 1e100:
        raise DriftwiseError(
            f"Cannot read the period {period!r}. Give hour, day, week, month, quarter, year or a multiple "
            "(2w, 3month) for dates, or a positive number for numeric time."
        )
    return "number", width


def _as_time_column(times: Any) -> TimeColumn:
    return times if isinstance(times, TimeColumn) else TimeColumn.from_values("time", times)


def _month_starts(months: np.ndarray) -> np.ndarray:
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)


def _in_units(seconds: np.ndarray, unit: str) -> np.ndarray:
    """Calendar units since 1970, with the fraction of its own unit that each time has passed."""
    if unit in _SECONDS:
        return (seconds - (_FIRST_MONDAY if unit == "week" else 0)) / _SECONDS[unit]
    days = np.floor(np.nan_to_num(seconds) / DAY).astype(np.int64).astype("datetime64[D]")
    whole = days.astype("datetime64[M]").astype(np.int64) // _MONTHS[unit]
    start, end = _month_starts(whole * _MONTHS[unit]), _month_starts((whole + 1) * _MONTHS[unit])
    return whole + np.minimum((seconds - start) / (end - start), 1 - 1e-11)


def _length(unit: str, width: float) -> float:
    """The most that a period lasts: in seconds, if it is one of dates."""
    return width * (_MONTHS[unit] * 31 * DAY if unit in _MONTHS else _SECONDS.get(unit, 1))


def _suited(unit: str | None, width: float, spelling: TimeSpelling, name: str) -> tuple[str | None, float]:
    """The period that was asked for, if it can measure these times."""
    if spelling.date_format == ELAPSED:
        if unit not in _MONTHS:
            return ("day", 7 * width) if unit == "week" else (unit, width)
        kind, fix = "elapsed time", "of a fixed length, such as 30d"
    elif unit is None or spelling.dated == (unit != "number"):
        return unit, width
    elif spelling.dated:
        kind, fix = "dates", "a unit, such as month or 2w"
    else:
        kind, fix = "plain numbers", "a number, unless you give their spelling with --date-format"
    raise DriftwiseError(f"The time column {name!r} holds {kind}, so --period must be {fix}.")


def _choose_period(moments: np.ndarray, spelling: TimeSpelling) -> tuple[str, float]:
    if spelling.dated:
        return _choose_unit(moments, _ROUND_PERIODS)
    if spelling.date_format == ELAPSED and np.ptp(moments) > _MOST_CHOSEN_PERIODS:
        return _choose_unit(moments, _ROUND_SPANS)
    return "number", _choose_width(moments)


def _choose_unit(moments: np.ndarray, choices: list[tuple[str, int]]) -> tuple[str, float]:
    """The shortest round period that makes few enough, and is not shorter than the step of the times."""
    step = np.median(np.diff(moments)) if len(moments) > 1 else DAY
    for unit, width in choices:
        first, last = np.floor(_in_units(moments[[0, -1]], unit))
        if (last - first) // width < _MOST_CHOSEN_PERIODS and _length(unit, width) >= step:
            break
    return unit, float(width)


def _choose_width(moments: np.ndarray) -> float:
    """The step of evenly gridded values, or else a round width."""
    span = float(moments[-1] - moments[0])
    if span < 1e-90:
        return 1.0
    if (
        len(moments) <= _MOST_GRID_VALUES
        and (smallest := np.diff(moments).min()) * 3 * _MOST_GRID_VALUES > span
    ):
        step = span / np.round(np.diff(moments) / smallest).sum()
        if _off_grid(moments, step) <= _GRID_TOLERANCE:
            rounded = float(f"{step:.4g}")
            return rounded if math.isclose(rounded, step, rel_tol=1e-6) else step
    power = math.floor(math.log10(span / _MOST_CHOSEN_PERIODS))
    widths = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10, 20))
    return next(width for width in widths if span / width < _MOST_CHOSEN_PERIODS)


def _off_grid(moments: np.ndarray, step: float) -> float:
    position = (moments - moments[0]) / step
    return float(np.abs(position - np.round(position)).max())


def _slack(moments: np.ndarray, width: float) -> float:
    """Room for fractions that were rounded when written, such as months as 2024.083."""
    off = _off_grid(moments, width)
    rounded = (moments % 1).any() and off <= _GRID_TOLERANCE and (np.diff(moments) > width / 2).all()
    return min(4 * off, 2 * _GRID_TOLERANCE) if rounded else 0.0


def _anchor(moments: np.ndarray, most_months: int) -> tuple[int, int, int] | None:
    """See `Clock`. A last working day names its month too, and files may differ in the end that they use."""
    days = (moments // DAY).astype(np.int64)
    month = np.floor(_in_units(moments, "month")).astype(np.int64)
    day, left = days - _month_starts(month) // DAY + 1, _month_starts(month + 1) // DAY - days
    if len(moments) < 3 or (np.diff(month) == 0).any() or (np.ptp(day) and (np.minimum(day, left) > 4).any()):
        return None
    months = next(n for n in (12, 3, 1) if n <= most_months and (np.diff(month // n) > 0).all())
    at_end = np.mean(left <= 4) > 0.5
    return months, int(np.bincount(month % months).argmax()), 31 if at_end else int(np.bincount(day).argmax())
