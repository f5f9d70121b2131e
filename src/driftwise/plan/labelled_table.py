"""The rows to learn from, with their times and targets read and checked. No input column is judged yet."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from driftwise.data.parsing.codes import missing_codes
from driftwise.data.periods import Clock, Places
from driftwise.data.table import RawColumn, Table, refuse_too_many_columns
from driftwise.plan.label_timing import LabelTiming
from driftwise.plan.numbers import DecimalClues
from driftwise.plan.options import TableOptions, check_decimal, named_by
from driftwise.plan.outcome import Outcome
from driftwise.plan.placement import Placement, read_weights, time_of


@dataclass(frozen=True)
class TargetContext:
    """What is known at `fit` besides the targets.

    Attributes:
        table, inputs, places: the rows, the places of their input columns, and their times.
        bounds: the range that the user stated for numbers.
        checked: whether these are part of a table that has been checked as a whole.
    """

    table: Table
    inputs: list[int]
    places: Places
    bounds: Any = None
    checked: bool = False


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
    """The rows of a `placement`.

    Attributes:
        values, index: the distinct targets as they were given, and each row's index among them.
        y: the targets as they are learned from, with any outlier held in.
        checked: whether these are part of a table that has been checked as a whole.
    """

    table: Table
    options: TableOptions
    placement: Placement
    target: TargetEncoder
    target_name: Any
    values: np.ndarray
    index: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    weight_name: str | None
    checked: bool
    _columns: dict[str, RawColumn] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        options: TableOptions,
        target: type[TargetEncoder],
        timing: LabelTiming | None = None,
    ) -> Self:
        """Rows that come with a `timing` are part of a table that was checked as a whole."""
        check_decimal(options.decimal)
        table, name = replace(Table.of(X), missing=missing_codes(options.missing)), getattr(y, "name", None)
        refuse_too_many_columns(len(table.names))
        table = replace(table, keys=tuple(named_by(options, "id", table)))
        taken = {*time_of(table, options)} | {
            one
            for role in ("image", "known_at", "id", "drop")
            for one in named_by(options, role, table, before_events=True)
        }
        inputs = [at for at, one in enumerate(table.names) if one not in taken]
        values, index = target.read(y, DecimalClues(table, options.decimal, taken))
        weight = read_weights(sample_weight, len(table))
        placement = Placement.of(table, index, weight, options, timing)
        placement.warn_of_left_out(table)
        table, index, weight = table.take(placement.rows), index[placement.rows], weight[placement.rows]
        context = TargetContext(table, inputs, placement.places, options.bounds, timing is not None)
        encoding = target.fit(values, index, name, context)
        return cls(
            table=table,
            options=options,
            placement=placement,
            target=encoding,
            target_name=name,
            values=values,
            index=index,
            y=encoding.encode(values, index),
            weight=weight,
            weight_name=_weight_column(sample_weight, table, weight),
            checked=timing is not None,
        )

    @property
    def clock(self) -> Clock:
        return self.placement.clock

    @property
    def places(self) -> Places:
        return self.placement.places

    @property
    def n_classes(self) -> int:
        return len(self.target.classes)

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome(self.y, self.n_classes, self.places)

    @property
    def labels(self) -> np.ndarray:
        """As `y`, but with outliers as they were given."""
        return self.target.encode_new(self.values)[0][self.index]

    def named(self, option: str) -> list[str]:
        return named_by(self.options, option, self.table)

    def column(self, name: str, last_time: bool = False) -> RawColumn:
        """Parsed once, however many checks ask for it. Asked for the `last_time`, it is let go."""
        if name not in self._columns:
            self._columns[name] = self.table.raw(self.table.find(name, "input"))
        return self._columns.pop(name) if last_time else self._columns[name]

    def take(self, rows: np.ndarray) -> Self:
        own, delay = self.placement, self.placement.delay
        placement = replace(
            own,
            rows=own.rows[rows],
            places=own.places.take(rows),
            delay=None if delay is None else delay[rows],
        )
        return replace(
            self,
            table=self.table.take(rows),
            placement=placement,
            index=self.index[rows],
            y=self.y[rows],
            weight=self.weight[rows],
        )

    def with_keys(self, names: list[str]) -> Self:
        changed = replace(
            self, table=replace(self.table, keys=tuple(dict.fromkeys([*self.table.keys, *names])))
        )
        changed._columns.update({name: one for name, one in self._columns.items() if name not in names})
        self._columns.clear()
        return changed


def _weight_column(sample_weight: Any, table: Table, weight: np.ndarray) -> str | None:
    """A series keeps its name through arithmetic, so the name counts only if the column has those weights."""
    name = getattr(sample_weight, "name", None)
    if name in table.names and np.array_equal(table.raw(table.names.index(name)).numbers.read()[0], weight):
        return str(name)
    return getattr(sample_weight, "attrs", {}).get("column")
