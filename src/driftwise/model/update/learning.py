"""What an update's rows change: the entities' histories, the monitor's statistics, and the corrections."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.blurring import ROWS_IN_A_GROUP, rounded_columns
from driftwise.data.domains import Domains
from driftwise.data.notices import warn_about_rows
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.past.known import Known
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
class UpdateBatch:
    """The rows of an update, sorted by what is to be done with them.

    Attributes:
        new: those that the model has not seen.
        again: those of earlier updates that it learns from once more, with the labels that they have now.
        number: that of this update, or of the first that it replaces.
    """

    new: Labelled
    again: Labelled
    number: int

    @classmethod
    def of(cls, schema: Schema, reference: ReferenceData, given: Labelled) -> Self:
        if (old := schema.plan.of_the_sample(given.data.time)).any():
            warn_about_rows("Left out {rows} from the time that the fit took its sample of", int(old.sum()))
            given = given.take(~old)
        data, sizes = given.data, reference.seen.sizes
        assert data.prints is not None
        batch, changed, same, whole_again = reference.seen.repeats(
            data.prints, data.period * bool(schema.plan.time), bool(schema.plan.id_name)
        )
        if reference.labelled_prints:
            batch[(batch == NEW) & reference.labelled_prints.has(data)] = FIT
        first, again = len(sizes), np.zeros(len(data), bool)
        if schema.plan.id_name and reference.memory and reference.memory.prints is not None:
            at = reference.memory.places_of(data)
            assert data.prints is not None
            again = (at >= 0) & (data.prints[:, 1] != reference.memory.prints[at, 1])
        elif not schema.histories:  # an entity's history would show a row its own label
            # What whole updates taught can be undone: that of all of them, or that of the last.
            whole = np.bincount(batch[batch > FIT], minlength=len(sizes))[1:] >= sizes[1:]
            if len(whole) and whole[-1]:
                first = 1 if whole.all() and sizes[1:].sum() == reference.n_updated else first - 1
            again = (batch >= first) & bool((batch == NEW).any() or not same[batch >= first].all())
        if (
            not (schema.plan.id_name or schema.plan.series)
            and (wrong := changed & (batch > FIT) & ~again).any()
        ):
            raise DriftwiseError(
                f"Labels of {schema.plan.clock.label(data.period[wrong][0])} differ from those that an "
                "earlier update learned, which this model cannot unlearn. Update the model from before "
                "that one, or fit with --id."
            )
        # Such rows may have been sent for their labels, and no label is kept to compare them with.
        in_part = (batch > FIT) & ~whole_again & ~again
        if (
            not (schema.plan.id_name or schema.plan.series)
            and in_part.any()
            and not (again | (batch == NEW)).any()
        ):
            raise DriftwiseError(
                "These rows are a part of an earlier update, and without --id their labels cannot be "
                "replaced. If some were corrected, send that whole update again, or fit with --id."
            )
        if not schema.plan.series:
            _check_labels_of_the_fit(schema, data.period[changed & (batch == FIT)], sizes[FIT])
        if passed_over := int(((batch != NEW) & ~again).sum()):
            again_in_series = "Put {rows} that came again in place of the series' old values"
            message = "Left out {rows} that the model has already learned from"
            warn_about_rows(again_in_series if schema.plan.series else message, passed_over)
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
            f"{schema.plan.clock.label(periods.min())} on. Only a new fit replaces them."
        )
        if len(periods) > _MOST_CHANGED * n_fitted:
            raise DriftwiseError(f"{message} Fit again, or give only the new rows.")
        warnings.warn(message, DriftwiseWarning, stacklevel=2)


def learned(
    schema: Schema, reference: ReferenceData, members: Members, given: UpdateBatch, table: Table
) -> tuple[Schema, ReferenceData]:
    """A model's schema and reference data after this batch, whose rows are of `table`."""
    both, new = given.rows, given.new.data
    data = schema.relative(replace(both.data, y=schema.plan.target.held_in(both.data.y)))
    is_new, table = np.isin(both.rows, given.new.rows), table.take(both.rows)
    sizes, memory, earlier = reference.seen.sizes, reference.memory, reference.adaptation
    # Too few rows to learn much from wait in their batch, so that they count if they come again with the
    # next.
    batch = min(given.number, len(sizes) - (len(sizes) > 1 and sizes[-1] < FEWEST_ROWS))
    previous = earlier if batch == len(sizes) else reference.previous if batch > 1 else None
    earlier = earlier if given.number == len(sizes) else previous
    seen = reference.seen.before(given.number).plus(
        new if schema.plan.id_name else both.data, batch, bool(schema.plan.time)
    )

    old_y = memory.y[memory.places_of(data.take(~is_new))] if schema.plan.id_name and memory else None
    # A series that is new was encoded with a guess of its size, which its own rows now replace.
    sized = np.ones(len(data), bool)
    if schema.sizes:
        sized = ~np.isnan(
            schema.sizes.encode(table, places := Places(data.period, data.time, data.days)).values[0]
        )
        of_size = np.arange(data.x.shape[1]) == schema.columns.index(schema.sizes.column)
        sizes_now = schema.sizes.updated(
            Known(table, places, schema.absolute(data).y),
            lambda logs: members.frozen(
                replace(data, x=np.where(of_size, logs[:, None], data.x).astype(np.float32))
            )[:, 0],
        )
        weight = data.weight * schema.sizes.mean / sizes_now.mean
        schema, data = replace(schema, sizes=sizes_now), replace(data, weight=weight)
    schema = _with_histories(schema, table, data, is_new & sized, ~is_new, old_y)
    if schema.plan.id_name and memory:
        memory, sized = memory.corrected(data.take(~is_new)), sized & is_new
    data = data.take(sized)
    if len(data):
        data = data.take(Memory.worth_keeping(data))
        predicted = members.predict(data)
        if schema.plan.id_name or memory:  # an older file's rows are used once more, and then dropped
            fresh = Memory.of(
                replace(data, x=rounded_columns(data.x, data.x)) if len(data) >= FEWEST_ROWS else data,
                predicted,
            )
            memory = fresh if memory is None else memory.plus(schema, fresh)
    if memory:
        data, predicted, earlier = memory.rows(schema), memory.members.astype(np.float64), None
    if len(data) < FEWEST_ROWS and not (schema.plan.id_name or schema.plan.series):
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
        memory=memory if schema.plan.id_name else None,
        adaptation=adaptation,
        previous=None if schema.plan.id_name or schema.histories or not previous else previous.blurred(),
    )


def _with_histories(
    schema: Schema, table: Table, data: Domains, new: np.ndarray, again: np.ndarray, old_y: np.ndarray | None
) -> Schema:
    known = Known(table.take(np.flatnonzero(new)), Places.at(data.time[new]), data.y[new])
    histories = schema.histories
    if old_y is not None and len(old_y):
        old = table.take(np.flatnonzero(again))
        histories = tuple(one.corrected(old, old_y, data.y[again], data.period[again]) for one in histories)
    return replace(schema, histories=tuple(one.updated(known) if new.any() else one for one in histories))
