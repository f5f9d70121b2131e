"""When each label is final: as the user says, or as the table shows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from driftwise.data.as_of import as_of
from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places, parse_period
from driftwise.data.table import Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, DriftwiseWarning, require
from driftwise.plan.immature import columns_foretell, fading_after, open_after, outcome_groups

HOW_TO_SAY = (
    "Say when labels are final with --label-delay or --known-at, or give --label-delay 0 if they all are."
)
_NEARLY_ALL = 0.98
# Series that fade over more of their past than this are going out of season, and not late to report.
_LONGEST_LAG_OF_SERIES = 0.1


def stated_delay(delay: str | float | None) -> tuple[str, float] | None:
    """The unit and the length of the user's `label_delay`, checked."""
    if delay is None:
        return None
    if not str(delay).strip().lower().rstrip("abcdefghijklmnopqrstuvwxyz -").strip("0.") and "0" in str(
        delay
    ):
        return "number", 0.0
    try:
        return parse_period(delay)
    except DriftwiseError:
        raise DriftwiseError(
            f"Cannot read the --label-delay {delay!r}. Spell it as a period, such as 12month or 30d, or as a "
            "number for numeric time."
        ) from None


@dataclass(frozen=True)
class LabelTiming:
    """A label is final once every one of these has passed.

    Bad outcomes often show first. So a label that has come early still waits for the others of its time.

    Attributes:
        delay, known_at: the user's `label_delay`, and the name of their column.
        maturity: the periods that it takes until nearly all the labels of one time are in.
        now: the time of the newest row, labelled or not; None in a file that did not keep it.
        unlabelled: the share of the mature rows that had no label.
    """

    delay: str | float | None = None
    known_at: str | None = None
    maturity: float = 0.0
    now: float | None = None
    unlabelled: float = 0.0

    def __post_init__(self) -> None:
        stated_delay(self.delay)
        require(0 <= self.maturity <= 2 * MOST_PERIODS >= abs(self.now or 0), "the delay of the labels")

    @property
    def settled(self) -> bool:
        """Whether it is known when labels are final, so that no table need be searched for signs."""
        return self.delay is not None or self.late

    @property
    def late(self) -> bool:
        return bool(self.known_at or self.maturity or (stated_delay(self.delay) or ("", 0))[1])

    def fitted(
        self, table: Table, times: TimeColumn | None, clock: Clock, index: np.ndarray, usable: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """With what the table shows; and a mask of the rows whose labels are not final at its newest time.

        `index` is each row's label, or -1. `clock` is that of the `usable` rows.
        """
        immature = np.zeros(len(table), bool)
        if times is None or clock.spelling is None:
            if self.late:
                raise DriftwiseError("--label-delay and --known-at count from a row's time. Give --time.")
            return self, immature
        readable = np.isfinite(clock.spelling.read_what_can_be(times))
        rows = np.flatnonzero(usable | (readable & (index < 0)))
        table, times, index = table.take(rows), times.take(rows), index[rows]
        places = clock.place(times)
        timing = replace(self, now=float(places.time.max()))
        if self.known_at and self.delay is None:
            timing = replace(
                timing, maturity=_maturity(self._waits(table, clock, places), places.time, index)
            )
        elif not self.settled:
            timing = timing._with_signs(places.time, index, clock)
        if timing.late and (index < 0).any():  # one mistyped year would make every label final
            Clock.fit(times, **clock.settings())
        final = as_of(places.time.max(), places.time, timing.delays(table, clock, places))
        immature[rows[~final & (index >= 0)]] = True
        if immature.sum() == (index >= 0).sum():
            raise DriftwiseError(
                f"No label is final by {clock.label(places.period.max())}, the time of the newest row. Check "
                "--label-delay and --known-at, or add the newer rows, whose labels may be empty."
            )
        mature = final & (places.time <= places.time[index >= 0].max())
        return replace(timing, unlabelled=float(np.mean(index[mature] < 0))), immature

    def _with_signs(self, time: np.ndarray, index: np.ndarray, clock: Clock) -> Self:
        if (index < 0).any() and (last := open_after(time, index)) is not None:
            warnings.warn(
                f"After {clock.label(int(last // 1))} many labels are empty, and those that have come are of "
                f"another mix, so labels are taken to be final after {clock.lasting(time.max() - last)}. "
                "If that is wrong, give --label-delay.",
                DriftwiseWarning,
                stacklevel=2,
            )
            return replace(self, maturity=float(time.max() - last))
        return self

    def delays(self, table: Table, clock: Clock, places: Places) -> np.ndarray | None:
        """The periods from each row's time until its label is final; None if labels come at once."""
        if not self.late:
            return None
        delays, stated = np.full(len(table), self.maturity), stated_delay(self.delay)
        if stated and stated[1]:
            delays = np.maximum(delays, clock.periods_in(*stated, places))
        return np.fmax(delays, self._waits(table, clock, places)) if self.known_at else delays

    def _waits(self, table: Table, clock: Clock, places: Places) -> np.ndarray:
        """From each row's time to its `known_at`; NaN where that is empty."""
        assert self.known_at is not None and clock.spelling is not None
        column = TimeColumn.of(table, [table.find(self.known_at, "--known-at")])
        spelling = clock.spelling.for_other_dates(column, Spellings()) if clock.dated else clock.spelling
        waits = np.full(len(table), np.nan)
        if column.present.any():
            waits[column.present] = (replace(clock, spelling=spelling).place(column).time - places.time)[
                column.present
            ]
        if np.sum(waits < -1) > max(1, 0.01 * len(waits)):
            raise DriftwiseError(
                f"The --known-at column {self.known_at!r} has times before their row's own, such as "
                f"{column.cite(int((waits < -1).argmax()))}. Name the column of when each label became known."
            )
        return waits.clip(0)

    def describe(self, clock: Clock) -> str | None:
        said = [f"final after {self.delay}"] if self.delay is not None and self.late else []
        said += [f"known at {self.known_at}"] if self.known_at else []
        said += [f"complete after {clock.lasting(self.maturity)}"] if self.maturity else []
        return ", ".join(said) or None


def refuse_fading(
    time: np.ndarray,
    index: np.ndarray,
    clock: Clock,
    numbers: Callable[[], np.ndarray],
    of_series: bool = False,
) -> None:
    """`numbers` gives the rows' numeric inputs."""
    last = fading_after(time, index)
    if last is None or (of_series and time.max() - last > _LONGEST_LAG_OF_SERIES * np.ptp(time)):
        return
    if not columns_foretell(numbers(), index, time, last):
        raise DriftwiseError(
            f"After {clock.label(int(last // 1))} an outcome fades to nothing, as it does when the newest "
            f"cases are still open, for about {clock.lasting(time.max() - last)} or more. {HOW_TO_SAY}"
        )


def warn_of_immature(count: int, now: float, clock: Clock) -> None:
    if count:
        when = clock.label(int(now // 1))
        warn_about_rows(
            f"Left out {{rows}} whose labels are not final in {when}, the newest row's time", count
        )


def _maturity(waits: np.ndarray, time: np.ndarray, index: np.ndarray) -> float:
    """How long the slowest outcome takes; or 0, if the wait says nothing about the outcome."""
    labelled = index >= 0
    dated = labelled & ~np.isnan(waits)
    if not dated.any():
        raise DriftwiseError("The --known-at column is empty in every labelled row. Name another.")
    group = outcome_groups(index[dated], index[dated])
    samples = [waits[dated][group == one] for one in np.unique(group)]
    # Where only some labels have a time, the others were written when nothing had happened yet.
    related = dated.sum() < _NEARLY_ALL * labelled.sum() or len(samples) < 2
    if not related and (not np.ptp(waits[dated]) or stats.kruskal(*samples).pvalue > 0.01):
        return 0.0
    # Newer rows have had no time for a long wait.
    older = time[dated] <= np.quantile(time[dated], 0.5)
    kept = [waits[dated][older & (group == one)] for one in np.unique(group[older])]
    return float(max(np.quantile(one, _NEARLY_ALL, method="lower") for one in kept))
