"""Learn a `Schema` from labelled rows: each column's role and encoder, or why it is left out."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driftwise.data.calendar import find_special_days
from driftwise.data.domains import Domains, Rows
from driftwise.data.table import Columns, Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.budget import budget_subsample
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.columns import fit_encoders
from driftwise.features.image_column import ImageColumn, ImageEncoder, Sample
from driftwise.features.labelled_table import NOT_KNOWN, LabelledTable
from driftwise.features.number_column import NumberEncoder
from driftwise.features.schema import NOT_BESIDE_IMAGES, EventColumns, Schema, directed, stacked
from driftwise.features.series_index import SeriesIndex
from driftwise.features.series_sizes import SeriesSizes
from driftwise.features.text_column import SentenceEncoder, TextEncoder

_NO_TIME = "more than the time budget allowed"
KINDS = {"categorical": CategoryEncoder, "numeric": NumberEncoder, "text": TextEncoder}


class Pretrained(NamedTuple):
    """`image_column` says how images are prepared for their encoder."""

    images: ImageEncoder | None = None
    text: SentenceEncoder | None = None
    image_column: ImageColumn | None = None


def fit_schema(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    pretrained: Pretrained = Pretrained(),  # noqa: B008
    kinds: Mapping[str, Columns] | None = None,
    beside_images: bool = True,
    budget: float | None = None,
    series: Columns = None,
    events: EventColumns = EventColumns(),  # noqa: B008
    monotone: Callable[[LabelledTable], dict[str, int]] = lambda _: {},
    **reading: Any,
) -> tuple[Schema, Domains]:
    """Learn every encoder from the rows that have a label, a time and some weight; and encode those rows.

    Args:
        kinds: the columns that the user named as "categorical", "numeric" or "text".
        beside_images: whether the method can use other columns together with raw images.
        budget: the seconds of the whole fit, which may leave time for only a part of the table.
        series: the columns that the user said name a series.
        events: those whose columns `X` has.
        monotone: gives the `directions` of the rows.
        reading: the keywords of `LabelledTable.of`.
    """
    past = LabelledTable.of(X, y, sample_weight, **reading)
    table, context, weight, image_at = past.table, past.context, past.weight, past.image_at
    chosen = _chosen_encoders(table, kinds or {}, past.inputs)
    reason, read, labels = _NO_TIME, past.inputs, past.labels
    directions = monotone(past)
    chosen = dict.fromkeys(events.numeric, NumberEncoder) | chosen | dict.fromkeys(directions, NumberEncoder)
    # A row's own events tell more than its series' lags would, and a constrained column names nothing.
    free = [at for at in read if table.names[at] not in {*events.names, *directions}]
    index = None if events.names and series is None else _series_in(replace(past, inputs=free), series)
    chosen = dict.fromkeys(index.names if index else (), CategoryEncoder) | chosen  # shop 7 is no amount
    if image_at is not None and pretrained.images is None and not beside_images:
        reason, read = NOT_BESIDE_IMAGES, []
    elif budget is not None and index is None:  # a series with most of its rows gone would be none
        kept, read = budget_subsample(table, past.inputs, chosen, context, budget)
        table, weight, context, labels = table.take(kept), weight[kept], context.take(kept), labels[kept]
    left_out = {table.names[at]: reason for at in sorted({*past.inputs} - {*read})}
    left_out |= _leaks(past, read, events)
    read, places = [at for at in read if table.names[at] not in left_out], context.places

    special_days: tuple[int, ...] = ()
    targets, sizes, logs = context.y, None, np.zeros(len(table), np.float32)
    if not context.n_classes:
        naming = [at for at in read if at in free and chosen.get(table.names[at]) in (None, CategoryEncoder)]
        if found := SeriesSizes.fit(table, naming, context):
            sizes, logs = found
            context = replace(context, y=context.y / np.exp(logs, dtype=np.float64))
        special_days = () if places.days is None else find_special_days(context.y, places.days)

    order, others = np.argsort(places.time, kind="stable"), [table.raw(at) for at in read]
    encoded: list[np.ndarray] = []
    encoders, derived = [], {}
    for column, treatment in fit_encoders(others, context, chosen):
        if not isinstance(treatment.plain, str):
            encoders.append(treatment.plain)
            encoded.extend(treatment.plain.encode(column)[:, order])
        if not isinstance(treatment.derived, str):
            derived[treatment.derived[0]] = treatment.derived[1].take(order)
        elif isinstance(treatment.plain, str):
            left_out[column.name] = treatment.plain or treatment.derived
    if pretrained.text and not any(encoder.kind == "text" for encoder in derived):
        raise DriftwiseError("This --encoder reads text, and no column holds any. Name one with --text.")
    by_time_alone = not (context.n_classes or past.inputs) and np.ptp(places.time) > 0
    if not (encoders or derived or by_time_alone) and image_at is None and index is None:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in list(left_out.items())[:5])
        reasons += " If a column is known at its row's time, give --keep." * (NOT_KNOWN in reasons)
        raise DriftwiseError(
            f"There is no column to learn from, besides the time (n_features = {len(left_out)})."
            f"{reasons} Add columns of numbers, categories or text, or name a column of image paths "
            "with --image."
        )
    if sizes:
        plain = Rows(
            x=stacked(encoded, len(table)),
            columns=directed([encoder.columns[0] for encoder in encoders], directions),
            **places.take(order)._asdict(),
        )
        sizes = sizes.with_fallback(plain.without_constrained(), logs[order])
    needed = {*(sizes.names if sizes else ()), *(index.names if index else ())}
    left_out = {name: reason for name, reason in left_out.items() if name not in needed}
    if index:
        index = replace(index, cells={name: one for name, one in index.cells.items() if name not in left_out})
    schema = Schema(
        inputs=table.names,
        named=table.named,
        separator=table.separator,
        time=past.time,
        clock=past.clock,
        encoders=tuple(encoders),
        left_out=left_out | past.roles,
        target=past.target,
        image=None
        if image_at is None
        else pretrained.image_column or ImageColumn.of(Sample.of(table, image_at)),
        image_encoder=pretrained.images,
        derived=tuple(derived),
        sentences=pretrained.text,
        target_name=None if getattr(y, "name", None) is None else str(y.name),
        missing=table.missing,
        sizes=sizes,
        special_days=special_days,
        timing=past.timing,
        series=index,
        id_name=past.id_name,
        weight_name=_weight_column(sample_weight, table, weight),
        constants={
            name: str(table.raw(table.names.index(name)).distinct[0][0].as_py()) if why == "constant" else ""
            for name, why in left_out.items()
            if why in ("constant", "empty") and name not in events.names
        },
        events=events,
        directions=directions,
    )
    table = table.take(order)
    rows = schema.assembled(table, encoded, [*derived.values()], places.take(order), logs[order])
    data = Domains(
        **vars(rows),
        y=targets[order],
        weight=weight[order],
        classes=tuple(map(str, past.target.classes)),
        delay=None if context.delay is None else context.delay[order],
        prints=schema.prints(table, rows, labels[order]),
    )
    return schema, schema.relative(data)


def _leaks(past: LabelledTable, read: list[int], events: EventColumns) -> dict[str, str]:
    names = past.table.names
    of_events = [at for at in read if names[at] in events.names and events.doubted(names[at])]
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
        found = past.leaks(of_events) if of_events else {}
    for name, why in (one for one in found.items() if ": last " in one[0]):
        raise DriftwiseError(
            f"Events at their row's very time give the target away: {name!r} is {why}. Date each event by "
            "when it became known. If they are known in time, give --keep for that column."
        )
    return past.leaks([at for at in read if names[at] not in events.names])


def _series_in(past: LabelledTable, stated: Columns) -> SeriesIndex | None:
    table, possible = past.table, bool(past.time) and not past.context.n_classes and past.image_at is None
    if stated is not None and not possible:
        raise DriftwiseError(
            "--series is for a table with a time and a numeric target. Give --time and --task regression, "
            "or leave it out."
        )
    naming = None if stated is None else table.find_all(stated, "--series")
    if naming and not set(naming) <= set(past.inputs):
        raise DriftwiseError(
            "--series names a column that has another role. The time is counted in by itself."
        )
    context = replace(past.context, y=past.labels)
    return SeriesIndex.fit(table, past.inputs, context, naming) if possible else None


def _weight_column(sample_weight: Any, table: Table, weight: np.ndarray) -> str | None:
    """A series keeps its name through arithmetic, so the name counts only if the column has those weights."""
    name = getattr(sample_weight, "name", None)
    if name in table.names and np.array_equal(table.raw(table.names.index(name)).numbers.read()[0], weight):
        return str(name)
    return getattr(sample_weight, "attrs", {}).get("column")


def _chosen_encoders(table: Table, kinds: Mapping[str, Columns], inputs: list[int]) -> dict[str, Any]:
    """The encoders that the user chose, by column. Those that are not `inputs` have another role."""
    chosen: dict[str, Any] = {}
    for kind, columns in kinds.items():
        for at in table.find_all(columns, f"--{kind}"):
            if at not in inputs or chosen.setdefault(table.names[at], KINDS[kind]) is not KINDS[kind]:
                raise DriftwiseError(
                    f"The column {table.names[at]!r} is named by two of --time, --image, --categorical, "
                    "--numeric and --text. Give it one role."
                )
    return chosen
