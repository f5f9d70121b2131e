"""`update`: what a fitted estimator becomes by learning from newly labelled rows."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.estimators.labelled import Labelled
from driftwise.features.history_column import HistoryEncoder
from driftwise.features.schema import Schema
from driftwise.features.usable_rows import warn_about
from driftwise.lifecycle.updating.adaptation import FEWEST_ROWS, Adaptation
from driftwise.lifecycle.updating.members import Members
from driftwise.lifecycle.updating.memory import Memory
from driftwise.lifecycle.upkeep import Upkeep

if TYPE_CHECKING:
    from driftwise.estimators.base import EvolvingEstimator


def updated(
    model: "EvolvingEstimator", X: Any, y: Any, sample_weight: Any, spellings: Spellings
) -> tuple[Schema, Upkeep]:
    """New parts for the model, which is itself left as it is."""
    schema, upkeep = model.schema_, model.upkeep("update")
    if y is None:
        raise DriftwiseError("update learns from labels. Give y, or name their column with --target.")
    table = schema.aligned(X)
    if not (timed := schema.timed(table)).all():
        warn_about(~timed, table, "Left out {rows} with no time")
    if not timed.all():  # the other rows are refused if they must be, and these are then passed over
        schema.rows(table.take(np.flatnonzero(timed)), spellings)
    rows = schema.rows(table, replace(spellings, strict=bool(timed.all())))
    model.refuse_out_of_reach(rows.period)
    labelled = Labelled.of(schema, table, rows, y, sample_weight, spellings.decimal or model.decimal)
    if labelled.strangers:
        message = f"{labelled.about_strangers} They are left out; only a new fit can learn a class."
        warnings.warn(message, DriftwiseWarning, stacklevel=3)
    if not timed[labelled.rows].any():
        raise DriftwiseError("No row has a time and a label that the model knows. Check --target.")
    seen = upkeep.seen.has(schema.absolute(schema.relative(labelled.data)))
    if seen.any():
        warn_about_rows("Left out {rows} that the model has already learned from", int(seen.sum()))
    new = ~seen & timed[labelled.rows]
    if not new.any():
        return schema, upkeep

    data, table = labelled.data.take(new), table.take(labelled.rows[new])
    upkeep = replace(
        upkeep,
        seen=upkeep.seen.plus(schema.absolute(schema.relative(data))),
        profile=upkeep.profile.extended(schema, data),
        newest=max(upkeep.newest, int(data.period.max())),
        n_updated=upkeep.n_updated + len(data),
    )
    data = schema.relative(replace(data, y=schema.target.held_in(data.y)))
    histories = [
        rule.updated(schema.column(table, rule.name), data.y, data.period)
        if isinstance(rule, HistoryEncoder)
        else rule
        for rule in schema.derived
    ]
    members, data = Members(model.method_, model.task_), data.take(Memory.worth_keeping(data))
    fresh = Memory.of(data, members.predict(data))
    memory = fresh if upkeep.memory is None else upkeep.memory.plus(schema, fresh)
    adaptation = None
    if len(memory.y) >= FEWEST_ROWS:
        tested = upkeep.backtested
        usual_loss = None if tested is None else float(tested.losses()[0])
        adaptation = Adaptation.fit(
            members, memory.rows(schema), memory.members.astype(np.float64), usual_loss
        )
    return replace(schema, derived=tuple(histories)), replace(upkeep, memory=memory, adaptation=adaptation)
