"""`update`: which of the newly labelled rows to learn from, and what they change."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from driftwise.data.domains import Domains
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.history_column import HistoryEncoder
from driftwise.features.labelled_table import warn_about
from driftwise.features.schema import Schema
from driftwise.model.labelled import Labelled
from driftwise.model.reference import ReferenceData
from driftwise.model.update import FEWEST_ROWS, Adaptation, Members
from driftwise.model.update.memory import Memory


def unseen_rows(
    schema: Schema,
    reference: ReferenceData,
    X: Any,
    y: Any,
    sample_weight: Any,
    spellings: Spellings,
    decimal: str | None,
    check_periods: Callable[[np.ndarray], None],
) -> tuple[Domains, Table]:
    """Those that have a time and a known label, and that the model has not learned from yet."""
    if y is None:
        raise DriftwiseError("update learns from labels. Give y, or name their column with --target.")
    table = schema.aligned(X)
    if not (timed := schema.timed(table)).all():
        warn_about(~timed, table, "Left out {rows} with no time")
    if not timed.all():  # the other rows are refused if they must be, and these are then passed over
        schema.rows(table.take(np.flatnonzero(timed)), spellings)
    rows = schema.rows(table, replace(spellings, strict=bool(timed.all())))
    check_periods(rows.period)
    labelled = Labelled.of(schema, table, rows, y, sample_weight, decimal)
    if labelled.unseen_labels:
        message = f"{labelled.about_unseen_labels} They are left out; only a new fit can learn a class."
        warnings.warn(message, DriftwiseWarning, stacklevel=4)
    if not timed[labelled.rows].any():
        raise DriftwiseError("No row has a time and a label that the model knows. Check --target.")
    seen = reference.seen.has(schema.absolute(schema.relative(labelled.data)))
    if seen.any():
        warn_about_rows("Left out {rows} that the model has already learned from", int(seen.sum()))
    new = ~seen & timed[labelled.rows]
    return labelled.data.take(new), table.take(labelled.rows[new])


def learned(
    schema: Schema, reference: ReferenceData, members: Members, data: Domains, table: Table
) -> tuple[Schema, ReferenceData]:
    """A model's schema and reference data after these rows, which are `table` encoded."""
    reference = replace(
        reference,
        seen=reference.seen.plus(schema.absolute(schema.relative(data))),
        profile=reference.profile.extended(schema, data),
        newest=max(reference.newest, int(data.period.max())),
        n_updated=reference.n_updated + len(data),
    )
    data = schema.relative(replace(data, y=schema.target.held_in(data.y)))
    histories = [
        encoder.updated(schema.column(table, encoder.name), data.y, data.period)
        if isinstance(encoder, HistoryEncoder)
        else encoder
        for encoder in schema.derived
    ]
    data = data.take(Memory.worth_keeping(data))
    fresh = Memory.of(data, members.predict(data))
    memory = fresh if reference.memory is None else reference.memory.plus(schema, fresh)
    adaptation = None
    if len(memory.y) >= FEWEST_ROWS:
        tested = reference.backtested
        usual_loss = None if tested is None else float(tested.losses()[0])
        adaptation = Adaptation.fit(
            members, memory.rows(schema), memory.members.astype(np.float64), usual_loss
        )
    return replace(schema, derived=tuple(histories)), replace(reference, memory=memory, adaptation=adaptation)
