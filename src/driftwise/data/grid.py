"""The steps at which a series has its values, which may be finer than the periods."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from driftwise.data.periods import Places
from driftwise.errors import require

_OFF_THE_GRID, _NEARLY_ALL = 0.3, 0.98
_MOST_STEPS = 10_000_000
_MOST_DAYS_A_MONTH, _LAST_DAY = 4, 31
# A place in the week, or in the day, is idle once so many of them have passed without a row there.
_WEEKS_TO_BE_IDLE, _DAYS_TO_BE_IDLE = 4, 7
_LATE = 0.05  # of a step, by which readings may lag


@dataclass(frozen=True)
class Grid:
    """Step 0 is at `origin`, and a step lasts `width`. Days and months count from 1970.

    Attributes:
        day: where steps are months, the day of the month that names one; 31 is the last.
        later_days: those of the month's further steps, as for the 1st and the 15th.
        idle: the steps of a week, or else of a day, that never had a row, as a shop's Sundays or nights.
    """

    unit: Literal["day", "month", "period"]
    origin: float
    width: float
    day: int = 1
    idle: tuple[int, ...] = ()
    later_days: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        days = (self.day, *self.later_days)
        require(self.width > 1e-9 and 1 <= min(days) <= max(days) <= _LAST_DAY, "the steps of the series")

    @classmethod
    def of(cls, places: Places) -> Self | None:
        """None unless nearly all the times lie on one."""
        moments, counts = np.unique(places.time if places.days is None else places.days, return_counts=True)
        if len(moments) < 3:
            return None
        if places.days is not None and (of_months := cls._of_months(moments)):
            return of_months
        gaps = np.diff(moments)
        if places.days is None:
            return cls._even(moments, counts, gaps, "period")
        # Several series may report within moments of each other, which then hold little of all the time.
        ordered = np.sort(gaps)
        typical = ordered[ordered.cumsum().searchsorted(_LATE * gaps.sum())]
        if typical < 1 and np.quantile(gaps, 0.25) < _LATE * typical:
            return cls._even(moments, counts, gaps[gaps > _LATE * typical], "day") or cls._even(
                moments, counts, gaps, "day"
            )
        return cls._even(moments, counts, gaps, "day")

    @classmethod
    def _of_months(cls, moments: np.ndarray) -> Self | None:
        gap, months, dates = np.median(np.diff(moments)), _months(moments), moments.astype("datetime64[D]")
        day = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
        if gap > 28 and np.diff(months).all():  # 28 days are four weeks
            at_end = np.mean(_months(moments + 4) > months) > 0.5
            width = float(np.gcd.reduce(np.diff(months)))
            return cls(
                "month", float(months[0]), width, _LAST_DAY if at_end else int(np.bincount(day).argmax())
            )
        days = np.unique(np.where(_months(moments + 1) > months, _LAST_DAY, day)).tolist()
        if 5 < gap < 28 and 1 < len(days) <= min(_MOST_DAYS_A_MONTH, len(moments) / 3):
            return cls("month", float(months[0]), 1.0, days[0], later_days=tuple(days[1:]))
        return None

    @classmethod
    def _even(
        cls, moments: np.ndarray, counts: np.ndarray, gaps: np.ndarray, unit: Literal["day", "period"]
    ) -> Self | None:
        usual = float(np.quantile(gaps, 0.25, method="lower"))
        width = float(np.mean(gaps[abs(gaps / usual - 1) < 0.1]))
        if np.ptp(moments) > _MOST_STEPS * width:
            return None
        if unit == "day":
            n_steps = np.round(gaps / width).sum()
            # Clocks report on round seconds, whenever their readings arrive.
            tried = [
                max(1, round(one * 86_400)) / 86_400
                for one in (usual, np.ptp(moments) / n_steps, round(width * 1440) / 1440)
            ]
            width = min(
                tried,
                key=lambda one: (
                    abs((moments - moments[-1]) / one - np.round((moments - moments[-1]) / one))
                    .mean()
                    .round(4)
                ),
            )
        origin = moments[-1] - round(np.ptp(moments) / width) * width
        position = (moments - origin) / width
        off = position - position.round()
        if np.average(abs(off) < _OFF_THE_GRID, weights=counts) < _NEARLY_ALL:
            return None
        if unit == "day" and (earliest := np.quantile(off, 0.02, method="lower")) > -_LATE:
            origin = round((origin + earliest * width) * 86_400) / 86_400
        return cls(unit, float(origin), width)._with_idle(position.round().astype(np.int64))

    def _with_idle(self, steps: np.ndarray) -> Self:
        """A week that is not yet known is taken to repeat the day."""
        for cycle, turns in ((self.steps_in(7), _WEEKS_TO_BE_IDLE), (self.steps_in(1), _DAYS_TO_BE_IDLE)):
            if cycle and np.ptp(steps) >= turns * cycle:
                places = np.arange(self._cycle)
                return replace(self, idle=tuple(places[~np.isin(places % cycle, steps % cycle)].tolist()))
        return self

    def coarser(self, factor: int, newest: int) -> Self:
        """Of so many steps at once. One ends with the step `newest`, so that every series has reached it."""
        return type(self)(
            self.unit, self.origin + (newest - (factor - 1) / 2) * self.width, factor * self.width
        )

    def steps(self, places: Places) -> np.ndarray:
        """Each time's nearest. A month's step holds all its days."""
        if self.unit == "month":
            assert places.days is not None
            months = _months(places.days)
            whole = (months // self.width - self.origin // self.width).astype(np.int64) * self._steps_a_month
            if not self.later_days:
                return whole
            tried = whole[:, None] + np.arange(self._steps_a_month)
            return whole + abs(self.moments(tried) - places.days[:, None]).argmin(axis=1)
        moments = places.time if places.days is None else places.days
        return np.round((moments - self.origin) / self.width).astype(np.int64)

    def moments(self, steps: np.ndarray) -> np.ndarray:
        """In days since 1970, or in periods."""
        whole, within = np.divmod(steps, self._steps_a_month)
        moments = self.origin + whole * self.width
        if self.unit != "month":
            return moments
        first, after = (
            (moments + one).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]") for one in (0, 1)
        )
        day = np.array([self.day, *self.later_days])[within]
        return np.minimum(first.astype(np.int64) + day, after.astype(np.int64)) - 1.0

    def is_active(self, steps: np.ndarray) -> np.ndarray:
        return ~np.isin(steps % self._cycle, self.idle)

    @property
    def days_a_step(self) -> float:
        return self.width * (365.25 / 12 / self._steps_a_month if self.unit == "month" else 1)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The calendar's, in steps, the shortest first."""
        if self.unit == "month":
            year = (int(12 // self.width) * self._steps_a_month,) * (self.width < 12 and 12 % self.width == 0)
            return (self._steps_a_month,) * bool(self.later_days) + year
        return tuple(filter(None, map(self.steps_in, (1, 7) if self.width < 1 else (7, 364))))

    def steps_in(self, days: int) -> int:
        """0 unless they are a whole number, and more than one."""
        count = days / self.width if self.unit == "day" else 0.0
        return round(count) if 1.5 < count <= 2100 and abs(count - round(count)) < 1e-6 else 0

    @property
    def _cycle(self) -> int:
        return self.steps_in(7) or self.steps_in(1) or 1

    @property
    def _steps_a_month(self) -> int:
        return 1 + len(self.later_days)


def _months(days: np.ndarray) -> np.ndarray:
    return np.floor(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
