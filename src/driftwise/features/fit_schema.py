"""Fits the encoders that a plan calls for, and encodes the rows that they were fitted on."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driftwise.data.calendar import find_special_days
from driftwise.data.capacity import MOST_CATEGORIES
from driftwise.data.domains import Domains, Rows
from driftwise.errors import DriftwiseError
from driftwise.features.cells import ColumnContext, ColumnEncoder, DerivedEncoder, Encoded
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.date import DateEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.features.cells.text import SentenceEncoder, TextEncoder
from driftwise.features.holidays import Holidays
from driftwise.features.image_column import ImageColumn, ImageEncoder, Sample
from driftwise.features.past.history import HistoryEncoder
from driftwise.features.past.known import Known
from driftwise.features.past.scale import SeriesSizes
from driftwise.features.schema import EventColumns, Schema, directed, stacked
from driftwise.plan.findings import Finding
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.numbers import marks_of, mostly_numbers
from driftwise.plan.roles import NO_VALUE_TWICE
from driftwise.plan.table_plan import TablePlan

_ENCODERS: dict[str, Any] = {
    "number": NumberEncoder,
    "category": CategoryEncoder,
    "date": DateEncoder,
    "text": TextEncoder,
}


class Pretrained(NamedTuple):
    """`image_column` says how images are prepared for their encoder."""

    images: ImageEncoder | None = None
    text: SentenceEncoder | None = None
    image_column: ImageColumn | None = None


def fit_schema(
    plan: TablePlan, past: LabelledTable, events: EventColumns, pretrained: Pretrained
) -> tuple[Schema, Domains]:
    """The schema's plan also leaves out what an encoder finds no use for. The rows are in time order."""
    table, places, delay = past.table, past.places, past.placement.delay
    known = Known(table, places, past.y, past.n_classes, delay, int(past.options.horizon))
    sizes, logs, size = None, None, np.ones(len(table))
    if found := plan.sized_by and SeriesSizes.fit(plan.sized_by, known):
        sizes, logs = found[0], found[1].values[0]
        known = known.over(size := np.exp(logs, dtype=np.float64))
    histories = {key.names[0]: fitted for key in plan.entities if (fitted := HistoryEncoder.fit(key, known))}
    plan = replace(
        plan, sized_by=sizes.key if sizes else None, entities=tuple(one.key for one, _ in histories.values())
    )
    special_days: tuple[int, ...] = ()
    if not past.n_classes and places.days is not None:
        special_days = find_special_days((past.y / size)[~np.isnan(size)], places.days[~np.isnan(size)])

    order = np.argsort(places.time, kind="stable")
    plan, encoders, encoded, expanders = _of_cells(plan, past, order, events)
    if pretrained.text and not any(one.kind == "text" for one, _ in expanders):
        raise DriftwiseError("This --encoder reads text, and no column holds any. Name one with --text.")
    table, places, logs = table.take(order), places.take(order), None if logs is None else logs[order]
    if sizes and logs is not None:
        columns = directed([encoder.columns[0] for encoder in encoders], plan.directions)
        plain = Rows(x=stacked(encoded, len(table)), columns=columns, **places._asdict())
        sizes = sizes.with_fallback(plain.without_constrained(), logs)
    image, calendar = None, past.options.holidays
    for name in past.named("image"):
        image = pretrained.image_column or ImageColumn.of(Sample.of(table, table.find(name, "image")))
    schema = Schema(
        plan=plan,
        encoders=tuple(encoders),
        expanders=tuple(one for one, _ in expanders),
        histories=tuple(one for one, _ in histories.values()),
        sizes=sizes,
        image=image,
        image_encoder=pretrained.images,
        sentences=pretrained.text,
        special_days=special_days,
        holidays=None
        if calendar is None
        else Holidays.fit(calendar, places.days, plan.series.grid.days_a_step if plan.series else 1),
        past_only=tuple(_past_only(past, name) for name in past.named("past_only")),
        events=events,
    )
    _refuse_if_blind(schema, past)
    derived = {one.name: values.take(order) for one, values in expanders}
    derived |= {name: values.take(order) for name, (_, values) in histories.items()}
    rows = schema.assembled(table, encoded, derived, logs, places)
    data = Domains(
        **vars(rows),
        y=past.y[order],
        weight=past.weight[order],
        classes=tuple(map(str, past.target.classes)),
        delay=None if delay is None else delay[order],
        prints=schema.prints(table, rows, past.labels[order]),
    )
    return schema, schema.relative(data)


def _of_cells(
    plan: TablePlan, past: LabelledTable, order: np.ndarray, events: EventColumns
) -> tuple[TablePlan, list[ColumnEncoder], list[np.ndarray], list[tuple[DerivedEncoder, Encoded]]]:
    """The plan without the columns of no use; the plain encoders and their columns in `order`; the others."""
    encoders, encoded, expanders, found, constants = [], [], [], [], {}
    keys = [key for key in (*plan.entities, plan.sized_by, plan.series and plan.series.key) if key]
    exact = {name for key in keys if key.exact for name in key.names}
    exact |= {name for log in events.encoders if log.exact for name in log.row_key}
    for name, mark in marks_of([*map(past.column, plan.roles)], past.options.decimal).items():
        column = past.column(name, last_time=True)
        context = ColumnContext(past.places, past.n_classes, plan.clock.spelling, mark, name in exact)
        fitted = _ENCODERS[plan.roles[name]].fit(column, context)
        many = isinstance(fitted, CategoryEncoder) and len(fitted.categories) == MOST_CATEGORIES
        if many and any(key.names == (name,) for key in plan.entities):
            fitted = fitted.only_common(column)
        if isinstance(fitted, tuple):
            expanders.append(fitted)
        elif isinstance(fitted, Finding):
            found.append(fitted)
            if fitted.kind == "constant" and name not in events.names:
                constants[name] = "" if column.empty.all() else str(column.distinct[0][0].as_py())
        elif fitted:
            encoders.append(fitted)
            encoded.extend(fitted.encode(column)[:, order])
    judged = {*plan.roles, *plan.left_out, *plan.time, *past.named("image")}
    # What is left has too many values to be categories, and none that came back.
    found += [Finding("identifier", name, NO_VALUE_TWICE) for name in plan.inputs if name not in judged]
    keyed = {name for key in keys for name in key.names}
    plan = plan.leaving_out([one for one in found if one.column not in keyed])
    plan = replace(plan, findings=tuple(one for one in plan.findings if one.column not in keyed))
    if series := plan.series:
        cells = {name: one for name, one in series.cells.items() if name not in plan.left_out}
        plan = replace(plan, series=replace(series, cells=cells))
    constants = {name: value for name, value in constants.items() if name not in keyed}
    return replace(plan, constants=constants), encoders, encoded, expanders


def _past_only(past: LabelledTable, name: str) -> NumberEncoder:
    column = past.column(name)
    context = ColumnContext(
        past.places, 0, past.clock.spelling, marks_of([column], past.options.decimal)[name], False
    )
    if not (
        mostly_numbers(column) and isinstance(encoder := NumberEncoder.fit(column, context), NumberEncoder)
    ):
        raise DriftwiseError(
            f"--past-only is for numbers that change, and {name!r} holds none. Give --drop for it."
        )
    return encoder


def _refuse_if_blind(schema: Schema, past: LabelledTable) -> None:
    plan = schema.plan
    unused = [one for one in plan.findings if one.kind != "dropped"]
    by_time_alone = (
        not past.n_classes
        and all(one.kind == "identifier" for one in unused)
        and np.ptp(past.places.time) > 0
    )
    if not (schema.used or by_time_alone or plan.series):
        reasons = "".join(f" {one.column!r} is {one.reason}." for one in unused[:5])
        reasons += " If a column is known at its row's time, give --keep." * any(
            one.kind == "leak" for one in unused
        )
        raise DriftwiseError(
            f"There is no column to learn from, besides the time (n_features = {len(unused)})."
            f"{reasons} Add columns of numbers, categories or text, or name a column of image paths "
            "with --image."
        )
