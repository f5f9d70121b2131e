"""Where rows fall in cycles, as columns and in words."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import MEASURED, Domains
from driftwise.drift.series.cycles import CALENDAR, clock_of, judged_cycles, phases
from driftwise.features.transforms import R, Transform

_TURNS_TO_DISMISS = 5


@dataclass(frozen=True)
class CyclePhases(Transform):
    """A cosine and a sine for each cycle. Lengths are in days for dates, and otherwise in periods.

    Attributes:
        turns: if given, `fit` takes the calendar's cycles of which its rows hold so many turns.
        searching: whether it then adds the cycles that it finds.
    """

    lengths: tuple[float, ...] = ()
    turns: float | None = None
    searching: bool = True

    def fit(self, data: Domains, context: Context) -> Self:
        if self.turns is None:
            return self
        found = plausible_cycles(data, context) if self.searching else []
        return replace(self, lengths=tuple(sorted({*found, *calendar_cycles(data, self.turns)})))

    def apply(self, rows: R) -> R:
        names = [f"{wave} of cycle {length:g}" for wave in ("cosine", "sine") for length in self.lengths]
        return rows.as_table().with_columns(phases(rows, list(self.lengths)), names, "calendar")


def calendar_cycles(data: Domains, turns: float) -> list[float]:
    """Day, week and year, where the times are fine enough and the past holds so many turns."""
    days = np.zeros(0) if data.days is None else np.unique(data.days)
    if len(days) < 2:
        return []
    lengths = (CALENDAR[name] for name in ("day", "week", "year"))
    return [length for length in lengths if 2 * np.median(np.diff(days)) < length < np.ptp(days) / turns]


def found_cycles(data: Domains, context: Context) -> dict[float, bool | None]:
    """`judged_cycles`, searched for once, however many candidates ask."""
    measured = data.as_table().only(*MEASURED)
    return context.cached(measured, "cycles", lambda: judged_cycles(measured))


def plausible_cycles(data: Domains, context: Context) -> list[float]:
    """A cycle of few turns cannot be borne out yet, and may still help a learner."""
    span, judged = np.ptp(clock_of(data)), found_cycles(data, context)
    return [length for length, held in judged.items() if held or span < _TURNS_TO_DISMISS * length]


def cycle_name(length: float, dated: bool) -> str:
    names = {days: f"every {name}" for name, days in CALENDAR.items() if dated}
    count, unit = (length, "days" if dated else "periods")
    if dated and not 1 <= length < 1000:
        count, unit = (24 * length, "hours") if length < 1 else (length / CALENDAR["year"], "years")
    return names.get(length, f"every {count:.3g} {unit}" if count < 100 else f"every {count:,.0f} {unit}")


def describe_cycles(lengths: list[float], dated: bool) -> str:
    found = " and ".join(cycle_name(length, dated) for length in lengths)
    return f"The data repeats {found}." if found else "Found no cycle."
