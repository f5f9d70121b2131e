"""Rolling origins: train on every period up to an origin, and test on the periods that follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from driftwise.data.as_of import as_of
from driftwise.data.pairing import by_index
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock
from driftwise.data.table import Columns, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError
from driftwise.plan.label_timing import LabelTiming
from driftwise.plan.options import OPTION_NAMES, TableOptions
from driftwise.plan.placement import Placement, read_weights
from driftwise.tasks.labels import read_labels
from driftwise.validation.folds import backtest_origins
from driftwise.wording import counted


@dataclass(frozen=True)
class Fold:
    """Row numbers to train and to test on. Training ends with the period `origin`, which may be empty."""

    origin: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class FoldPlan:
    """The folds, oldest first, on one grid of periods.

    Attributes:
        period: each row's period, or -1 for a row that has no time, no final label or no weight.
        time, delay: as in `Domains`, for every row that has a period.
    """

    clock: Clock
    period: np.ndarray
    time: np.ndarray
    delay: np.ndarray | None
    timing: LabelTiming
    folds: tuple[Fold, ...] = ()

    def now_at(self, origin: int) -> float:
        """The time of the newest row up to the end of this period."""
        return float(self.time[(self.period >= 0) & (self.period <= origin)].max(initial=-np.inf))

    def known_after(self, origin: int) -> np.ndarray:
        """A mask of the rows that a fit at the end of this period would learn from."""
        return (self.period >= 0) & as_of(self.now_at(origin), self.time, self.delay)


class RollingOrigin(BaseCrossValidator):
    """A scikit-learn splitter that never trains on the future. Rows may come in any order.

    Args:
        origins: how many origins, placed on the newest periods; or the times that they hold. None takes
            five to eight, or as many as there is room for.
        time/period/timezone/date_format/decimal/label_delay/known_at: as for the estimators.
        horizon: the periods tested after each origin.
        gap: the periods skipped before those.

    Examples:
        >>> days = [[day, 0.5] for day in range(8)]
        >>> for train, test in RollingOrigin(2, time=0, period=1, horizon=2, gap=1).split(days):
        ...     print(train, test)
        [0 1 2] [4 5]
        [0 1 2 3 4] [6 7]
    """

    def __init__(
        self,
        origins: int | Sequence[Any] | None = None,
        *,
        time: Columns = None,
        period: str | float | None = None,
        horizon: int = 1,
        gap: int = 0,
        date_format: str | None = None,
        decimal: str | None = None,
        label_delay: str | float | None = None,
        known_at: str | int | None = None,
        timezone: str | None = None,
    ) -> None:
        self.origins = origins
        self.time = time
        self.period = period
        self.horizon = horizon
        self.gap = gap
        self.date_format = date_format
        self.decimal = decimal
        self.label_delay = label_delay
        self.known_at = known_at
        self.timezone = timezone

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Training and test row numbers for each origin. A row without a time or a label is in neither."""
        for fold in self.plan(X, y).folds:
            yield fold.train, fold.test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None and isinstance(self.origins, Integral):
            return int(self.origins)
        if X is None:
            raise DriftwiseError("The number of origins depends on the data. Pass X, or a number of origins.")
        return len(self.plan(X, y).folds)

    def plan(self, X: Any, y: Any = None, usable: np.ndarray | None = None) -> FoldPlan:
        """The folds with their origins and periods, using only the rows of the mask `usable`."""
        self.check_settings()
        y = by_index(X, y)
        table = Table.of(X)
        labels = np.zeros(len(table), np.int64) if y is None or np.ndim(y) != 1 else read_labels(y)[1]
        options = TableOptions(**{name: value for name, value in vars(self).items() if name in OPTION_NAMES})
        placement = Placement.of(table, labels, read_weights(usable, len(table)), options)
        placement.refuse_open_cases(table.take(placement.rows), labels[placement.rows])
        return folds_of(self, placement, labels)

    def check_settings(self) -> None:
        counts = {"horizon": (self.horizon, 1), "gap": (self.gap, 0)}
        if self.origins is not None and np.ndim(self.origins) == 0:
            counts["origins"] = (self.origins, 1)  # type: ignore[assignment]
        for name, (value, least) in counts.items():
            if not isinstance(value, Integral) or value < least:
                raise DriftwiseError(f"--{name} must be a whole number from {least} up, not {value!r}.")

    def _tested(self, period: np.ndarray, origin: int | np.ndarray) -> np.ndarray:
        return (period > origin + self.gap) & (period <= origin + self.gap + self.horizon)

    def _origins(self, clock: Clock, periods: np.ndarray, first: int, earliest: int, wait: int) -> list[int]:
        if self.origins is not None and not isinstance(self.origins, Integral):
            return self._named_origins(clock, periods, first)
        # An origin may be a time when there never are rows: only from Sunday is Monday one day ahead.
        week, every = clock.periods_in_a_week, np.arange(periods[-1])
        ends = np.union1d(periods, every[~np.isin(every % week, periods % week)]) if week else periods
        following = periods[np.searchsorted(periods, ends + self.gap, "right").clip(max=len(periods) - 1)]
        possible = ends[self._tested(following, ends) & (ends >= earliest)]
        if len(possible) < int(self.origins or 1):
            room = f"only {counted(len(possible), 'origin')}" if len(possible) else "no origin"
            fewer = "fewer --origins, " if len(possible) else ""
            raise DriftwiseError(
                f"Too few periods: the data has {len(periods)}{' with final labels' * bool(wait)}, which "
                f"with a gap of {self.gap + wait} leaves "
                f"room for {room}. Choose {fewer}a shorter --period or a smaller --gap."
            )
        count = None if self.origins is None else int(self.origins)
        return backtest_origins(periods, possible, count, self.horizon, self.gap, week == 7, wait)

    def _named_origins(self, clock: Clock, periods: np.ndarray, first: int) -> list[int]:
        times = list(self.origins)  # type: ignore[arg-type]
        if clock.spelling is None or not times:
            raise DriftwiseError(
                "Origins given as times need `time`, and at least one time. Or give a number."
            )
        origins = np.unique(
            clock.place(TimeColumn.from_values("origins", times), Spellings()).period
        ).tolist()
        for origin in origins:
            if origin < first or not self._tested(periods, origin).any():
                raise DriftwiseError(
                    f"The origin {clock.label(origin)} has no rows to train on or none to test on: "
                    f"the data runs from {clock.label(0)} to {clock.label(clock.last)}. Choose another."
                )
        return origins


def folds_of(splitter: RollingOrigin, placement: Placement, labels: np.ndarray) -> FoldPlan:
    """The plan for rows that have been placed, with the `labels` of their whole table."""
    period, (time, delay), rows = np.full(len(labels), -1), np.zeros((2, len(labels))), placement.rows
    period[rows], time[rows] = placement.places.period, placement.places.time
    delay[rows] = 0 if placement.delay is None else placement.delay
    plan = FoldPlan(
        placement.clock, period, time, None if placement.delay is None else delay, placement.timing
    )
    placed = period >= 0
    final = plan.time + (0 if plan.delay is None else plan.delay)
    # Nothing can be learned before a label is final, and little before a second class has been seen.
    other = placed & (labels != labels[placed][final[placed].argmin()])
    first, earliest = (
        int(period[placed & (plan.time >= final[rows].min() - 1e-9)].min(initial=period.max()))
        for rows in (placed, other if other.any() else placed)
    )
    wait = int(np.median((final - plan.time)[placed]))
    folds = (
        Fold(
            origin, np.flatnonzero(plan.known_after(origin)), np.flatnonzero(splitter._tested(period, origin))
        )
        for origin in splitter._origins(plan.clock, np.unique(period[placed]), first, earliest, wait)
    )
    return replace(plan, folds=tuple(folds))
