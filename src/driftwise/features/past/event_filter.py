"""Keeps of a long log the events of some rows' entities, and a few others by which it is checked."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_mask, is_text, matches
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.table import Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError
from driftwise.features.past.event_log import EventLog
from driftwise.plan.keys import loose_spellings

SHORT_LOG = 100_000
_WITNESSES, _AT_EACH_END = 2000, 12


def witnesses(log: Table, time: str, step: int) -> np.ndarray:
    """A mask of every so many events, and of the first and last in time. They show the log's span."""
    found, cells = np.arange(len(log)) % max(1, step) == 0, log.column(log.find(time, "time"), as_time=True)
    if is_text(cells) and not matches(cells.drop_null()[:100], r"\d{4}-.*").all():
        column = TimeColumn.called(log, (time,))
        with suppress(DriftwiseError):  # a part of a log may not show how its dates are spelled
            cells = pa.array(
                TimeSpelling.fit(column, not column.numeric, None, None).read(column), from_pandas=True
            )
    for select in (pc.bottom_k_unstable, pc.top_k_unstable) if cells.null_count < len(cells) else ():
        found[select(cells, _AT_EACH_END).to_numpy()] = True
    return found


@dataclass
class EventFilter:
    """It takes the batches of one log in turn. A short log stays whole.

    Attributes:
        keys: for each way in which the log may be joined, its time, and the values wanted in each key column.
    """

    keys: list[tuple[str, dict[str, pa.Array]]]
    n_seen: int = field(default=0, init=False)

    @classmethod
    def of(cls, joins: Sequence[tuple[Sequence[str], Sequence[str], str]], rows: Iterable[Table]) -> Self:
        """A join has the key's columns in the rows, those in the log, and the log's time."""
        values = {name: pa.array([], pa.string()) for own, _, _ in joins for name in own}
        for table in rows:
            for name, known in values.items():
                new = loose_spellings(table.column(table.find(name, "rows' key")))[0]
                values[name] = pa.concat_arrays([known, new]).unique()
        return cls([(time, dict(zip(key, map(values.get, own), strict=True))) for own, key, time in joins])

    def __call__(self, batch: pa.Table) -> pa.Table:
        self.n_seen += len(batch)
        if self.n_seen <= SHORT_LOG:
            return batch
        return batch.filter(self._wanted(EventLog("", Table.of(batch)), self.n_seen // _WITNESSES))

    def narrowed(self, log: EventLog) -> EventLog:
        """For a log that is at hand. It reads its keys once, however often it is asked."""
        if len(log.table) <= SHORT_LOG:
            return log
        return replace(
            log, table=log.table.take(np.flatnonzero(self._wanted(log, len(log.table) // _WITNESSES // 10)))
        )

    def _wanted(self, log: EventLog, step: int) -> np.ndarray:
        found = []
        for time, wanted in self.keys:
            if any(log.table.position(name) is None for name in (time, *wanted)):
                continue
            if time not in log.parsed:
                log.parsed[time] = witnesses(log.table, time, step)
            own = np.ones(len(log.table), bool)
            for name, values in wanted.items():
                if name not in log.parsed:
                    log.parsed[name] = loose_spellings(log.table.column(log.table.find(name, "key")))
                loose, index = log.parsed[name]
                # The longer of the two is looked up in the shorter.
                values = values.filter(pc.is_in(values, loose)) if len(values) > len(loose) else values
                own &= as_mask(pc.is_in(loose, values))[index]
            found.append(own | log.parsed[time])
        return np.any(found, axis=0) if found else np.ones(len(log.table), bool)
