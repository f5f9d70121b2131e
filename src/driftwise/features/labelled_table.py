"""The rows to learn from, with their times and targets read and checked. No input column is encoded yet."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.periods import Clock, find_time, fit_and_place
from driftwise.data.table import Columns, Table, refuse_too_many_columns
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.column_encoder import ColumnContext, TargetContext
from driftwise.features.columns import DecimalClues
from driftwise.features.fingerprints import latest_of_each
from driftwise.features.label_timing import LabelTiming, warn_of_immature
from driftwise.features.leakage import find_leaks
from driftwise.wording import shown

_FEW_ROWS, _MOST_WITHOUT_A_TIME = 10, 0.2
NOT_KNOWN = "not known in time: "
_KNOWN_AT, _ID = "when the label was known", "names the row"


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


def usable_rows(table: Table, times: TimeColumn | None, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The rows that have a label, a time and some weight. The others are counted in a warning."""
    if len(labels) != len(table):
        raise DriftwiseError(
            f"X has {len(table):,} rows and y has {len(labels):,}. Give one label for each row."
        )
    if len(table) == 0:
        raise DriftwiseError("There are no rows to learn from. Check that the data is not just a header.")
    usable = weight > 0
    timed = times.present if times else usable.copy()
    for has, lack, option in ((labels >= 0, "no label", "--target"), (timed, "no time", "--time")):
        if not (usable & has).any():
            raise DriftwiseError(f"Every row has {lack} (the cells are empty or NaN). Check {option}.")
        if option == "--time" and (usable & ~has).sum() > max(_FEW_ROWS, _MOST_WITHOUT_A_TIME * usable.sum()):
            raise DriftwiseError(
                f"{(usable & ~has).sum():,} of the {usable.sum():,} rows have no time, from row "
                f"{table.row_number(int((usable & ~has).argmax()))} on. If a time is written once for the "
                "rows below it, fill it down; otherwise remove those rows, or check --time."
            )
        warn_about(usable & ~has, table, f"Left out {{rows}} with {lack}")
        usable &= has
    return np.flatnonzero(usable)


def warn_about(rows: np.ndarray, table: Table, message: str) -> None:
    if rows.any():
        warn_about_rows(message, int(rows.sum()), f"row {table.row_number(int(rows.argmax()))}")


class TargetEncoder(Protocol):
    """How a task reads its target. `values` and `index` are what `read` gave, for the rows in use."""

    @staticmethod
    def read(y: Any, clues: DecimalClues) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets, and each row's index among them: -1 where it has none."""

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: Any, context: TargetContext) -> Self: ...

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray: ...

    def encode_new(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets of new rows as the task scores them, and which of them it could predict."""

    def held_in(self, y: np.ndarray) -> np.ndarray:
        """New rows' encoded targets, as they are to be learned from."""

    @property
    def classes(self) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True)
class LabelledTable:
    """The rows that have a label, a time and some weight.

    Attributes:
        time: the names of the columns or index levels that give the time.
        labels: the targets as they were given, before any outlier is held in.
        roles: what each column is for that is neither an input, nor the time, nor the images.
        inputs, kept: the places of the columns that have no other role, and of those that `keep` names.
    """

    table: Table
    time: tuple[str, ...]
    clock: Clock
    target: TargetEncoder
    target_name: Any
    context: ColumnContext
    weight: np.ndarray
    image_at: int | None
    inputs: list[int]
    kept: list[int]
    labels: np.ndarray
    timing: LabelTiming
    id_name: str | None
    roles: dict[str, str]

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        target: type[TargetEncoder],
        time: Columns = None,
        period: str | float | None = None,
        image: str | int | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        horizon: int = 1,
        keep: Columns = None,
        missing: Any = None,
        bounds: tuple[float, float] | None = None,
        label_delay: str | float | None = None,
        known_at: str | int | None = None,
        id: str | int | None = None,
        vetted: bool = False,
        timing: LabelTiming | None = None,
    ) -> Self:
        """Rows that are `vetted` are part of a table that was checked as a whole, and has this `timing`."""
        check_decimal(decimal)
        table, name = replace(Table.of(X), missing=missing_codes(missing)), getattr(y, "name", None)
        refuse_too_many_columns(len(table.names))
        time_names, kept = find_time(table, time, period, known_at), table.find_all(keep, "--keep")
        times = TimeColumn.called(table, time_names) if time_names else None
        image_at = None if image is None else table.find(image, "image")
        known_name, id_name = name_of_column(table, known_at, "--known-at"), name_of_column(table, id, "--id")
        roles = {one: why for one, why in ((known_name, _KNOWN_AT), (id_name, _ID)) if one is not None}
        taken = {*time_names, *roles, None if image_at is None else table.names[image_at]}
        inputs = [at for at, one in enumerate(table.names) if one not in taken]
        values, labels = target.read(y, DecimalClues(table, decimal, taken))
        weight = read_weights(sample_weight, len(table))
        usable = usable_rows(table, times, labels, weight)

        clock, places = fit_and_place(
            times.take(usable) if times else table.take(usable), period, date_format, decimal, vetted
        )
        final = np.ones(len(usable), bool)
        if timing is None:
            mask = np.isin(np.arange(len(table)), usable)
            timing, immature = LabelTiming(label_delay, known_name).fitted(table, times, clock, labels, mask)
            warn_of_immature(int(immature.sum()), timing.now or 0, clock)
            final = ~immature[usable]
        if id_name is not None:
            final[final] = latest_of_each(table.take(usable[final]), id_name, places.time[final])
        usable, places = usable[final], places.take(final)
        table, labels = table.take(usable), labels[usable]
        clock = replace(clock, last=int(places.period.max()))
        encoding = target.fit(values, labels, name, TargetContext(table, inputs, places, bounds, vetted))
        context = ColumnContext(
            encoding.encode(values, labels),
            places,
            len(encoding.classes),
            horizon,
            clock.spelling,
            decimal,
            vetted=vetted,
            delay=timing.delays(table, clock, places),
        )
        return cls(
            table=table,
            time=time_names,
            clock=clock,
            target=encoding,
            target_name=name,
            context=context,
            weight=weight[usable],
            image_at=image_at,
            inputs=inputs,
            kept=kept,
            labels=encoding.encode_new(values)[0][labels],
            timing=timing,
            id_name=id_name,
            roles=roles,
        )

    def leaks(self, columns: Collection[int], by_dates_alone: bool = False) -> dict[str, str]:
        """Those of the columns that were not known in time, each with the reason to leave it out."""
        doubted = [at for at in columns if at not in self.kept]
        found = find_leaks(self.table, doubted, self.context, self.clock, self.target_name, by_dates_alone)
        for name, evidence in () if self.context.vetted or by_dates_alone else found.items():
            warnings.warn(f"Column {shown(name)} {about_a_leak(evidence)}", DriftwiseWarning, stacklevel=2)
        return {name: f"{NOT_KNOWN}{evidence}" for name, evidence in found.items()}


def name_of_column(table: Table, column: str | int | None, role: str) -> str | None:
    return None if column is None else table.names[table.find(column, role)]


def about_a_leak(evidence: str) -> str:
    return (
        "is left out, since it seems to be filled in after the row's time "
        f"({evidence.removeprefix(NOT_KNOWN)}). If it is known by then, give --keep."
    )


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise DriftwiseError(f"--decimal must be '.' or ',', not {decimal!r}.")
