"""Which events a row may use: those that surely came before it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np

from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError

# A day in an unknown zone may start or end so long before or after the same day in UTC.
_FURTHEST_ZONE = 14 * 3600
_NEARLY_ALL = 0.9
Zone = Literal["none", "utc", "local"]


class Moments(NamedTuple):
    """Seconds on the wall clock and in UTC, and the offset that each cell states. NaN is unknown."""

    wall: np.ndarray
    instant: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, column: TimeColumn, spelling: TimeSpelling) -> Self:
        wall = spelling.read(column) if len(column.cells) else np.zeros(0)
        if not (spelling.dated and len(wall)):
            return cls(wall, wall * np.nan, wall * np.nan)
        instant, offset = spelling.instants(column), spelling.offsets_in(column)
        home = spelling.offsets[0] if spelling.offsets else np.nan
        return cls(wall, np.where(np.isnan(instant * wall), wall - home, instant), offset)

    def up_to(self, end: Self) -> Self:
        return type(self)(
            np.minimum(self.wall, end.wall),
            np.minimum(self.instant, np.where(np.isnan(end.instant), end.wall, end.instant)),
            self.offset,
        )


class Rule(Protocol):
    """`lead` is as in `EventRule`."""

    @property
    def inclusive(self) -> bool: ...

    @property
    def lead(self) -> int: ...

    def compared(
        self, events: Moments, rows: Moments, spelling: TimeSpelling
    ) -> tuple[np.ndarray, np.ndarray]:
        """Both on one clock, on which an event counts if it is before its row, or at it if `inclusive`."""


@dataclass(frozen=True)
class EventRule:
    """How a log's times are compared with the rows'.

    Attributes:
        inclusive: whether events count at a row's very time, or on its day where either has only dates.
        lead: for series, the periods ahead that they are forecast. A row sees only what such an origin did.
        zone_stated: whether the user named the zone of the times that have none.
        events_zone: that of the log at `fit`, whose clock tells the day of any later one.
        bare_dates: the share of the events that have only a date.
        rows_by_day: whether the rows have only dates.
    """

    inclusive: bool = False
    lead: int = 0
    zone_stated: bool = False
    events_zone: Zone = "none"
    bare_dates: float = 0.0
    rows_by_day: bool = False

    @property
    def events_by_day(self) -> bool:
        return self.bare_dates > _NEARLY_ALL

    def compared(
        self, events: Moments, rows: Moments, spelling: TimeSpelling
    ) -> tuple[np.ndarray, np.ndarray]:
        if not spelling.dated:
            return events.wall, rows.wall
        bare = max(self.bare_dates, share_of_bare_dates(events.wall))
        by_day, zoned = bare > _NEARLY_ALL, ~np.isnan(events.offset) | self.zone_stated
        # A midnight that states its offset is an instant, unless all the times are midnights.
        all_day = (events.wall % DAY == 0) & (bare > 0) & (by_day | np.isnan(events.offset))
        rows_zoned = not np.isnan(rows.instant).all()
        if (unlike := ~np.isnan(events.wall) & ~all_day & (zoned != rows_zoned)).any() and not np.isnan(
            rows.wall
        ).all():
            if by_day:
                all_day |= unlike
            elif rows_zoned or not self.rows_by_day or self.events_zone == "none":
                has, lacks = ("rows'", "events'") if rows_zoned else ("events'", "rows'")
                raise DriftwiseError(
                    f"The {has} times have a zone and the {lacks} have none, so it is not known which came "
                    "first. Fit with the --timezone of those that have none, or write their offsets."
                )
        if rows_zoned and not (by_day or all_day.any()) and not (self.inclusive and self.rows_by_day):
            return events.instant, rows.instant  # a wall clock repeats an hour
        moments = np.where(all_day, events.wall // DAY * DAY, events.wall)
        if self.inclusive:
            whole_day = self.rows_by_day & (rows.wall % DAY == 0) & (not self.events_by_day)
            return moments, np.where(whole_day, np.nextafter(rows.wall + DAY, -np.inf), rows.wall)
        if self.rows_by_day:
            in_utc = zoned & ~all_day & (self.events_zone == "utc" and not rows_zoned)
            return moments + _FURTHEST_ZONE * in_utc, rows.wall // DAY * DAY if by_day else rows.wall
        in_utc = rows_zoned and not (spelling.zoned or self.zone_stated)
        ends = np.nextafter(moments + DAY + _FURTHEST_ZONE * (in_utc & ~zoned), -np.inf)
        return np.where(all_day, ends, moments), rows.wall


def share_of_bare_dates(wall: np.ndarray) -> float:
    """That of midnights, if they are far commoner than other times of day; and else 0."""
    clock = wall[~np.isnan(wall)][:: 1 + len(wall) // 100_000] % DAY
    n_midnights, n_other_times = int((clock == 0).sum()), len(np.unique(clock[clock > 0]))
    usual = (len(clock) - n_midnights) / max(1, n_other_times)
    return n_midnights / len(clock) if n_midnights > max(3 * usual + 2, 0.01 * len(clock)) else 0.0
