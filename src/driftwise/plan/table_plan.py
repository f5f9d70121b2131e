"""Every decision about a table, made once at `fit`. Each command reads rows through it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places
from driftwise.data.plain_cells import few_cells
from driftwise.data.table import RawColumn, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, require, suggest
from driftwise.plan.findings import Finding
from driftwise.plan.keys import Key
from driftwise.plan.label_timing import LabelTiming
from driftwise.plan.labelled_table import TargetEncoder
from driftwise.plan.roles import Role
from driftwise.plan.series import SeriesIndex
from driftwise.wording import counted


@dataclass(frozen=True, kw_only=True)
class TablePlan:
    """How the rows of a table are read.

    Attributes:
        inputs: the names of all the columns seen at `fit`, in order, and last those made from events.
        named: False if they came from an array, so that new columns are matched by position.
        separator: what parted the cells, if they came from a text file.
        missing: the user's codes for no value.
        time: the names of the columns or index levels that give the time; none when row order does.
        id_name, weight_name: the columns that name a row and that weigh it, if any do.
        roles: what each input is read as.
        keys: the columns whose values name something, such as those of the next three.
        entities: the keys that get a history.
        sized_by: that of series whose sizes lie far apart.
        series: if the rows are series, what names them and when they have values.
        findings: why each of the other columns is left out.
        directions: 1 or -1 for each column with which the last output may only rise, or only fall.
        sampled_until: if only a sample was read, the time up to which its labels had come. Earlier rows are
            no news.
        constants: the one value of each column that never changed.
    """

    inputs: tuple[str, ...]
    named: bool
    separator: str | None
    missing: tuple[str, ...]
    time: tuple[str, ...]
    clock: Clock
    target: TargetEncoder
    target_name: str | None
    timing: LabelTiming
    id_name: str | None
    weight_name: str | None
    roles: dict[str, Role]
    keys: tuple[str, ...]
    entities: tuple[Key, ...]
    sized_by: Key | None
    series: SeriesIndex | None
    findings: tuple[Finding, ...]
    directions: dict[str, int]
    constants: dict[str, str] = field(default_factory=dict)
    sampled_until: float | None = None

    def __post_init__(self) -> None:
        require(bool(self.time) == (self.clock.spelling is not None), "the time column")

    @cached_property
    def left_out(self) -> dict[str, str]:
        return {one.column: one.reason for one in self.findings}

    def leaving_out(self, findings: list[Finding]) -> Self:
        names = {one.column for one in findings}
        return replace(
            self,
            roles={name: role for name, role in self.roles.items() if name not in names},
            entities=tuple(key for key in self.entities if key.names[0] not in names),
            findings=(*self.findings, *findings),
        )

    @property
    def now(self) -> int:
        """The period of the newest row, labelled or not. The horizon counts from there."""
        newest = self.clock.last if self.timing.now is None else int(self.timing.now // 1)
        return max(self.clock.last, newest)

    def of_the_sample(self, time: np.ndarray) -> np.ndarray:
        """Which times lie in the span that a fit took its sample of."""
        return time < (self.sampled_until if self.sampled_until is not None and self.time else -np.inf)

    def places(self, table: Table, spellings: Spellings) -> Places:
        if not self.time:
            return Places.at(np.full(len(table), self.clock.last + 1.5))
        simple = len(self.time) == 1 and not spellings.date_format
        if simple and (places := self.clock.place_plain(few_cells(table, self.find(table, self.time[0])))):
            return places
        times = self.times(table)
        if spellings.strict and not times.present.all():
            raise DriftwiseError(
                f"The time column {times.name!r} is empty in {counted(int((~times.present).sum()), 'row')}, "
                f"from row {table.row_number(int(times.present.argmin()))} on, and a row is scored for its "
                "own time. Fill it in, or leave those rows out."
            )
        return self.clock.place(times, spellings)

    def timed(self, table: Table) -> np.ndarray:
        """Which rows of an `aligned` table have a time, or need none."""
        return self.times(table).present if self.time else np.ones(len(table), bool)

    def times(self, table: Table) -> TimeColumn:
        return TimeColumn.of(table, [self.find(table, name) for name in self.time])

    def column(self, table: Table, name: str) -> RawColumn:
        """An input of an `aligned` table."""
        return table.raw(self.find(table, name))

    def aligned(self, X: Any) -> Table:
        """The input with the names used at `fit`: by position, if either side has no names."""
        table = replace(Table.of(X), missing=self.missing, keys=self.keys) if self.missing else Table.of(X)
        if table.named and (self.named or set(self.inputs) <= set(table.names)):
            return table.with_index()
        dropped = {one.column for one in self.findings if one.option == "--drop"}
        names = (
            self.inputs
            if len(table.names) == len(self.inputs)
            else tuple(one for one in self.inputs if one not in dropped)
        )
        if len(table.names) != len(names):
            raise DriftwiseError(
                f"X has {len(table.names)} features, but driftwise is expecting {len(self.inputs)} "
                "features as input. Give the columns that the model was fitted on, in the same order."
            )
        return replace(table, names=names, named=True).with_index()

    def position(self, table: Table, name: str) -> int | None:
        """Where an input is. A loosely spelled name does not count if it is exactly another input's."""
        at = table.position(name)
        return None if at is None or (table.names[at] != name and table.names[at] in self.inputs) else at

    def find(self, table: Table, name: str) -> int:
        if (at := self.position(table, name)) is None:
            hint = suggest(name, set(table.names) - set(self.inputs))
            advice = hint if hint.startswith("Did") else "Add it; its cells may be empty."
            raise DriftwiseError(f"The column {name!r} is missing, and the model needs it. {advice}")
        return at
