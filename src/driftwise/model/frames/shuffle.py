"""What workers do before and after the engine's shuffle brings a key's rows and events together."""

import pickle
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.past.event_filter import witnesses
from driftwise.features.past.event_log import EventLog, too_few_shared
from driftwise.features.past.events import EventEncoder
from driftwise.io.lazy import as_batch, engine_of
from driftwise.model.events import features_of, listed_logs, place_of_log, read_logs, row_times
from driftwise.model.scoring import Scorer
from driftwise.parallel.worker import pack
from driftwise.plan.keys import lots_of

PART = "__driftwise_part"
# So many parts get a few events of the others' too, and check the log as a whole.
_CHECKING_PARTS, _WITNESSES_A_BATCH = 4, 100


@lru_cache(maxsize=2)
def unpacked(packed: bytes) -> Scorer:
    """Once in each worker."""
    return pickle.loads(packed)


@dataclass(frozen=True)
class Join:
    """The rows' join with one log. `log` has its names and options, and none of its events."""

    packed: bytes
    at: int
    log: EventLog
    n_parts: int

    @classmethod
    def all_of(cls, scorer: Scorer, events: Any, engine: str, n_parts: int) -> list[tuple[Self, Any]]:
        """Each with its log: a frame of that engine, or else an Arrow table."""
        schema, logs, sources = scorer.model.schema, [], []
        for given in listed_logs(events):
            own = engine_of(given.source) == engine
            if own and engine == "dask" and given.source.index.name not in (None, *given.source.columns):
                given = given._replace(source=given.source.reset_index())
            names = given.source.columns if own else None
            [log] = read_logs(
                [given if names is None else given._replace(source=dict.fromkeys(names, ()))],
                schema.plan.missing,
            )
            sources.append(given.source if own else as_batch(replace(log.table, missing=(), index=None)))
            logs.append(replace(log, table=Table.of(dict.fromkeys(log.table.names, ()))))
        places = [place_of_log(at, schema.events.encoders, logs) for at in range(len(schema.events.encoders))]
        for encoder, place in zip(schema.events.encoders, places, strict=True):
            for name in encoder.needed:
                logs[place].table.find(name, "event")
        return [
            (cls(pack(scorer), at, logs[place], n_parts), sources[place]) for at, place in enumerate(places)
        ]

    @property
    def encoder(self) -> EventEncoder:
        return unpacked(self.packed).model.schema.events.encoders[self.at]

    @property
    def log_columns(self) -> list[str]:
        return [
            *dict.fromkeys(
                self.log.table.names[self.log.table.find(name, "event")] for name in self.encoder.needed
            )
        ]

    @property
    def fields(self) -> list[pa.Field]:
        """The features that it adds."""
        encoder, schema = self.encoder, unpacked(self.packed).model.schema
        words = {f"{encoder.name}: last {one.name}" for one in encoder.categories}
        names = [name for name in schema.events.names if name.startswith(f"{encoder.name}: ")]
        return [pa.field(name, pa.string() if name in words else pa.float32()) for name in names]

    def parts_of_rows(self, rows: Any) -> np.ndarray:
        return self._parts(Table.of(rows).with_index(), self.encoder.row_key)

    def parts_of_events(self, events: Any) -> tuple[np.ndarray, np.ndarray]:
        """The places of the events to send, of which a few go several times, and the part for each."""
        table = Table.of(events)
        own, seen = (
            self._parts(table, self.encoder.key),
            np.flatnonzero(witnesses(table, self.encoder.time, len(table) // _WITNESSES_A_BATCH)),
        )
        checking = np.arange(min(self.n_parts, _CHECKING_PARTS))
        again, part = np.tile(seen, len(checking)), checking.repeat(len(seen))
        others = own[again] != part
        return np.append(np.arange(len(table)), again[others]), np.append(own, part[others])

    def keys_of(self, part: Any, of_rows: bool) -> pd.DataFrame:
        """A number for each distinct `key`, and whether it is that of a `row` or of an `event`."""
        lots = lots_of(Table.of(part).with_index(), self.encoder.row_key if of_rows else self.encoder.key)
        return pd.DataFrame({"key": pd.unique(lots)}).assign(row=int(of_rows), event=int(not of_rows))

    def refuse_other_keys(self, n_rows: int, n_events: int, n_in_all: int) -> None:
        """By the distinct keys of the whole input, since a part may have too few to tell."""
        if too_few_shared(
            shared := n_rows + n_events - n_in_all, self.encoder.matched * min(n_rows, n_events)
        ):
            raise DriftwiseError(
                f"In the events {self.encoder.name!r}: The keys do not match: {shared:,} of the rows' "
                f"{n_rows:,} have an event. Write {', '.join(self.encoder.row_key)} alike in both."
            )

    def features(self, rows: Any, events: Any) -> list[pa.Array]:
        """For the rows of one part, or of several."""
        scorer = unpacked(self.packed)
        schema, table = scorer.model.schema, scorer.model.schema.plan.aligned(rows)
        if not len(table):
            return [pa.array([], field.type) for field in self.fields]
        log = replace(Table.of(events), missing=schema.plan.missing)
        # An event that came only as a witness belongs to no row here, unless its own part is here too.
        sent, present = (one.column(one.find(PART, "part")).to_numpy() for one in (log, table))
        own = self._parts(log, self.encoder.key)
        log = log.take(np.flatnonzero((sent == own) | ~np.isin(own, present)))
        whole = bool(present.min() < _CHECKING_PARTS)
        times = row_times(schema, table, replace(scorer.spellings, strict=False))
        found = features_of(
            self.encoder, replace(self.log, table=log, whole=whole), table, times, scorer.spellings
        )
        return [found[field.name].cast(field.type) for field in self.fields]

    def _parts(self, table: Table, key: tuple[str, ...]) -> np.ndarray:
        return (lots_of(table, key) * self.n_parts).astype(np.int64)
