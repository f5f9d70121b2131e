"""How a time column is spelled: decided once for the whole column, then replayed."""

import re
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing import date_parts, dates
from driftwise.data.parsing.cells import as_text, is_text, matches
from driftwise.data.parsing.dates import DAY, ORDERS, Stamps
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.parsing.zones import zone_named, zone_of
from driftwise.data.time_column import FISCAL, SUNDAY_WEEKS, TimeColumn
from driftwise.errors import DriftwiseError, require, suggest

# Numbers that count time from a moment: seconds in a unit, the moment, and the range that suggests the unit.
_COUNTS = {
    "excel": (DAY, -25_569 * DAY, 3_000, 100_000),
    "epoch": (1, 0, 1e8, 5e9),
    "epoch-ms": (1e-3, 0, 1e11, 5e12),
    "epoch-us": (1e-6, 0, 1e14, 5e15),
    "epoch-ns": (1e-9, 0, 1e17, 5e18),
    "julian": (DAY, -2_440_587.5 * DAY, np.inf, np.inf),  # only by its name
}
ELAPSED = "elapsed"
NAMED_FORMATS = (*ORDERS, *_COUNTS, FISCAL, SUNDAY_WEEKS, ELAPSED, "number")
_STRPTIME = r"[^%]{0,40}%.{1,60}"
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DIGIT_DATE = rf"[12]\d{{3}}(?:{_MONTH}(?:{_DAY}(?:\d{{6}})?)?)?"
# Read as numbers, these would keep neither their distances nor, in part, their order.
_PACKED_DATES = {
    "%d%m%Y": rf"[0-3]?\d{_DAY}(?:19|20)\d\d",
    "%G%V": r"(?:19|20)\d\d(?:0[1-9]|[1-4]\d|5[0-3])",
    "%y%m%d": rf"\d\d{_MONTH}{_DAY}",
}
_EARLIEST, _LATEST = -62_135_596_800, 253_402_300_800  # the years 1 to 9999
_HOUR = 3600
_DAYS_OF_OUR_TIME = 20_000, 60_000  # as Excel counts them: 1954 to 2064
_DATE_NAME = re.compile(r"(?i)date|datum|fecha|timestamp")


@dataclass(frozen=True)
class TimeSpelling:
    """What it takes to read a time column again.

    Attributes:
        dated: whether times are dates, read as wall-clock seconds since 1970, or else bare numbers or
            elapsed seconds.
        date_format: a `strptime` format, one of `NAMED_FORMATS`, or None if each cell speaks for itself.
        zone: the time zone whose wall clock counts, if the times had one.
        offsets: failing that, the offsets from UTC that are taken as local, in seconds, the commonest first.
    """

    dated: bool
    date_format: str | None = None
    decimal: str = "."
    zone: str | None = None
    offsets: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(re.fullmatch(r"[\w+-][\w/:+-]{0,60}", self.zone or "UTC"), "the time zone")
        check_date_format(self.date_format)

    @classmethod
    def fit(
        cls, column: TimeColumn, dated: bool | None, date_format: str | None, decimal: str | None
    ) -> Self:
        """`dated` is what the period implies, or None if no period was given."""
        check_date_format(date_format)
        cells = column.cells
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return cls(True, date_format, zone=getattr(cells.type, "tz", None))
        if date_format == ELAPSED or (date_format is None and column.holds_durations):
            return cls(False, ELAPSED)
        if date_format is None and _are_fiscal_years(column):
            return cls(True, FISCAL)
        if date_format is None and column.counts_weeks_from_sunday:
            return cls(True, SUNDAY_WEEKS)
        if date_format in ("number", *_COUNTS) or (date_format is None and column.numeric):
            numbers = column.numbers
            mark = decimal or numbers.mark or numbers.implied_mark(column.name, column.table.separator)
            stated, date_format = date_format, date_format or _format_of_numbers(column, mark, dated)
            if date_format == "excel" and not (stated or dated or _DATE_NAME.search(column.name)):
                raise DriftwiseError(
                    f"Times such as {column.quote(int(column.present.argmax()))} may be Excel's days or "
                    "plain numbers. Give --date-format excel or --date-format number."
                )
            if date_format:
                return cls(
                    date_format != "number", date_format, mark, offsets=(0.0,) * ("epoch" in date_format)
                )
        spelling = cls(True, date_format or _order_shown(column, None))
        stamps = spelling._stamps(column)
        offsets = _local_offsets(stamps.offset)
        return replace(spelling, offsets=offsets, zone=zone_of(stamps) if len(offsets) > 1 else None)

    def in_zone(self, zone: str, name: str) -> Self:
        if not self.dated:
            raise DriftwiseError(
                f"--timezone is for dates, and {name!r} holds numbers. Give a --date-format."
            )
        return replace(self, zone=zone_named(zone), offsets=())

    def adapted(self, column: TimeColumn, spellings: Spellings) -> Self:
        """The spelling for new rows: this one, unless they are plainly written another way, which is said."""
        new = self._shown_by(column, spellings)
        if new == self or spellings.date_format:
            return new
        values = new.read(column)
        # Where the training dates had no order of day and month, any order is a new rule.
        new_order = self.date_format is None and new.date_format in ORDERS
        if new_order or not np.array_equal(values, self._values(column), equal_nan=True):
            rule = f"as {new.date_format or 'ISO dates'}" if new.dated else f"with decimal {new.decimal!r}"
            message = f"The time column {column.name!r} is read {rule}, unlike in training, in {{rows}}"
            warn_about_rows(message, int(column.present.sum()))
        return new

    def _shown_by(self, column: TimeColumn, spellings: Spellings) -> Self:
        check_date_format(spellings.date_format)
        if self.date_format == FISCAL and not spellings.date_format:
            return self  # nothing says in which month the year begins, so dates cannot be placed
        if pa.types.is_temporal(column.cells.type) or not column.present.any():
            return self
        stored, mark = self.date_format or "", (column.numeric and column.numbers.mark) or self.decimal
        if not self.dated:
            return replace(self, decimal=mark)
        if spellings.date_format:
            return replace(self, date_format=spellings.date_format)
        explicit = "%" in stored or stored == SUNDAY_WEEKS
        if explicit and not np.isnan(self._stamps(column).seconds[column.present]).any():
            return self
        if column.numeric:
            found = _format_of_numbers(column, mark, None if stored in _COUNTS else True)
            if found in _COUNTS or (found == "number" and stored in _COUNTS):
                return replace(self, date_format=found if found in _COUNTS else stored, decimal=mark)
        order = _order_shown(
            column, spellings.used.get((column.name, "--date-format")) or dates.order_of_format(stored)
        )
        return replace(self, date_format=order and spellings.settle(column.name, "--date-format", order))

    def for_other_dates(self, column: TimeColumn, spellings: Spellings) -> Self:
        """The spelling of a further column of dates, which follows this one where it leaves any doubt."""
        if pa.types.is_temporal(column.cells.type) or not column.present.any():
            return self
        if column.numeric and (counted := _format_of_numbers(column, self.decimal, True)) in _COUNTS:
            return replace(self, date_format=counted, decimal=column.numbers.mark or self.decimal)
        asked = spellings.date_format or self.date_format or ""
        if "%" in asked and np.isfinite(column.dates(asked).seconds[column.text[1][column.present]]).all():
            return replace(self, date_format=asked)
        used = spellings.used.get((column.name, "--date-format"))
        order = _order_shown(column, used or dates.order_of_format(asked))
        return replace(self, date_format=order and spellings.settle(column.name, "--date-format", order))

    def read_what_can_be(self, column: TimeColumn) -> np.ndarray:
        """Wall-clock seconds, NaN for a cell that is no date."""
        return self._values(column) if column.present.any() else np.full(len(column.cells), np.nan)

    def read(self, column: TimeColumn) -> np.ndarray:
        """Each row's time as a number or as wall-clock seconds, NaN where it has none."""
        values = self._values(column)
        readable = (values >= _EARLIEST) & (values < _LATEST) if self.dated else np.abs(values) < 1e100
        if (unread := column.present & ~readable).any():
            self._refuse(column, int(unread.argmax()))
        return values

    @property
    def zoned(self) -> bool:
        """Whether its wall clock may jump, as clocks do for daylight saving."""
        return self.zone not in (None, "UTC") or any(self.offsets)

    def offsets_in(self, column: TimeColumn) -> np.ndarray:
        """The seconds east of UTC that each cell states, or NaN."""
        return self._stamps(column).offset

    def instants(self, column: TimeColumn) -> np.ndarray:
        """Seconds since 1970 in UTC. NaN for a time without an offset, unless `zone` gives it one."""
        seconds, offset = self._stamps(column)
        if not self.zone:
            return seconds - offset
        wall = pa.array(np.nan_to_num(seconds * 1e6).round().astype(np.int64), pa.timestamp("us"))
        assumed = pc.assume_timezone(wall, self.zone, ambiguous="earliest", nonexistent="latest")
        return np.where(np.isnan(offset) & column.present, dates.seconds_of(assumed), seconds - offset)

    def _values(self, column: TimeColumn) -> np.ndarray:
        if self.dated:
            return self._wall_clock(self._stamps(column))
        return (column.seconds if self.date_format == ELAPSED else column.numbers.read(self.decimal))[0]

    def _refuse(self, column: TimeColumn, row: int) -> NoReturn:
        if not self.dated or self.date_format == FISCAL:
            kind = {ELAPSED: "elapsed time", FISCAL: "a fiscal year"}.get(self.date_format or "", "a number")
            raise DriftwiseError(
                f"Cannot read {column.quote(row)} as {kind}, like the other times. Correct it."
            )
        if column.needs_sunday_weeks:
            lacking = np.isnan(dates.read_weeks(column.text[0], False).seconds)[column.text[1]]
            row = int((lacking & column.present).argmax())
            raise DriftwiseError(
                f"Cannot read {column.quote(row)} as an ISO week. Correct it, or give "
                f"--date-format {SUNDAY_WEEKS} if the weeks start on Sunday, as in health statistics."
            )
        spelled = f" ({self.date_format})" if self.date_format else ""
        raise DriftwiseError(
            f"Cannot read {column.quote(row)} as a date{spelled}. Correct it, or give the spelling with "
            "--date-format, as in --date-format %d/%m/%Y."
        )

    def _stamps(self, column: TimeColumn) -> Stamps:
        cells, date_format = column.cells, self.date_format or ""
        no_offset = np.full(len(cells), np.nan)
        if pa.types.is_timestamp(cells.type) and cells.type.tz:
            local = dates.seconds_of(pc.local_timestamp(cells))
            return Stamps(local, np.round(local - dates.seconds_of(cells)))
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return Stamps(dates.seconds_of(cells), no_offset)
        if date_format in _COUNTS:
            unit, start, _, _ = _COUNTS[date_format]
            seconds = column.numbers.read(self.decimal)[0].clip(-1e30, 1e30) * unit + start
            if unit == DAY:  # a fraction of a day is seldom exact
                return Stamps(seconds.round(), no_offset)
            return Stamps(seconds.round(6), np.zeros(len(cells)))
        return Stamps(*(part[column.text[1]] for part in column.dates(date_format or "day-first")))

    def _wall_clock(self, stamps: Stamps) -> np.ndarray:
        """Times from another zone are moved to the zone of the training data."""
        seconds, offset = stamps
        zoned = ~np.isnan(offset) & (np.abs(seconds) < _LATEST)
        if self.zone and zoned.any():
            instants = np.where(zoned, (seconds - offset) * 1e6, 0).round().astype(np.int64)
            local = pc.local_timestamp(pa.array(instants, pa.timestamp("us", self.zone)))
            return np.where(zoned, dates.seconds_of(local), seconds)
        if not self.offsets:
            return seconds
        home = self.offsets[0]
        local = np.isin(offset, self.offsets)
        if len(self.offsets) == 1 and home != 0:  # the clocks may have changed since
            local |= (np.abs(offset - home) == _HOUR) & (offset != 0)
        return np.where(zoned & ~local, seconds - offset + home, seconds)


def counted_dates(numbers: np.ndarray) -> np.ndarray | None:
    """As seconds since 1970, if they could be days of these decades in Excel, or moments since 1970."""
    for name, (unit, start, *ends) in _COUNTS.items():
        low, high = _DAYS_OF_OUR_TIME if name == "excel" else ends
        if low < np.median(numbers) < high:
            return numbers * unit + start
    return None


def check_date_format(date_format: str | None) -> None:
    if date_format not in (None, *NAMED_FORMATS) and not re.fullmatch(_STRPTIME, str(date_format)):
        raise DriftwiseError(
            f"--date-format {date_format!r} is neither a format like %d/%m/%Y nor a known name. "
            + suggest(str(date_format), NAMED_FORMATS)
        )


def _are_fiscal_years(column: TimeColumn) -> bool:
    """2011-12 alone is December, but not where each "month" is the number of the next year."""
    if not is_text(column.cells) or len(date_parts.as_calendar(column.text[0][:100]).drop_null()) == 0:
        return False
    fiscal = np.isfinite(column.dates(FISCAL).seconds)
    as_months = np.isfinite(column.dates("day-first").seconds)
    nearly_all = fiscal.sum() > max(1, 0.9 * len(column.text[0].drop_null()))
    return bool(nearly_all or (fiscal & ~as_months).sum() > (as_months & ~fiscal).sum())


def _local_offsets(offset: np.ndarray) -> tuple[float, ...]:
    """One place's offsets, summer and winter. Times from many places go by UTC."""
    found, counts = np.unique(offset[~np.isnan(offset)], return_counts=True)
    if len(found) and np.ptp(found) > _HOUR:
        return (0.0,)
    return tuple(found[np.argsort(-counts, kind="stable")].tolist())


def _format_of_numbers(column: TimeColumn, decimal: str, dated: bool | None) -> str | None:
    """What a column of numbers counts, or None if they are dates in digits, like 20240315."""
    numbers = column.numbers.read(decimal)[0]
    values = np.unique(numbers[np.isfinite(numbers)])
    if len(values) == 0:
        return "number"
    middle = values[len(values) // 2]
    sample = values[:: max(1, len(values) // 1000)].clip(-1e15, 1e15)
    digits = as_text(pa.array(sample.round().astype(np.int64)))
    whole = not (values % 1).any()
    if whole and matches(digits, _DIGIT_DATE).mean() >= 0.9 and 1800 <= int(f"{middle:.0f}"[:4]) < 2200:
        crosses_a_year = 1e5 < middle < 1e6 and len(np.unique(values // 100)) > 1 and len(values) > 3
        if dated or middle > 1e7 or crosses_a_year:
            return None
    pointed = not whole and matches(column.text[0].drop_null(), rf"(19|20)\d\d\.{_MONTH}").all()
    if pointed and (dated or len(values) > 3):
        return None
    varied = whole and len(values) > 20 and len(np.unique(values // 100)) > 1
    for example, pattern in _PACKED_DATES.items():
        if varied and matches(digits, pattern).all():
            spelling = SUNDAY_WEEKS if column.needs_sunday_weeks else example
            raise DriftwiseError(
                f"Times such as {column.quote(int(np.isfinite(numbers).argmax()))} look like dates without "
                f"separators. Give their spelling, as in --date-format {spelling}, or --date-format number."
            )
    for name, (_, _, low, high) in _COUNTS.items():
        if name == "excel":
            likely = _DAYS_OF_OUR_TIME[0] < values[0] <= values[-1] < _DAYS_OF_OUR_TIME[1]
        else:
            likely = low <= values[len(values) // 10]
        if low <= middle <= high and (dated or (likely and dated is None)):
            return name
    return "number"


def _order_shown(column: TimeColumn, usual: str | None) -> str | None:
    """The order of day, month and year that reads the most cells. None when the order makes no difference."""
    text, index = column.text
    readings = {name: column.dates(name).seconds for name in ORDERS}
    read = {name: int(np.isfinite(seconds).sum()) for name, seconds in readings.items()}
    best = [name for name in ORDERS if read[name] == max(read.values())]
    if all(np.array_equal(seconds, readings[best[0]], equal_nan=True) for seconds in readings.values()):
        return None
    if usual in best:
        return usual
    if "year-first" in best[1:] and not _may_be_year_first(text, [readings[name] for name in best]):
        best.remove("year-first")
    differs = np.ptp(np.nan_to_num([readings[name] for name in best]), axis=0) > 0
    if not differs.any():
        return best[0]
    options = " or ".join(f"--date-format {name}" for name in best)
    raise DriftwiseError(
        f"Day and month cannot be told apart in dates such as {column.quote(int(differs[index].argmax()))}. "
        f"Say which comes first with {options}, or give a format such as %d/%m/%Y."
    )


def _may_be_year_first(text: pa.Array, readings: list[np.ndarray]) -> bool:
    """Whether 15/03/24 may be in 2015. Days taken for years would scatter the dates over decades."""
    if not matches(text, r"\d\d[-/.]\d\d?[-/.]\d\d?\b.*").any():
        return False
    *other_spans, span = (np.nanmax(seconds) - np.nanmin(seconds) for seconds in readings)
    return span < min(other_spans) or (span == min(other_spans) and bool(matches(text, r"\d\d-.*").any()))
