"""Where rows fall in cycles, as columns and in words."""

from dataclasses import dataclass

from driftwise.drift.cycles import CALENDAR, phases
from driftwise.features.transforms import R, Transform


@dataclass(frozen=True)
class CyclePhases(Transform):
    """A cosine and a sine for each cycle. Lengths are in days for dates, and otherwise in periods."""

    lengths: tuple[float, ...]

    def apply(self, rows: R) -> R:
        names = [f"{wave} of cycle {length:g}" for wave in ("cosine", "sine") for length in self.lengths]
        return rows.as_table().with_columns(phases(rows, list(self.lengths)), names)


def describe_cycles(lengths: list[float], dated: bool) -> str:
    names = {length: f"every {name}" for name, length in CALENDAR.items() if dated}
    found = [names.get(length, f"every {length:.4g} {'days' if dated else 'periods'}") for length in lengths]
    return f"The data repeats {' and '.join(found)}." if found else "Found no cycle."
