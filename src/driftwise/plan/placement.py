"""Which rows can be learned from, and where each stands in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftwise.data.fingerprints import latest_of_each
from driftwise.data.notices import warn_about_rows
from driftwise.data.periods import Clock, Places, find_time, fit_and_place
from driftwise.data.table import Table
from driftwise.data.time_column import TimeColumn, holds_objects
from driftwise.errors import DriftwiseError
from driftwise.plan.label_timing import LabelTiming, refuse_fading, warn_of_immature
from driftwise.plan.options import TableOptions, named_by

# With more rows than these without a time, it was probably written once for the rows below it.
_FEW_ROWS, _MOST_WITHOUT_A_TIME = 10, 0.2
_MOST_COLUMNS_CONSULTED = 250


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.asarray(sample_weight, np.float64)
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,) or not np.isfinite(weight).all() or (weight < 0).any():
        raise DriftwiseError(
            f"sample_weight must hold a finite number, 0 or more, for each of {n_rows} rows."
        )
    if n_rows and not weight.any():
        raise DriftwiseError("Every sample weight is zero. Give some rows a positive weight.")
    return weight


def rows_lacking(
    table: Table, times: TimeColumn | None, labels: np.ndarray, weight: np.ndarray
) -> dict[str, np.ndarray]:
    """Masks of the rows that cannot be used, by the first thing that they lack."""
    if len(labels) != len(table):
        raise DriftwiseError(
            f"X has {len(table):,} rows and y has {len(labels):,}. Give one label for each row."
        )
    if len(table) == 0:
        raise DriftwiseError("There are no rows to learn from. Check that the data is not just a header.")
    usable, lacking = weight > 0, {"no weight": weight <= 0}
    timed = times.present if times else usable.copy()
    for has, lack, option in ((labels >= 0, "no label", "--target"), (timed, "no time", "--time")):
        lacking[lack] = own = usable & ~has
        if not (usable & has).any():
            raise DriftwiseError(f"Every row has {lack} (the cells are empty or NaN). Check {option}.")
        if option == "--time" and own.sum() > max(_FEW_ROWS, _MOST_WITHOUT_A_TIME * usable.sum()):
            raise DriftwiseError(
                f"{own.sum():,} of the {usable.sum():,} rows have no time, from row "
                f"{table.row_number(int(own.argmax()))} on. If a time is written once for the "
                "rows below it, fill it down; otherwise remove those rows, or check --time."
            )
        usable &= has
    return lacking


def others_than(lacking: Mapping[str, np.ndarray]) -> np.ndarray:
    return ~np.any([*lacking.values()], axis=0)


def warn_about(rows: np.ndarray, table: Table, message: str) -> None:
    if rows.any():
        warn_about_rows(message, int(rows.sum()), f"row {table.row_number(int(rows.argmax()))}")


def time_of(table: Table, options: TableOptions) -> tuple[str, ...]:
    """The names of the columns or index levels that give the time."""
    others = [
        name for role in ("known_at", "drop") for name in named_by(options, role, table, before_events=True)
    ]
    return find_time(table, options.time, options.period, others)


@dataclass(frozen=True, kw_only=True)
class Placement:
    """`rows` have a final label, a time and some weight. `places` and `delay` are theirs, as in `Domains`."""

    time: tuple[str, ...]
    clock: Clock
    timing: LabelTiming
    rows: np.ndarray
    places: Places
    delay: np.ndarray | None
    lacking: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        table: Table,
        labels: np.ndarray,
        weight: np.ndarray,
        options: TableOptions,
        timing: LabelTiming | None = None,
    ) -> Self:
        """`labels` are -1 where there is none. Rows that come with a `timing` are final, and checked."""
        time = time_of(table, options)
        times = TimeColumn.called(table, time) if time else None
        lacking = rows_lacking(table, times, labels, weight)
        rows = np.flatnonzero(usable := others_than(lacking))
        clock, places = fit_and_place(
            times.take(rows) if times else table.take(rows),
            options.period,
            options.date_format,
            options.decimal,
            timing is not None,
            options.timezone,
        )
        final = np.ones(len(rows), bool)
        if timing is None:
            stated = LabelTiming(options.label_delay, next(iter(named_by(options, "known_at", table)), None))
            timing, lacking["no final label"] = stated.fitted(table, times, clock, labels, usable)
            final = ~lacking["no final label"][rows]
        for name in named_by(options, "id", table):
            final[final] = latest_of_each(table.take(rows[final]), name, places.time[final])
        rows, places = rows[final], places.take(final)
        return cls(
            time=time,
            clock=replace(clock, last=int(places.period.max())),
            timing=timing,
            rows=rows,
            places=places,
            delay=timing.delays(table.take(rows), clock, places),
            lacking=lacking,
        )

    def warn_of_left_out(self, table: Table) -> None:
        for lack in ("no label", "no time"):
            warn_about(self.lacking[lack], table, f"Left out {{rows}} with {lack}")
        warn_of_immature(int(np.sum(self.lacking.get("no final label", 0))), self.timing.now or 0, self.clock)

    def refuse_open_cases(self, table: Table, labels: np.ndarray, of_series: bool = False) -> None:
        """`table` and `labels` are those of its `rows`."""

        def numbers() -> np.ndarray:
            plain = [
                at
                for at, cells in enumerate(table.sources[:_MOST_COLUMNS_CONSULTED])
                if not holds_objects(cells)
            ]
            return np.column_stack([np.zeros(len(table)), *(table.raw(at).numbers.read()[0] for at in plain)])

        if self.time and not self.timing.settled:
            refuse_fading(self.places.time, labels, self.clock, numbers, of_series)
