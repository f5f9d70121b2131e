"""What an update's rows change: the entities' histories, the monitor's statistics, and the corrections."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.blurring import ROWS_IN_A_GROUP, rounded_columns
from driftwise.data.domains import Domains
from driftwise.data.notices import warn_about_rows
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.history_column import HistoryEncoder
from driftwise.features.schema import Schema
from driftwise.model.labelled import Labelled
from driftwise.model.reference import ReferenceData
from driftwise.model.update import FEWEST_ROWS, Adaptation, Members
from driftwise.model.update.memory import Memory
from driftwise.model.update.seen import FIT, NEW
from driftwise.wording import counted

# With more of the fit's rows in groups whose labels have changed, the frozen learners cannot be trusted.
_MOST_CHANGED = 0.5


@dataclass(frozen=True)
class Lesson:
    """The rows of an update, sorted by what is to be done with them.

    Attributes:
        new: those that the model has not seen.
        again: those of earlier updates that it learns from once more, with the labels that they have now.
        batch: the number of this update, or of the first that it replaces.
    """

    new: Labelled
    again: Labelled
    batch: int

    @classmethod
    def of(cls, schema: Schema, reference: ReferenceData, given: Labelled) -> Self:
        data, sizes = given.data, reference.seen.sizes
        batch, changed, same = reference.seen.repeats(data, bool(schema.time), bool(schema.id_name))
        if reference.labelled_prints:
            batch[(batch == NEW) & reference.labelled_prints.has(data)] = FIT
        first, again = len(sizes), np.zeros(len(data), bool)
        if schema.id_name and reference.memory and reference.memory.prints is not None:
            at = reference.memory.places_of(data)
            assert data.prints is not None
            again = (at >= 0) & (data.prints[:, 1] != reference.memory.prints[at, 1])
        elif not schema.has_histories:  # an entity's history would show a row its own label
            # What whole updates taught can be undone: that of all of them, or that of the last.
            whole = np.bincount(batch[batch > FIT], minlength=len(sizes))[1:] >= sizes[1:]
            if len(whole) and whole[-1]:
                first = 1 if whole.all() and sizes[1:].sum() == reference.n_updated else first - 1
            again = (batch >= first) & bool((batch == NEW).any() or not same[batch >= first].all())
        if not (schema.id_name or schema.series) and (wrong := changed & (batch > FIT) & ~again).any():
            raise DriftwiseError(
                f"Labels of {schema.clock.label(data.period[wrong][0])} differ from those that an earlier "
                "update learned, which this model cannot unlearn. Update the model from before that one, "
                "or fit with --id."
            )
        if not schema.series:
            _check_labels_of_the_fit(schema, data.period[changed & (batch == FIT)], sizes[FIT])
        if passed_over := int(((batch != NEW) & ~again).sum()):
            warn_about_rows("Left out {rows} that the model has already learned from", passed_over)
        if again.any():
            warn_about_rows("Replaced what an earlier update learned from {rows}", int(again.sum()))
        return cls(given.take(batch == NEW), given.take(again), first)

    @property
    def rows(self) -> Labelled:
        data, rows = self.again.data.joined(self.new.data), np.append(self.again.rows, self.new.rows)
        return replace(self.new, data=data, rows=rows).take(np.lexsort((rows, data.time)))


def _check_labels_of_the_fit(schema: Schema, periods: np.ndarray, n_fitted: int) -> None:
    if len(periods):
        message = (
            f"Some labels differ from those of the fit, in {counted(len(np.unique(periods)), 'period')} from "
            f"{schema.clock.label(periods.min())} on. Only a new fit replaces them."
        )
        if len(periods) > _MOST_CHANGED * n_fitted:
            raise DriftwiseError(f"{message} Fit again, or give only the new rows.")
        warnings.warn(message, DriftwiseWarning, stacklevel=2)


def learned(
    schema: Schema, reference: ReferenceData, members: Members, lesson: Lesson, table: Table
) -> tuple[Schema, ReferenceData]:
    """A model's schema and reference data after this lesson, whose rows are of `table`."""
    both, new = lesson.rows, lesson.new.data
    data = schema.relative(replace(both.data, y=schema.target.held_in(both.data.y)))
    is_new, table = np.isin(both.rows, lesson.new.rows), table.take(both.rows)
    sizes, memory, earlier = reference.seen.sizes, reference.memory, reference.adaptation
    # Too few rows to learn much from wait in their batch, so that they count if they come again with the
    # next.
    batch = min(lesson.batch, len(sizes) - (len(sizes) > 1 and sizes[-1] < FEWEST_ROWS))
    previous = earlier if batch == len(sizes) else reference.previous if batch > 1 else None
    earlier = earlier if lesson.batch == len(sizes) else previous
    seen = reference.seen.before(lesson.batch).plus(
        new if schema.id_name else both.data, batch, bool(schema.time)
    )

    old_y = memory.y[memory.places_of(data.take(~is_new))] if schema.id_name and memory else None
    schema = _with_histories(schema, table, data, is_new, old_y)
    if schema.id_name and memory:
        memory, data = memory.corrected(data.take(~is_new)), data.take(is_new)
    if len(data):
        data = data.take(Memory.worth_keeping(data))
        predicted = members.predict(data)
        if schema.id_name or memory:  # an older file's rows are used once more, and then dropped
            fresh = Memory.of(
                replace(data, x=rounded_columns(data.x, data.x)) if len(data) >= FEWEST_ROWS else data,
                predicted,
            )
            memory = fresh if memory is None else memory.plus(schema, fresh)
    if memory:
        data, predicted, earlier = memory.rows(schema), memory.members.astype(np.float64), None
    if len(data) < FEWEST_ROWS and not (schema.id_name or schema.series):
        warn_about_rows(
            "An update can correct little from {rows}. Send such rows again with the next ones, or fit with "
            "--id",
            len(data),
        )
    adaptation = earlier
    if len(data) >= ROWS_IN_A_GROUP:
        usual_loss = float(reference.backtested.losses()[0]) if reference.backtested else None
        adaptation = Adaptation.fit(members, data, predicted, usual_loss, earlier)
    return schema, replace(
        reference.watching(schema, members, new),
        seen=seen,
        newest=int(new.period.max(initial=reference.newest)),
        n_updated=reference.n_updated + len(new),
        memory=memory if schema.id_name else None,
        adaptation=adaptation,
        previous=None if schema.id_name or schema.has_histories or not previous else previous.blurred(),
    )


def _with_histories(
    schema: Schema, table: Table, data: Domains, is_new: np.ndarray, old_y: np.ndarray | None
) -> Schema:
    derived = list(schema.derived)
    for at, encoder in enumerate(derived):
        if isinstance(encoder, HistoryEncoder):
            new, old = (
                schema.column(table.take(np.flatnonzero(own)), encoder.name) for own in (is_new, ~is_new)
            )
            if old_y is not None and len(old_y):
                encoder = encoder.corrected(old, old_y, data.y[~is_new], data.period[~is_new])
            derived[at] = (
                encoder.updated(new, data.y[is_new], data.period[is_new]) if is_new.any() else encoder
            )
    return replace(schema, derived=tuple(derived))
