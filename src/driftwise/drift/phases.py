"""Where rows fall in cycles, as columns and in words."""

from dataclasses import dataclass

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.cycles import CALENDAR, find_cycles, phases
from driftwise.features.transforms import R, Transform


@dataclass(frozen=True)
class CyclePhases(Transform):
    """A cosine and a sine for each cycle. Lengths are in days for dates, and otherwise in periods."""

    lengths: tuple[float, ...]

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


def likely_cycles(data: Domains) -> list[float]:
    """Those that are found, and the calendar's that the past holds, for a model that ignores idle ones."""
    return sorted({*find_cycles(data), *calendar_cycles(data, 1.0)})


def cycle_name(length: float, dated: bool) -> str:
    names = {days: f"every {name}" for name, days in CALENDAR.items() if dated}
    return names.get(length, f"every {length:.4g} {'days' if dated else 'periods'}")


def describe_cycles(lengths: list[float], dated: bool) -> str:
    found = " and ".join(cycle_name(length, dated) for length in lengths)
    return f"The data repeats {found}." if found else "Found no cycle."
