"""Reads a table of any size for a fit, and holds no more of its rows than a sample."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.as_of import as_of
from driftwise.data.capacity import MOST_CLASSES
from driftwise.data.domains import Domains
from driftwise.data.pairing import as_column
from driftwise.data.parsing.cells import distinct
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseWarning
from driftwise.features.past.event_filter import EventFilter
from driftwise.features.past.event_log import key_pairs
from driftwise.features.past.history import MOST_ENTITIES
from driftwise.features.past.known import Known
from driftwise.features.schema import Schema
from driftwise.io.readers import Keep, gathered
from driftwise.model.events import listed_logs, read_logs
from driftwise.model.fitting import encode
from driftwise.model.labelled import read_targets
from driftwise.model.settings import FitSettings
from driftwise.plan.keys import lots_of
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.numbers import DecimalClues
from driftwise.plan.sampling import kept_whole
from driftwise.tasks import Regression
from driftwise.tasks.labels import ClassLabels
from driftwise.tasks.numeric_target import NumericTarget
from driftwise.wording import shown

# `auto` would learn from no more cells, and gains next to nothing from more rows.
MOST_CELLS, MOST_ROWS, FEWEST_ROWS = 50_000_000, 1_500_000, 150_000
_ROWS_OF_EACH_CLASS = 5
_ROWS_AT_ONCE, _ENTITIES_WHILE_READING = 500_000, 10 * MOST_ENTITIES


class Given(NamedTuple):
    settings: FitSettings
    X: Any
    y: Any
    weight: Any


@dataclass(frozen=True)
class LargeTable:
    """One that can be read several times: in `batches`, or through a filter as what a fit is given.

    Attributes:
        by: the columns by which rows are drawn, where copies of a row must share its lot.
    """

    batches: Callable[[], Iterator[pa.Table]]
    read: Callable[[Keep | None], Given]
    target: str
    by: Callable[[Table], list[str]] = lambda _: []


class _TooLarge(Exception):
    pass


@dataclass
class Sampler:
    """It takes a table's batches in turn, and keeps a `share` of the rows, and a few of each class.

    Attributes:
        places: those of the rows that it kept, for each batch.
    """

    share: float
    by: Callable[[Table], list[str]]
    target: str
    places: list[np.ndarray] = field(default_factory=list)
    n_seen: int = 0
    classes: Counter[str] = field(default_factory=Counter)

    def __call__(self, batch: pa.Table) -> pa.Table:
        return batch.filter(self.drawn(batch))

    def drawn(self, batch: pa.Table) -> np.ndarray:
        table = Table.of(batch)
        names, rng = self.by(table), np.random.default_rng(self.n_seen)
        lots = lots_of(table, names) if names else rng.random(len(table))
        if len(names) == 1:  # rows without a key are no entity
            lots = np.where(table.raw(table.find(names[0], "key")).empty, rng.random(len(table)), lots)
        kept = lots < self.share
        if len(self.classes) <= MOST_CLASSES:
            text, index = distinct(table.column(table.find(self.target, "target")))
            labels = text.to_pylist()[: MOST_CLASSES + 1]
            if len(text) <= MOST_CLASSES:
                before = np.array([self.classes[one] for one in labels], np.int64)[index]
                kept |= before + pd.Series(index).groupby(index).cumcount().to_numpy() < _ROWS_OF_EACH_CLASS
            self.classes.update(dict(zip(labels, np.bincount(index).tolist(), strict=False)))
        self.places.append(self.n_seen + np.flatnonzero(kept))
        self.n_seen += len(batch)
        return kept


def encode_large(
    table: LargeTable, events: Any, encoding: str | None = None
) -> tuple[FitSettings, Schema, Domains]:
    """As `encode`. A table that is small enough is read once, and whole."""
    n_seen = 0

    def all_if_few(batch: pa.Table) -> pa.Table:
        nonlocal n_seen
        n_seen += len(batch)
        if max(n_seen, _rows_declared(batch)) > _most_rows(batch):
            raise _TooLarge(_most_rows(batch))
        return batch

    def encoded(given: Given, sampled: bool = False) -> tuple[FitSettings, Schema, Domains]:
        keep = _filter_for(Table.of(given.X).with_index(), events) if sampled else None
        return given.settings, *encode(
            *given, events=read_logs(events, given.settings.missing, encoding, keep)
        )

    try:
        return encoded(table.read(all_if_few))
    except _TooLarge as error:
        [most] = error.args
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
        n_rows = sum(map(len, table.batches()))
    share = most / n_rows
    given = table.read(Sampler(share, table.by, table.target))
    whole = _kept_whole(given, share, bool(listed_logs(events)))
    if isinstance(whole, str):
        del given
        table = replace(table, by=lambda _: [whole])
        given = table.read(Sampler(share, table.by, table.target))
    if whole is not True:
        settings, schema, data = encoded(given, sampled=True)
        if not schema.plan.series:
            how = (
                f"all the rows of a random part of the values of {shown(whole)}"
                if whole
                else "a random sample"
            )
            message = f"The table has {n_rows:,} rows. Learned from {len(Table.of(given.X)):,}: {how}."
            warnings.warn(message, DriftwiseWarning, stacklevel=2)
            until = _labelled_until(schema, given, data)
            del given
            schema = _with_all_histories(schema, table, share, settings.decimal) if whole else schema
            return settings, replace(schema, plan=replace(schema.plan, sampled_until=until)), data
        del schema, data
    del given
    warnings.warn(
        f"All {n_rows:,} rows are held in memory, since each series needs its own past.",
        DriftwiseWarning,
        stacklevel=2,
    )
    return encoded(table.read(None))


def _rows_declared(batch: pa.Table) -> int:
    return int((batch.schema.metadata or {}).get(b"rows", 0))


def _most_rows(batch: pa.Table) -> int:
    return int(np.clip(MOST_CELLS // max(1, batch.num_columns), FEWEST_ROWS, MOST_ROWS))


def _kept_whole(given: Given, share: float, with_events: bool) -> str | bool | None:
    target = NumericTarget if given.settings.task_type is Regression else ClassLabels
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # the rows are read again
        past = LabelledTable.of(given.X, as_column(given.y), given.weight, given.settings, target)
        return kept_whole(past, share, with_events)


def _labelled_until(schema: Schema, given: Given, data: Domains) -> float:
    """The newest time, or the start of the newest periods that lack more labels than most do."""
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # they have been read
        period = schema.plan.places(schema.plan.aligned(given.X), Spellings(strict=False)).period
    labelled = (pd.Series(data.period).value_counts() / pd.Series(period).value_counts()).dropna()
    return float(min(data.time.max(), labelled.index[labelled >= labelled.median()].max() + 1))


def _filter_for(rows: Table, events: Any) -> EventFilter:
    joins = []
    for one in listed_logs(events):
        if one.key and one.time:
            pairs = key_pairs(one.key, rows)
            joins.append(([pair[0] for pair in pairs], [pair[-1] for pair in pairs], one.time))
    return EventFilter.of(joins, [rows])


def _with_all_histories(schema: Schema, table: LargeTable, share: float, decimal: str | None) -> Schema:
    """With the pasts of the entities that the sample left out, which will be predicted too."""
    plan, [name] = schema.plan, table.by(Table((), (), 0))
    if (history := next((one for one in schema.histories if one.name == name), None)) is None or schema.sizes:
        return schema
    sampler = Sampler(share, table.by, table.target)
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
        for batch in gathered((one.filter(~sampler.drawn(one)) for one in table.batches()), _ROWS_AT_ONCE):
            rows = plan.aligned(batch)
            values, index = read_targets(
                schema, rows, rows.column(rows.find(table.target, "target")), decimal
            )
            (targets, known), places = (
                plan.target.encode_new(values),
                plan.places(rows, Spellings(strict=False)),
            )
            usable = (
                (index >= 0)
                & np.append(known, False)[index]
                & plan.timed(rows)
                & (places.period <= plan.clock.last)
            )
            if plan.weight_name in rows.names:
                column = plan.column(rows, str(plan.weight_name))
                usable &= column.numbers.read(DecimalClues(rows, decimal).mark_for(column))[0] > 0
            own = np.flatnonzero(usable)
            delay = plan.timing.delays(rows.take(own), plan.clock, places.take(own))
            own = own[as_of(plan.timing.now or np.inf, places.time[own], delay)]
            if len(own):
                labelled = Known(rows.take(own), places.take(own), plan.target.held_in(targets[index[own]]))
                history = history.updated(labelled, _ENTITIES_WHILE_READING)
    return replace(
        schema, histories=tuple(history.bounded() if one.name == name else one for one in schema.histories)
    )
