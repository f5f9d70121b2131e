"""The logs of events that a user gives, and the columns that they add to the rows."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.parsing.codes import missing_codes
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places
from driftwise.data.table import Table, distinct_names, fold_name, is_null
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError
from driftwise.features.past.event_filter import EventFilter
from driftwise.features.past.event_log import EventLog
from driftwise.features.past.event_rule import EventRule
from driftwise.features.past.events import EventEncoder, RowTimes
from driftwise.features.schema import EventColumns, Schema
from driftwise.io.databases import Database
from driftwise.io.lazy import engine_of, lazy_batches
from driftwise.io.readers import Keep, Reading, read_whole
from driftwise.io.several import expanded, stacked
from driftwise.plan.labelled_table import LabelledTable


class Events(NamedTuple):
    """A dated table about the rows' entities. `events=` takes one or a list, and plain tuples will do.

    A dictionary of them gives each its name. A fitted model needs only each `source`.

    Attributes:
        source: a frame, which may be lazy, a file, or a database followed by `#` and a table or a SELECT.
        key: the column that names the entity in both tables; `a=b` if it is `a` in the rows and `b` here.
            Several come in a list, or with commas between.
        time: the column of the events' times.
        name: what its features are called after. None takes the file's or the table's name.
        until: the time up to which it is complete. Later rows get the features of that time.
        inclusive: count the events at a row's very time, or on its day where either has only dates. By
            default only earlier ones count.

    Examples:
        >>> import pandas as pd
        >>> from driftwise import EvolvingClassifier
        >>> calls = pd.DataFrame({"customer": [1, 1, 2] * 30, "day": np.arange(90) // 3})
        >>> X = pd.DataFrame({"customer": [1, 2] * 20, "day": 10 + np.arange(40) // 2})
        >>> model = EvolvingClassifier("linear", time="day", period=5)
        >>> model = model.fit(X, X["customer"] == 1, events=Events(calls, "customer", "day", "calls"))
        >>> model.describe()["events"]
        {'calls': 'by customer, over 1, 3, 10'}
    """

    source: Any
    key: Any = None
    time: str | None = None
    name: str | None = None
    until: Any = None
    inclusive: bool = False


def read_logs(
    events: Any, missing: Any = None, encoding: str | None = None, keep: EventFilter | None = None
) -> list[EventLog]:
    codes = missing_codes(missing)
    return [
        one if isinstance(one, EventLog) else _read(one, codes, encoding, keep and replace(keep))
        for one in listed_logs(events)
    ]


def filter_for(schema: Schema, rows: Iterable[Table]) -> EventFilter:
    joins = [(one.row_key, one.key, one.time) for one in schema.events.encoders]
    return EventFilter.of(joins, map(schema.plan.aligned, rows))


def listed_logs(events: Any) -> list[Any]:
    """As `Events`, but for those that have been read."""
    if isinstance(events, Mapping):
        given = [_as_events(one)._replace(name=str(name)) for name, one in events.items()]
    else:
        one = isinstance(events, tuple) and len(events) > 1 and isinstance(events[1], str | list | None)
        one = one and not isinstance(events[0], list | tuple)
        several = (
            [] if events is None else events if isinstance(events, list | tuple) and not one else [events]
        )
        given = [one if isinstance(one, EventLog) else _as_events(one) for one in several]  # type: ignore[misc]
    return given


def _as_events(given: Any) -> Events:
    if isinstance(given, tuple | list) and not 0 < len(given) <= len(Events._fields):
        raise DriftwiseError("Give each log of events as (table, key, time).")
    found = Events(*given) if isinstance(given, tuple | list) else Events(given)
    return found._replace(key=",".join(found.key)) if isinstance(found.key, list | tuple) else found


def _read(events: Events, missing: tuple[str, ...], encoding: str | None, keep: Keep | None) -> EventLog:
    source, name = events.source, "events"
    if isinstance(source, str | os.PathLike):
        places = expanded(source)
        name = places[0].table_name if isinstance(places[0], Database) else Path(source).name.split(".")[0]
        verbatim = [*(events.key or "").replace("=", ",").split(","), events.time or ""]
        reading = Reading(encoding=encoding, time=[*filter(None, [events.time])])
        with _naming(name):
            source = stacked(
                {str(one): read_whole(one, reading, verbatim, keep) for one in places}, reading.time
            )
    elif engine_of(source):
        batches = lazy_batches(source)
        source = pa.concat_tables(map(keep, batches) if keep else batches, promote_options="permissive")
    table = replace(Table.of(source).with_index(), missing=missing)
    return EventLog(
        events.name or name.strip("*?-_ ") or "events",
        table,
        events.key or None,
        events.time or None,
        events.until,
        bool(events.inclusive),
    )


def fit_events(past: LabelledTable, logs: list[EventLog]) -> tuple[LabelledTable, EventColumns]:
    """The rows with the columns of the events."""
    if not logs:
        return past, EventColumns()
    table, options = past.table, past.options
    if not (table.named and past.clock.spelling):
        raise DriftwiseError(
            "--events are joined by each row's key and time. Name the rows' time with --time."
        )
    sources, encoders, added = [log.name for log in logs], [], dict[str, pa.Array]()
    by_key = len({(log.name, log.key) for log in logs}) > len(set(sources))
    names = distinct_names(
        f"{log.name} by {log.key}" if by_key and sources.count(log.name) > 1 else log.name for log in logs
    )
    lead = 0 if options.series is None else int(options.horizon)
    times = RowTimes(TimeColumn.called(table, past.placement.time), past.clock.spelling)
    times = _at_origins(past.clock, past.places, lead) if lead else times
    for log, name in zip(logs, names, strict=True):
        rule = EventRule(log.inclusive and not lead, lead, options.timezone is not None)
        with _naming(name):
            encoders.append(EventEncoder.fit(log, name, table.with_index(), times, rule, options.decimal))
            added |= encoders[-1].features(log, table.with_index(), times, Spellings(decimal=options.decimal))
    columns = EventColumns(tuple(encoders), tuple(added))
    return replace(past, table=table.with_columns(added)).with_keys(columns.keys), columns


def with_events(
    schema: Schema, X: Any, events: Any, spellings: Spellings | None = None, places: Places | None = None
) -> Any:
    """New rows, with the columns that a fitted model makes of the events. Series may give their `places`."""
    if not listed_logs(events):
        return X
    if not (encoders := schema.events.encoders):
        raise DriftwiseError(
            "This model was fitted without --events. Leave them out, or fit again with them."
        )
    table, spellings, added = schema.plan.aligned(X), spellings or Spellings(), dict[str, pa.Array]()
    times, keep = row_times(schema, table, spellings, places), filter_for(schema, [table])
    logs = [keep.narrowed(log) for log in read_logs(events, schema.plan.missing, keep=keep)]
    for at, encoder in enumerate(encoders):
        added |= features_of(encoder, logs[place_of_log(at, encoders, logs)], table, times, spellings)
    return table.with_columns(added)


def features_of(
    encoder: EventEncoder, log: EventLog, table: Table, times: RowTimes, spellings: Spellings
) -> dict[str, pa.Array]:
    with _naming(encoder.name):  # a format that was given for the rows is not the log's
        if log.inclusive and not (encoder.rule.inclusive or encoder.rule.lead):
            raise DriftwiseError(
                "The model was fitted without --events-inclusive. Leave it out, or fit again."
            )
        return encoder.features(log, table, times, Spellings(decimal=spellings.decimal))


def with_own_events(schema: Schema, X: Any, spellings: Spellings) -> Table:
    """The same for rows that each have, under each log's name, a list of their entity's events, or null."""
    table, added = schema.plan.aligned(X), dict[str, pa.Array]()
    times, number = row_times(schema, table, spellings), np.arange(len(table))
    for encoder in schema.events.encoders:
        with _naming(encoder.name):
            lists: list[Any] = [
                [] if is_null(own) else own for own in table.objects(table.find(encoder.name, "event"))
            ]
            lists = [own.to_list() if hasattr(own, "to_list") else own for own in lists]  # as Polars has them
            if not all(
                isinstance(own, list | np.ndarray) and all(isinstance(one, Mapping) for one in own)
                for own in lists
            ):
                raise DriftwiseError("Give each row a list of its entity's events, which may be empty.")
            events = [one for own in lists for one in own]
            cells = {
                name: [one.get(name) for one in events] for name in {name for one in events for name in one}
            }
            # JSON leaves empty fields out. But beside a field of another name, one may have been renamed.
            if {*map(fold_name, cells)} <= {*map(fold_name, encoder.needed)}:
                absent = [name for name in encoder.needed if fold_name(name) not in map(fold_name, cells)]
                cells |= {name: [None] * len(events) for name in absent}
            cells |= dict.fromkeys(encoder.key, number.repeat([*map(len, lists)]).tolist())
            log = EventLog(encoder.name, replace(Table.of(cells), missing=schema.plan.missing), whole=False)
            rows = Table.of(dict.fromkeys(encoder.row_key, number))
            added |= encoder.features(log, rows, times, spellings)
    return table.with_columns(added)


def row_times(schema: Schema, table: Table, spellings: Spellings, places: Places | None = None) -> RowTimes:
    plan = schema.plan
    if lead := schema.events.encoders[0].rule.lead:
        return _at_origins(plan.clock, places or plan.places(table, replace(spellings, strict=False)), lead)
    assert plan.clock.spelling is not None
    column = plan.times(table)
    return RowTimes(column, plan.clock.spelling.adapted(column, spellings))


def _at_origins(clock: Clock, places: Places, lead: int) -> RowTimes:
    """For each row, the end of the earliest origin from which it is forecast."""
    assert clock.spelling is not None
    periods, index = np.unique(places.period - lead + 1, return_inverse=True)
    ends: Any = np.array([*map(clock.start, periods)])[index]
    if clock.dated:
        ends = pd.to_datetime(ends - (clock.utc_offset or 0), unit="s", utc=clock.utc_offset is not None)
    return RowTimes(TimeColumn.from_values("time", ends), clock.spelling)


def place_of_log(at: int, encoders: Sequence[EventEncoder], logs: list[EventLog]) -> int:
    """By its name, or else by its columns, or else by its place."""
    encoder = encoders[at]
    fitting = [log for log in logs if all(log.table.position(name) is not None for name in encoder.needed)]
    others = {one.source for one in encoders} - {encoder.source}
    free = [log for log in fitting if log.name not in others]
    namesakes = [one for one in encoders if (one.source, one.needed) == (encoder.source, encoder.needed)]
    rivals = [one for one in encoders if one.source in others and one.needed == encoder.needed]
    for found in (
        [log for log in logs if log.name == encoder.name],
        [log for log in fitting if encoder.source.casefold() in log.name.casefold()] * (len(namesakes) == 1),
        free * (not rivals and len(namesakes) == 1),
    ):
        if len(found) == 1:
            return [log is found[0] for log in logs].index(True)
    if len(logs) == len(encoders) and logs[at].name not in others:
        return at
    raise DriftwiseError(
        f"The model needs the events {encoder.name!r}, and none of those given is plainly that log. Give "
        f"--events for each of {', '.join(one.name for one in encoders)}, in that order."
    )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except DriftwiseError as error:
        raise DriftwiseError(f"In the events {name!r}: {error.message}") from None
