"""The even steps at which a series has its values, which may be finer than the periods."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from driftwise.data.periods import Places
from driftwise.errors import require

_OFF_THE_GRID, _NEARLY_ALL = 0.3, 0.98
_MOST_STEPS = 10_000_000


@dataclass(frozen=True)
class Grid:
    """Step 0 is at `origin`, and a step lasts `width`. Days and months count from 1970.

    Attributes:
        day: where steps are months, the day of the month that names one; 31 is the last.
        idle: the steps of a week, or of a day, that never had a row, as a shop's Sundays or nights.
    """

    unit: Literal["day", "month", "period"]
    origin: float
    width: float
    day: int = 1
    idle: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require(self.width > 1e-9 and 1 <= self.day <= 31, "the steps of the series")

    @classmethod
    def of(cls, places: Places) -> Self | None:
        """None unless nearly all the times lie on one."""
        moments, counts = np.unique(places.time if places.days is None else places.days, return_counts=True)
        if len(moments) < 3:
            return None
        gaps = np.diff(moments)
        if places.days is not None and np.median(gaps) >= 28 and np.diff(months := _months(moments)).all():
            dates = moments.astype("datetime64[D]")
            day = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
            at_end = np.mean(_months(moments + 4) > months) > 0.5
            width = float(np.gcd.reduce(np.diff(months)))
            if np.median(np.diff(moments)) != 28:  # which is four weeks
                return cls("month", float(months[0]), width, 31 if at_end else int(np.bincount(day).argmax()))
        usual = np.quantile(gaps, 0.25, method="lower")
        width = float(np.mean(gaps[abs(gaps / usual - 1) < 0.1]))
        width = width if places.days is None else max(1, round(usual * 86_400)) / 86_400
        if np.ptp(moments) > _MOST_STEPS * width:
            return None
        origin = moments[-1] - round(np.ptp(moments) / width) * width
        position = (moments - origin) / width
        if np.average(abs(position - position.round()) < _OFF_THE_GRID, weights=counts) < _NEARLY_ALL:
            return None
        grid = cls("period" if places.days is None else "day", float(origin), width)
        week = grid._steps_in(7)
        if week and position[-1] >= 4 * week:
            idle = np.setdiff1d(range(week), position.round().astype(np.int64) % week)
            return cls(grid.unit, grid.origin, width, idle=tuple(idle.tolist()))
        return grid

    def steps(self, places: Places) -> np.ndarray:
        """Each time's nearest. A month's step holds all its days."""
        if self.unit == "month":
            assert places.days is not None
            return (_months(places.days) // self.width - self.origin // self.width).astype(np.int64)
        moments = places.time if places.days is None else places.days
        return np.round((moments - self.origin) / self.width).astype(np.int64)

    def moments(self, steps: np.ndarray) -> np.ndarray:
        """In days since 1970, or in periods."""
        moments = self.origin + steps * self.width
        if self.unit != "month":
            return moments
        first, after = (
            (moments + one).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]") for one in (0, 1)
        )
        return np.minimum(first.astype(np.int64) + self.day, after.astype(np.int64)) - 1.0

    def active(self, steps: np.ndarray) -> np.ndarray:
        return steps[~np.isin(steps % (self._steps_in(7) or 1), self.idle)]

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's, in steps, the shortest first."""
        if self.unit == "month":
            return (int(12 // self.width),) * (self.width < 12 and 12 % self.width == 0)
        lengths = (1, 7) if self.width < 1 else (7, 364)
        return tuple(filter(None, map(self._steps_in, lengths)))

    def _steps_in(self, days: int) -> int:
        """0 unless they are a whole number, and more than one."""
        count = days / self.width if self.unit == "day" else 0.0
        return round(count) if 1.5 < count <= 2100 and abs(count - round(count)) < 1e-6 else 0


def _months(days: np.ndarray) -> np.ndarray:
    return np.floor(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
