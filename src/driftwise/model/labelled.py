"""New rows for `monitor` and `update`, which pass the checks that those of a fit did."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.data.fingerprints import latest_of_each
from driftwise.data.pairing import as_column, by_index, split_target
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.data.time_column import refuse_stray_times
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.schema import Schema
from driftwise.model.events import with_events
from driftwise.plan.label_timing import LabelTiming
from driftwise.plan.numbers import DecimalClues
from driftwise.plan.placement import others_than, read_weights, rows_lacking, warn_about
from driftwise.plan.series import refuse_repeats
from driftwise.tasks.numeric_target import NumericTarget
from driftwise.wording import counted, listed, shown

_MOST_EARLIER = 1_000_000


@dataclass(frozen=True)
class Labelled:
    """`data` are the rows that have a known label and some weight, in time order, from the places `rows`.

    Attributes:
        unseen_labels: the label of each row whose class the model lacks.
        index: for every row, the rank of its label among those given, or -1.
    """

    data: Domains
    rows: np.ndarray
    unseen_labels: list[Any]
    index: np.ndarray

    @classmethod
    def of(
        cls, schema: Schema, table: Table, rows: Rows, y: Any, sample_weight: Any, decimal: str | None
    ) -> Self:
        values, index = read_targets(schema, table, y, decimal)
        if len(index) != len(rows):
            raise DriftwiseError(
                f"X has {len(rows):,} rows and y has {len(index):,}. Give one label for each row."
            )
        weight = weights_of(schema, table, sample_weight, decimal)
        targets, known = schema.plan.target.encode_new(values)
        labelled = np.flatnonzero((index >= 0) & (weight > 0))
        kept, unseen = labelled[known[index[labelled]]], labelled[~known[index[labelled]]]
        plan, timed = schema.plan, schema.plan.timed(table)
        if plan.id_name and table.position(plan.id_name) is not None:
            dated = kept[timed[kept]]
            kept = np.setdiff1d(
                kept, dated[~latest_of_each(table.take(dated), plan.id_name, rows.time[dated])]
            )
        if isinstance(plan.target, NumericTarget) and len(kept):
            plan.target.check_new(targets[index[kept]], table.take(kept))
        if plan.series and rows.series is not None and rows.step is not None:
            key, dated = plan.series.key, kept[timed[kept]]
            if not any(column.empty.all() for column in key.columns(table)):  # which `monitor` reports
                refuse_repeats(key, plan.series.grid, rows.series[dated], rows.step[dated])
        kept = kept[np.argsort(rows.time[kept], kind="stable")]
        classes = tuple(map(str, schema.plan.target.classes))
        data = Domains(**vars(rows.take(kept)), y=targets[index[kept]], weight=weight[kept], classes=classes)
        return cls(data, kept, values[index[unseen]].tolist(), index)

    def take(self, kept: np.ndarray) -> Self:
        return replace(self, data=self.data.take(kept), rows=self.rows[kept])

    def of_known_series(self, schema: Schema, table: Table) -> Self:
        """A new series may be unlike all others. But if no row is of a known one, the keys are at fault."""
        known, index = np.zeros(len(self.rows), bool), schema.plan.series
        if index and self.data.series is not None:
            known = np.isin(self.data.series, index.keys)
        elif schema.sizes:
            known = np.isin(schema.sizes.key.of(table)[self.rows], schema.sizes.keys)
        return self.take(known) if known.any() else self

    def with_delays(self, schema: Schema, timing: LabelTiming, table: Table) -> Self:
        """With the periods that each label took to be final."""
        data = self.data
        if timing.known_at and table.position(timing.known_at) is None:
            if timing.delay is None and not timing.maturity:
                return self  # their wait said nothing of the outcome, so any label that has come is final
            timing = replace(timing, known_at=None)
        places = Places(data.period, data.time, data.days)
        return replace(
            self, data=replace(data, delay=timing.delays(table.take(self.rows), schema.plan.clock, places))
        )

    @property
    def about_unseen_labels(self) -> str:
        classes = listed([shown(label) for label in dict.fromkeys(self.unseen_labels)])
        rows = counted(len(self.unseen_labels), "row")
        return f"The model has no class {classes}, which is the label of {rows}."


def weights_of(schema: Schema, table: Table, given: Any, decimal: str | None) -> np.ndarray:
    """Those that are `given`, or else those in the column that the fit had."""
    if given is None and schema.plan.weight_name in table.names:
        column = schema.plan.column(table, str(schema.plan.weight_name))
        given = np.nan_to_num(column.numbers.read(DecimalClues(table, decimal).mark_for(column))[0])
    return read_weights(given, len(table))


def new_table(schema: Schema, X: Any, events: Any, spellings: Spellings, now: float, n_earlier: int) -> Table:
    """With its events, once its times have passed as they would in a fit with so many rows up to `now`."""
    plan, table = schema.plan, schema.plan.aligned(X)
    if plan.time and len(table):
        with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # they are read again
            column, time = plan.times(table), plan.places(table, replace(spellings, strict=False)).time
        # Not so many that all the new rows could pass for a few strays.
        earlier = np.linspace(0, now, max(8, int(now) + 1, min(n_earlier, 45 * len(time), _MOST_EARLIER)))
        earlier = earlier // 1 if len(np.unique(time)) == len(np.unique(time // 1)) else earlier
        refuse_stray_times(column, np.append(np.where(column.present, time, np.nan), earlier), False, 1.0)
    return with_events(schema, table, events, spellings)


def targets_to_score(
    schema: Schema, X: Any, y: Any, sample_weight: Any, decimal: str | None
) -> tuple[np.ndarray, ...]:
    """The rows that have a target and weight; the distinct targets; and those rows' indices and weights."""
    X, y = split_target(X, y)
    table, y = schema.plan.aligned(X), by_index(X, y)
    values, index = read_targets(schema, table, y, decimal)
    weight = read_weights(by_index(X, sample_weight, "sample_weight"), len(table))
    lacking = rows_lacking(table, None, index, weight)
    warn_about(lacking["no label"], table, "Left out {rows} with no label")
    rows = np.flatnonzero(others_than(lacking))
    return rows, values, index[rows], weight[rows]


def read_targets(schema: Schema, table: Table, y: Any, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    roles = (*schema.plan.time, schema.image.name if schema.image else None)
    return schema.plan.target.read(as_column(y), DecimalClues(table, decimal, roles))
