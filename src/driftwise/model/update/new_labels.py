"""Reads what `update` is given, and refuses what would spoil the model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftwise.data.as_of import as_of
from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.codes import USUAL_CODES
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.schema import Schema
from driftwise.model.labelled import Labelled
from driftwise.plan.immature import could_be_open, open_after
from driftwise.plan.label_timing import HOW_TO_SAY, LabelTiming, refuse_fading, warn_of_immature
from driftwise.plan.placement import warn_about
from driftwise.tasks.numeric_target import NumericTarget, outliers
from driftwise.wording import counted, the_target

_FEWEST_EXPECTED = 10
_RANGES_AWAY, _OTHER_UNITS = 10, 8


@dataclass(frozen=True)
class NewLabels:
    """`rows` are those of `table`, and `final` those of them whose labels are final `now`."""

    table: Table
    rows: Rows
    final: Labelled
    now: float
    timing: LabelTiming

    @classmethod
    def read(
        cls,
        schema: Schema,
        X: Any,
        y: Any,
        sample_weight: Any,
        spellings: Spellings,
        decimal: str | None,
        label_delay: str | float | None,
        now: float,
    ) -> Self:
        """`now` is the newest time that the model knows of."""
        if y is None:
            raise DriftwiseError("update learns from labels. Give y, or name their column with --target.")
        table = schema.plan.aligned(X)
        if not (timed := schema.plan.timed(table)).all():
            warn_about(~timed, table, "Left out {rows} with no time")
            # The other rows are refused if they must be, and these are then passed over.
            schema.rows(table.take(np.flatnonzero(timed)), spellings)
        rows = schema.rows(table, replace(spellings, strict=bool(timed.all())))
        labelled = Labelled.of(schema, table, rows, y, sample_weight, decimal)
        if labelled.unseen_labels:
            raise DriftwiseError(
                f"{labelled.about_unseen_labels} Correct those labels, or fit again: only a fit can learn a "
                "class."
            )
        if not len((labelled := labelled.take(timed[labelled.rows])).rows):
            raise DriftwiseError("No row has a time and a label. Check --target.")

        timing = schema.plan.timing if label_delay is None else LabelTiming(label_delay)
        labelled, now = labelled.with_delays(schema, timing, table), max(now, float(rows.time[timed].max()))
        data = labelled.data
        final = as_of(now, data.time, data.delay)
        if not final.any() and timing.known_at and timing.delay is None and not timing.maturity:
            final = ~final  # their times say that they are known
        if not final.any():
            raise DriftwiseError(
                f"None of these labels is final by {schema.plan.clock.label(int(now // 1))}, the time of "
                f"the newest row that the model has seen (labels are {timing.describe(schema.plan.clock)}). "
                "Add the newer rows, whose labels may be empty, or give --label-delay 0 if these are all "
                "final."
            )
        warn_of_immature(int((~final).sum()), now, schema.plan.clock)
        labelled = labelled.take(final)
        prints = schema.prints(table.take(labelled.rows), labelled.data, labelled.data.y)
        labelled = replace(
            labelled, data=replace(labelled.data, prints=prints, delay=None), index=labelled.index
        )
        return cls(table, rows, replace(labelled, index=np.where(timed, labelled.index, 0)), now, timing)

    def refuse_open_cases(
        self, schema: Schema, new: Labelled, predicted: np.ndarray, n_training: int
    ) -> None:
        """`new` are the rows to learn from, and `predicted` what the model makes of them."""
        data, time, index = new.data, self.rows.time, self.final.index
        if self.timing.settled or not schema.plan.time:
            return
        within = (self.rows.period >= data.period.min()) & (self.rows.period <= data.period.max())
        n_open = (index[within] < 0).sum() - schema.plan.timing.unlabelled * within.sum()
        expected, counts = (
            predicted.sum(axis=0),
            np.bincount(data.y if data.classes else [], minlength=data.n_classes),
        )
        if n_open >= _FEWEST_EXPECTED and (
            could_be_open(counts, expected / len(data), n_training, n_open)
            if data.classes
            else open_after(time, index) is not None
        ):
            raise DriftwiseError(
                "Many labels are empty, and those that have come are of another mix than the model "
                f"expects, as when one outcome shows first. {HOW_TO_SAY}"
            )
        if (
            data.classes
            and counts.max() == len(data)
            and len(data) - expected[counts.argmax()] >= _FEWEST_EXPECTED
        ):
            raise DriftwiseError(
                f"Every new label is {data.classes[counts.argmax()]!r}, where the model expects about "
                f"{len(data) - expected[counts.argmax()]:,.0f} others, as when cases are still open. "
                f"{HOW_TO_SAY}"
            )
        labels = np.unique(data.y, return_inverse=True)[1]
        refuse_fading(data.time, labels, schema.plan.clock, lambda: data.x, schema.plan.series is not None)


def refuse_absurd_targets(
    target: NumericTarget, data: Domains, predicted: np.ndarray, of_series: bool
) -> None:
    """One wild value is held in, as at `fit`. Other units are refused."""
    y, name = data.y, the_target(target.name)
    if (
        of_series
        and target.bounds is None
        and (codes := np.isin(y, USUAL_CODES) & (y > _RANGES_AWAY * abs(predicted).clip(99))).any()
    ):
        raise DriftwiseError(
            f"{name} is {y[codes][0]:.12g} in {counted(int(codes.sum()), 'row')}, far from the other values "
            "of its series. If that stands for no value, leave those cells empty."
        )
    span, usual = target.high - target.low, ~outliers(y)
    far = target.beyond_range(y) & (
        abs(y - y.clip(np.minimum(target.low, predicted), np.maximum(target.high, predicted)))
        > _RANGES_AWAY * (span or np.inf)
    )
    sizes = (
        [float(np.median(abs(one[usual & (y != 0)]))) for one in (y, predicted)]
        if y[usual].any()
        else [1.0, 1.0]
    )
    # An amount that is mostly zero is predicted by its mean, which says little of its size.
    # Values such as the fit has seen must be further off. Only a range from zero holds tiny fractions.
    familiar = np.mean((y >= target.low) & (y <= target.high)) > 0.5
    factor = (
        _OTHER_UNITS if not familiar else _OTHER_UNITS**2 if target.low == 0 and (y % 1).any() else np.inf
    )
    other_units = len(y) >= _FEWEST_EXPECTED and y.all() and max(sizes) / factor > min(sizes)
    other_units &= np.mean(abs(predicted) > np.std(predicted)) > 0.5
    if far[usual].any() or other_units:
        raise DriftwiseError(
            f"{name} runs from {y.min():.6g} to {y.max():.6g}, where the model expects about "
            f"{np.median(predicted):.6g}. Check its units. If the change is meant to stay, fit again."
        )
