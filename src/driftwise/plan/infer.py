"""Makes the `TablePlan` of labelled rows: the keys, each column's role, and what is left out."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.errors import DriftwiseError
from driftwise.plan.budget import budget_subsample
from driftwise.plan.findings import Finding, acted_on
from driftwise.plan.keys import Key
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.leaks import find_leaks
from driftwise.plan.numbers import marks_of, mostly_numbers, read_with_limits, refuse_unread_values
from driftwise.plan.options import flag, refuse_two_roles
from driftwise.plan.outcome import Outcome
from driftwise.plan.roles import Role, as_identifier, holds_entities, role_of
from driftwise.plan.series import SeriesIndex
from driftwise.plan.series_search import find_series
from driftwise.plan.sizes import key_of_sizes
from driftwise.plan.table_plan import TablePlan

NOT_BESIDE_IMAGES = "used beside images only with --encoder, or by a method such as auto"
_NO_TIME = "more than the time budget allowed"
_STATED: dict[str, Role] = {"categorical": "category", "numeric": "number", "text": "text"}
_NO_INPUTS = {
    "known_at": "when the label was known",
    "id": "names the row",
    "drop": "dropped",
    "past_only": "known only afterwards, and used through its lags",
}


def infer(
    past: LabelledTable, made: Mapping[str, bool], budget: float | None = None, only_images: bool = False
) -> tuple[TablePlan, LabelledTable]:
    """The plan, and the rows to learn from, of which a time `budget` may allow only a part.

    Args:
        made: the columns that were made from events, each with whether it might tell its row's outcome.
        only_images: whether the method reads raw images, and nothing beside them.
    """
    table, placement = past.table, past.placement
    refuse_two_roles(past.options, table.with_index())
    found = [
        Finding("dropped", name, why, option=flag(option))
        for option, why in _NO_INPUTS.items()
        for name in past.named(option)
    ]
    taken = {*placement.time, *past.named("image"), *(one.column for one in found)}
    inputs = [name for name in table.names if name not in taken]
    directions = _directions(past, inputs)
    # A constrained column names nothing.
    series = _series(
        past, [name for name in inputs if name not in made and name not in directions], bool(made)
    )
    if not past.checked:
        placement.refuse_open_cases(table, past.index, series is not None)

    of_series = series.key.names if series else ()
    stated: dict[str, Role] = dict.fromkeys(of_series, "category")  # shop 7 is no amount
    stated |= {
        name: "number" for name in made if pa.types.is_floating(table.sources[table.find(name, "event")].type)
    }
    stated |= {name: role for option, role in _STATED.items() for name in past.named(option)}
    stated |= dict.fromkeys(directions, "number")
    read = [] if only_images else inputs
    if read and budget is not None and series is None:  # a series with most of its rows gone would be none
        rows, read = budget_subsample(table, inputs, stated, past.outcome, budget)
        past = past.take(rows)
    why = NOT_BESIDE_IMAGES if only_images else _NO_TIME
    found += [Finding("unusable", name, why) for name in sorted({*inputs} - {*read})]

    trusted = {*past.named("keep"), *of_series}
    leaks = find_leaks(
        past, [name for name in read if name not in trusted and made.get(name, True)], bool(series)
    )
    late = {one.column: one for one in acted_on(leaks, past.checked)}
    read = [name for name in read if name not in late]

    naming = [name for name in read if name not in made and stated.get(name, "category") == "category"]
    sized_by = None if past.n_classes else key_of_sizes(past, naming)
    roles, entities, unused = _roles(past, read, stated, trusted, _apart_from_size(past, sized_by))
    past = past.with_keys([*of_series, *(name for key in (sized_by, *entities) if key for name in key.names)])
    plan = TablePlan(
        inputs=table.names,
        named=table.named,
        separator=table.separator,
        missing=table.missing,
        time=placement.time,
        clock=past.clock,
        target=past.target,
        target_name=None if past.target_name is None else str(past.target_name),
        timing=placement.timing,
        id_name=next(iter(past.named("id")), None),
        weight_name=past.weight_name,
        roles=roles,
        keys=past.table.keys,
        entities=tuple(entities),
        sized_by=sized_by,
        series=series,
        findings=(*late.values(), *unused, *found),
        directions=directions,
    )
    return plan, past


def _directions(past: LabelledTable, inputs: list[str]) -> dict[str, int]:
    table, found = past.table, dict[str, int]()
    if past.options.monotonic_cst and past.n_classes > 2:
        raise DriftwiseError(
            "--increasing and --decreasing are for a number or for two classes, and there are "
            f"{past.n_classes}."
        )
    for name, direction in (past.options.monotonic_cst or {}).items():
        column = table.raw(table.find(name, "--increasing" if direction > 0 else "--decreasing"))
        ordered = column.holds_durations or column.cells.type == "bool" or mostly_numbers(column)
        if direction and not (column.name in inputs and ordered):
            raise DriftwiseError(
                f"--increasing and --decreasing are for inputs that are numbers, and {column.name!r} is "
                "none. Write its values as numbers in their order."
            )
        found |= {column.name: int(direction)} if direction else {}
    return found


def _series(past: LabelledTable, free: list[str], with_events: bool) -> SeriesIndex | None:
    """A row's own events tell more than its series' lags would, so those are not searched for then."""
    possible = bool(past.placement.time) and not past.n_classes and past.options.image is None
    stated, implied = past.options.series, past.options.absent is not None or bool(past.named("past_only"))
    if stated is False and implied:
        raise DriftwiseError(
            "--absent and --past-only are for series. Leave them out, or leave out --series none."
        )
    if stated is False or (stated is None and not implied):
        return find_series(past, free, None) if stated is None and possible and not with_events else None
    if not possible:
        raise DriftwiseError(
            "--series, --absent and --past-only are for a table with a time and a numeric target. "
            "Give --time "
            "and --task regression, or leave them out."
        )
    if not {*past.named("series")} <= {*free}:
        raise DriftwiseError(
            "--series names a column that has another role. The time is counted in by itself."
        )
    return find_series(past, free, None if stated is None else past.named("series"))


def _apart_from_size(past: LabelledTable, sized_by: Key | None) -> Outcome:
    if sized_by is None:
        return past.outcome
    sizes = pd.Series(abs(past.y)).groupby(sized_by.of(past.table)).transform("mean").to_numpy()
    return replace(past.outcome, y=past.y / np.where(sizes > 0, sizes, 1))


def _roles(
    past: LabelledTable,
    read: list[str],
    stated: Mapping[str, Role],
    trusted: Collection[str],
    outcome: Outcome,
) -> tuple[dict[str, Role], list[Key], list[Finding]]:
    """With the keys of the entities, and why each column is left out that is neither."""
    roles, entities, found = dict[str, Role](), [], list[Finding]()
    for name, mark in marks_of([*map(past.column, read)], past.options.decimal).items():
        column = past.column(name)
        if (role := stated.get(name) or role_of(column, past.places.days)) is None:
            found.append(Finding("unusable", name, "lists or records"))
            continue
        guessed = name not in stated and not column.categorical
        if guessed and role == "number" and not past.checked:
            stray = (column.seconds if column.holds_durations else read_with_limits(column, mark or "."))[1]
            refuse_unread_values(column, stray, "numbers")
        identifier = as_identifier(column, role, outcome) if guessed and name not in trusted else None
        if stated.get(name) != "number" and holds_entities(column, role, outcome, mark or "."):
            entities.append(Key.in_rows([name], past.table, past.places.time))
        elif identifier:
            found.append(identifier)
        if not (identifier and identifier.certainty == "sure"):
            roles[name] = role
    return roles, entities, acted_on(found, past.checked)
