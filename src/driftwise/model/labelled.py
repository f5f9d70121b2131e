"""New rows that come with labels, some of which may be missing or of classes that the model lacks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import as_column, by_index
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.columns import DecimalClues
from driftwise.features.label_timing import LabelTiming
from driftwise.features.labelled_table import read_weights, usable_rows
from driftwise.features.schema import Schema
from driftwise.wording import counted, listed, shown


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
        values, index = _read_targets(schema, table, y, decimal)
        if len(index) != len(rows):
            raise DriftwiseError(
                f"X has {len(rows):,} rows and y has {len(index):,}. Give one label for each row."
            )
        if sample_weight is None and schema.weight_name in table.names:
            column = schema.column(table, str(schema.weight_name))
            sample_weight = np.nan_to_num(
                column.numbers.read(DecimalClues(table, decimal).mark_for(column))[0]
            )
        weight, (targets, known) = read_weights(sample_weight, len(rows)), schema.target.encode_new(values)
        labelled = np.flatnonzero((index >= 0) & (weight > 0))
        kept = labelled[known[index[labelled]]]
        kept = kept[np.argsort(rows.time[kept], kind="stable")]
        classes = tuple(map(str, schema.target.classes))
        data = Domains(**vars(rows.take(kept)), y=targets[index[kept]], weight=weight[kept], classes=classes)
        return cls(data, kept, values[index[np.setdiff1d(labelled, kept)]].tolist(), index)

    def take(self, kept: np.ndarray) -> Self:
        return replace(self, data=self.data.take(kept), rows=self.rows[kept])

    def with_delays(self, schema: Schema, timing: LabelTiming, table: Table) -> Self:
        """With the periods that each label took to be final."""
        data = self.data
        if timing.known_at and table.position(timing.known_at) is None:
            if timing.delay is None and not timing.maturity:
                return self  # their wait said nothing of the outcome, so any label that has come is final
            timing = replace(timing, known_at=None)
        places = Places(data.period, data.time, data.days)
        return replace(
            self, data=replace(data, delay=timing.delays(table.take(self.rows), schema.clock, places))
        )

    @property
    def about_unseen_labels(self) -> str:
        classes = listed([shown(label) for label in dict.fromkeys(self.unseen_labels)])
        rows = counted(len(self.unseen_labels), "row")
        return f"The model has no class {classes}, which is the label of {rows}."


def targets_to_score(
    schema: Schema, X: Any, y: Any, sample_weight: Any, decimal: str | None
) -> tuple[np.ndarray, ...]:
    """The rows that have a target and weight; the distinct targets; and those rows' indices and weights."""
    table, y = schema.aligned(X, joined=False), by_index(X, y)
    values, index = _read_targets(schema, table, y, decimal)
    weight = read_weights(by_index(X, sample_weight, "sample_weight"), len(table))
    rows = usable_rows(table, None, index, weight)
    return rows, values, index[rows], weight[rows]


def _read_targets(schema: Schema, table: Table, y: Any, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    roles = (*schema.time, schema.image.name if schema.image else None)
    return schema.target.read(as_column(y), DecimalClues(table, decimal, roles))
