"""The steps at which a series has its values, which may be finer than the periods."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from driftwise.data.periods import Places
from driftwise.errors import require

_OFF_THE_GRID, _NEARLY_ALL, _MOSTLY = 0.3, 0.98, 0.8
_MOST_STEPS = 10_000_000
_MOST_DAYS_A_MONTH, _LAST_DAY = 4, 31
_DAYS_OF_A_STEP = 7  # rows of one month that lie nearer together are of one step
# A place in the week, or in the day, is idle once so many of them have passed without a row there.
_WEEKS_TO_BE_IDLE, _DAYS_TO_BE_IDLE = 4, 7
_LATE = 0.05  # of a step, by which readings may lag


@dataclass(frozen=True)
class Grid:
    """Step 0 is at `origin`, and a step lasts `width`. Days and months count from 1970.

    Attributes:
        day: where steps are months, the day of the month that names one; 31 is the last.
        weekdays, earlier: the only weekdays on which it comes, if it is moved to them; and whether back.
        later_days: those of the month's further steps, as for the 1st and the 15th.
        idle: the steps of a week, or else of a day, that never had a row, as a shop's Sundays or nights.
    """

    unit: Literal["day", "month", "period"]
    origin: float
    width: float
    day: int = 1
    idle: tuple[int, ...] = ()
    later_days: tuple[int, ...] = ()
    weekdays: tuple[int, ...] = ()
    earlier: bool = False

    def __post_init__(self) -> None:
        days = (self.day, *self.later_days)
        require(self.width > 1e-9 and 1 <= min(days) <= max(days) <= _LAST_DAY, "the steps of the series")
        require({*self.weekdays} <= {*range(7)}, "the weekdays of the series")

    @classmethod
    def of(cls, places: Places) -> Self | None:
        """None unless nearly all the times lie on one."""
        moments, counts = np.unique(places.time if places.days is None else places.days, return_counts=True)
        if len(moments) < 3:
            return None
        if places.days is not None and (of_months := cls._of_months(moments, counts)):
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
    def _of_months(cls, moments: np.ndarray, counts: np.ndarray) -> Self | None:
        months, dates = _months(moments), moments.astype("datetime64[D]")
        day = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
        day = np.where(_months(moments + 1) > months, _LAST_DAY, day)
        days, by_month = np.unique(day).tolist(), pd.Series(moments).groupby(months)
        gaps = np.diff(by_month.min())
        four_weeks = len(gaps) and (gaps % 28 == 0).all()
        if (
            len(gaps) > 1
            and (by_month.max() - by_month.min()).max() < _DAYS_OF_A_STEP
            and gaps.min() > 20
            and not four_weeks
        ):
            plain = cls("month", float(months[0]), float(np.gcd.reduce(np.diff(np.unique(months)))))
            seen, steps = (
                tuple(np.unique((np.floor(moments) + 3) % 7).astype(int).tolist()),
                plain.steps(Places.at(moments, moments)),
            )
            tried = [
                replace(plain, day=one, weekdays=weekdays, earlier=earlier)
                for weekdays, earlier in (((), False), (seen, False), (seen, True))
                for one in (_LAST_DAY, *days)
            ]
            return max(tried, key=lambda one: counts @ (one.moments(steps) == np.floor(moments)))
        if 5 < np.median(np.diff(moments)) < 28 and 1 < len(days) <= min(
            _MOST_DAYS_A_MONTH, len(moments) / 3
        ):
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
        if unit == "day" and not (gaps % 1).any():  # whole days, of which a few may be late
            exact = np.average((moments - moments[counts.argmax()]) % usual == 0, weights=counts)
            width = usual if exact > _MOSTLY else float(np.gcd.reduce(gaps.astype(np.int64)))
        elif unit == "day":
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
        if unit == "day":
            earliest, middle = np.quantile(off, [0.02, 0.5], method="lower")
            origin = round((origin + (earliest if earliest > -_LATE else middle) * width) * 86_400) / 86_400
        return cls(unit, float(origin), width)._with_idle(position.round().astype(np.int64))

    def _with_idle(self, steps: np.ndarray) -> Self:
        """A week that is not yet known is taken to repeat the day."""
        for cycle, turns in ((self.steps_in(7), _WEEKS_TO_BE_IDLE), (self.steps_in(1), _DAYS_TO_BE_IDLE)):
            if cycle and np.ptp(steps) >= turns * cycle:
                places = np.arange(self._cycle)
                return replace(self, idle=tuple(places[~np.isin(places % cycle, steps % cycle)].tolist()))
        return self

    def coarser(self, factor: int, last: int) -> Self:
        """Of so many steps at once. One ends with the step `last`."""
        return type(self)(
            self.unit, self.origin + (last - (factor - 1) / 2) * self.width, factor * self.width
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
        days = np.minimum(first.astype(np.int64) + day, after.astype(np.int64)) - 1
        if self.weekdays:
            way = -1 if self.earlier else 1
            days += way * (way * np.subtract.outer(self.weekdays, days + 3) % 7).min(axis=0)
        return days * 1.0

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
