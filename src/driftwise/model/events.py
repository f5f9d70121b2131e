"""The logs of events that a user gives, and the columns that they add to the rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftwise.data.parsing.codes import missing_codes
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, find_time
from driftwise.data.table import Table, distinct_names
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError
from driftwise.features.event_log import EventLog
from driftwise.features.events import EventEncoder, RowTimes
from driftwise.features.schema import EventColumns, Schema
from driftwise.io.databases import Database
from driftwise.io.readers import Reading, read_whole
from driftwise.io.several import expanded, stacked
from driftwise.model.settings import FitSettings


class Events(NamedTuple):
    """A dated table about the rows' entities. `events=` takes one or a list, and plain tuples will do.

    A dictionary of them gives each its name. A fitted model needs only each `source`.

    Attributes:
        source: a frame, a file, or a database followed by `#` and a table or a SELECT.
        key: the column that names the entity in both tables; `a=b` if it is `a` in the rows and `b` here.
        time: the column of the events' times.
        name: what its features are called after. None takes the file's or the table's name.
        until: the time up to which it is complete. Later rows get the features of that time.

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
    key: str | None = None
    time: str | None = None
    name: str | None = None
    until: Any = None


def read_logs(events: Any, missing: Any = None, encoding: str | None = None) -> list[EventLog]:
    if isinstance(events, Mapping):
        given = [_as_events(one)._replace(name=str(name)) for name, one in events.items()]
    else:
        one = isinstance(events, tuple) and len(events) > 1 and isinstance(events[1], str | None)
        several = (
            [] if events is None else events if isinstance(events, list | tuple) and not one else [events]
        )
        given = [one if isinstance(one, EventLog) else _as_events(one) for one in several]  # type: ignore[misc]
    return [
        one if isinstance(one, EventLog) else _read(one, missing_codes(missing), encoding) for one in given
    ]


def _as_events(given: Any) -> Events:
    if isinstance(given, tuple | list) and not 0 < len(given) <= len(Events._fields):
        raise DriftwiseError("Give each log of events as (table, key, time).")
    return Events(*given) if isinstance(given, tuple | list) else Events(given)


def _read(events: Events, missing: tuple[str, ...], encoding: str | None) -> EventLog:
    source, name = events.source, "events"
    if isinstance(source, str | os.PathLike):
        places = expanded(source)
        name = places[0].table_name if isinstance(places[0], Database) else Path(source).name.split(".")[0]
        verbatim = [*(events.key or "").replace("=", ",").split(","), events.time or ""]
        reading = Reading(encoding=encoding, time=[*filter(None, [events.time])])
        with _naming(name):
            source = stacked({str(one): read_whole(one, reading, verbatim) for one in places}, reading.time)
    table = replace(Table.of(source).with_index(), missing=missing)
    return EventLog(
        events.name or name.strip("*?-_ ") or "events",
        table,
        events.key or None,
        events.time or None,
        events.until,
    )


def fit_events(
    settings: FitSettings, X: Any, events: Any, rows: np.ndarray | None = None
) -> tuple[Any, EventColumns]:
    """`X` with the columns of the events. Only the `rows`, if given, choose which columns those are."""
    if not (logs := read_logs(events, settings.missing)):
        return X, EventColumns()
    table = replace(Table.of(X), missing=missing_codes(settings.missing))
    if not (table.named and (time := find_time(table, settings.time, settings.period, settings.known_at))):
        raise DriftwiseError(
            "--events are joined by each row's key and time. Name the rows' time with --time."
        )
    column = TimeColumn.called(table, time)
    spelling = Clock.fit(column, settings.period, settings.date_format, settings.decimal).spelling
    assert spelling is not None
    sources, encoders = [log.name for log in logs], []
    by_key = len({(log.name, log.key) for log in logs}) > len(set(sources))
    names = distinct_names(
        f"{log.name} by {log.key}" if by_key and sources.count(log.name) > 1 else log.name for log in logs
    )
    rows = np.arange(len(table)) if rows is None else rows
    for log, name in zip(logs, names, strict=True):
        with _naming(name):
            times = RowTimes(column.take(rows), spelling)
            encoders.append(
                EventEncoder.fit(log, name, table.with_index().take(rows), times, settings.decimal)
            )
    added = _columns(encoders, logs, table, RowTimes(column, spelling), Spellings(decimal=settings.decimal))
    numeric = tuple(name for name, cells in added.items() if pa.types.is_floating(cells.type))
    return table.with_columns(added), EventColumns(tuple(encoders), tuple(added), numeric)


def with_events(schema: Schema, X: Any, events: Any, spellings: Spellings | None = None) -> Any:
    """New rows, with the columns that a fitted model makes of the events."""
    if events is None or not (logs := read_logs(events, schema.missing)):
        return X
    if not (encoders := schema.events.encoders):
        raise DriftwiseError(
            "This model was fitted without --events. Leave them out, or fit again with them."
        )
    table, spellings = schema.aligned(X, joined=False), spellings or Spellings()
    paired = [_log_for(at, encoders, logs) for at in range(len(encoders))]
    return table.with_columns(
        _columns(encoders, paired, table, _row_times(schema, table, spellings), spellings)
    )


def with_own_events(schema: Schema, X: Any, spellings: Spellings) -> Table:
    """The same for rows that each have, under each log's name, a list of their entity's events."""
    table, added = schema.aligned(X, joined=False), dict[str, pa.Array]()
    times, number = _row_times(schema, table, spellings), np.arange(len(table))
    for encoder in schema.events.encoders:
        with _naming(encoder.name):
            lists = table.objects(table.find(encoder.name, "event"))
            if not all(
                isinstance(own, list | np.ndarray) and all(isinstance(one, Mapping) for one in own)
                for own in lists
            ):
                raise DriftwiseError("Give each row a list of its entity's events, which may be empty.")
            events = [one for own in lists for one in own]
            cells = {name: [one.get(name) for one in events] for name in encoder.needed}
            cells |= dict.fromkeys(encoder.key, number.repeat([*map(len, lists)]).tolist())
            log = EventLog(encoder.name, replace(Table.of(cells), missing=schema.missing))
            rows = Table.of(dict.fromkeys(encoder.row_key, number))
            added |= encoder.features(log, rows, times, spellings, whole=False)
    return table.with_columns(added)


def _row_times(schema: Schema, table: Table, spellings: Spellings) -> RowTimes:
    assert schema.clock.spelling is not None
    column = schema.times(table)
    return RowTimes(column, schema.clock.spelling.adapted(column, spellings))


def _columns(
    encoders: Sequence[EventEncoder],
    logs: list[EventLog],
    table: Table,
    times: RowTimes,
    spellings: Spellings,
) -> dict[str, pa.Array]:
    added: dict[str, pa.Array] = {}
    for encoder, log in zip(encoders, logs, strict=True):
        with _naming(encoder.name):  # a format that was given for the rows is not the log's
            added |= encoder.features(log, table.with_index(), times, Spellings(decimal=spellings.decimal))
    return added


def _log_for(at: int, encoders: Sequence[EventEncoder], logs: list[EventLog]) -> EventLog:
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
            return found[0]
    if len(logs) == len(encoders) and logs[at].name not in others:
        return logs[at]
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
