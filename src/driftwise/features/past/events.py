"""Turns a log of events into columns of the rows: what each row's entity had done by the row's time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.periods import Places
from driftwise.data.table import RawColumn, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, require
from driftwise.features.cells import ColumnContext
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.features.cells.respelling import encode_new_numbers
from driftwise.features.past.event_log import (
    EventLog,
    encoder_of,
    in_parts,
    key_names,
    keys_in,
    refuse_other_keys,
    serial_column,
    without_strays,
)
from driftwise.features.past.event_rule import EventRule, Moments, Rule, share_of_bare_dates
from driftwise.features.past.event_sums import Spans, Timeline
from driftwise.plan.keys import NO_KEY, Key
from driftwise.plan.numbers import marks_of
from driftwise.wording import counted

_HOUR = DAY / 24
_LENGTHS = (
    1,
    10,
    60,
    600,
    _HOUR,
    6 * _HOUR,
    *(DAY * days for days in (1, 3, 7, 14, 30, 90, 365, 1095, 3650)),
)
_MOST_WINDOWS, _SPAN_OF_THE_SHORTEST = 5, 3000
_EVER, _LATEST, _LATEST_VISITS = "ever", "last 5 times", 5
_ROWS_SAMPLED = 50_000
_MOST_VALUES, _FEW_COLUMNS = 6, 4
_FEWEST_ENTITIES, _FEWEST_MOMENTS = 20, 10
_MOST_NEWCOMERS = 10
_RARE = 1e-3
_EVENTS_TO_SHOW_AN_ORDER = 5000


class RowTimes(NamedTuple):
    """The rows' time column, and how it is spelled."""

    column: TimeColumn
    spelling: TimeSpelling


class _Read(NamedTuple):
    """Of the events that have a key and are no later than the newest row, which are those at `kept`."""

    kept: np.ndarray
    keys: np.ndarray
    times: np.ndarray
    row_keys: np.ndarray
    row_times: np.ndarray


@dataclass(frozen=True, kw_only=True)
class EventEncoder:
    """It holds no event. Times are in seconds, or in the units of a numeric time.

    Attributes:
        source, name: what the log was called, and what its columns are called after.
        row_key, key, time: the names of the key's columns in the rows, and of those of the log.
        exact: whether letter case tells keys apart.
        order: the column that numbers an entity's events of one time, if any does.
        windows: the lengths over which events are summed, the shortest first.
        numbers, categories: the encoders of the log's other columns.
        common: for a column of numbers, the value that a good part of the events have, or NaN for empty.
        varied: the columns with many values, of which the new ones are counted.
        start, n_entities, matched: the first event's time, the log's entities, and the rows' share in them.
        tied: whether events often have their row's very time, and so might tell its outcome.
    """

    source: str
    name: str
    row_key: tuple[str, ...]
    key: tuple[str, ...]
    time: str
    spelling: TimeSpelling
    rule: Rule
    exact: bool = False
    order: str | None = None
    windows: tuple[float, ...] = (1.0,)
    numbers: tuple[NumberEncoder, ...] = ()
    categories: tuple[CategoryEncoder, ...] = ()
    common: tuple[tuple[str, float], ...] = ()
    varied: tuple[str, ...] = ()
    start: float = 0.0
    n_entities: int = 0
    matched: float = 0.0
    tied: bool = False

    def __post_init__(self) -> None:
        require(0 < len(self.windows) <= 20 and len(self.key) == len(self.row_key) > 0, "the events")

    @classmethod
    def fit(
        cls, log: EventLog, name: str, rows: Table, times: RowTimes, rule: EventRule, decimal: str | None
    ) -> Self:
        """From the events up to the newest row's time. What the times show is added to the `rule`."""
        if not (log.key and log.time and len(log.table)):
            raise DriftwiseError("It must have events, and --events must name their FILE, KEY and TIME.")
        table, (row_key, key) = log.table, key_names(log.key, rows, log.table)
        sample = table.take(np.arange(0, len(table), 1 + len(table) // _ROWS_SAMPLED))
        column = TimeColumn.of(sample, [table.find(log.time, "time")])
        spelling, row_times = _spelling_beside(column, times.spelling), times.spelling.read(times.column)
        if spelling.dated and not np.isnan(spelling.offsets_in(column)).all():
            shown = TimeSpelling.fit(column, True, spelling.date_format, spelling.decimal)
            rule = replace(rule, events_zone="local" if shown.zoned else "utc")
            if not (spelling.zone or spelling.offsets):
                spelling = replace(spelling, zone=shown.zone, offsets=shown.offsets)
        if spelling.dated:
            wall = spelling.read(column)
            # Where midnights are rare, any later one is a bare date, however few come with it.
            bare = share_of_bare_dates(wall) or _RARE * bool(np.mean(wall % DAY == 0) < _RARE)
            rule = replace(rule, bare_dates=bare, rows_by_day=bool(np.mean(row_times % DAY == 0) > 0.5))
        exact = Key.in_rows(row_key, rows, row_times).exact or Key.in_rows(key, sample, None).exact
        own = cls(
            source=log.name,
            name=name,
            row_key=row_key,
            key=key,
            time=column.name,
            spelling=spelling,
            rule=rule,
            exact=exact,
        )
        read = own._read(log, rows, times, None)
        if not len(read.kept):
            raise DriftwiseError("Every event is later than the newest row. Check the TIME of --events.")
        own._refuse_other_keys(table, rows, read, None)
        timeline = Timeline.of(*read[1:], rule.inclusive)
        first, end = timeline.end(np.inf), timeline.end()
        since = read.row_times - Spans(timeline, first, {}, end).latest(timeline.time)
        if np.isnan(since).all():
            raise DriftwiseError(
                "No row has an event before its time. Check the TIME of --events or, if those of a row's "
                "own time are known by then, give --events-inclusive."
            )
        own = replace(
            own,
            windows=_windows(timeline, since, spelling.dated),
            start=float(without_strays(timeline.moments)[0]),
            n_entities=int(timeline.entity[-1]) + 1,
            matched=float(np.isin(np.unique(read.row_keys), read.keys).mean()),
            tied=bool(
                rule.inclusive
                and np.mean(since < (DAY if rule.rows_by_day or rule.events_by_day else 1e-9))
                > 0.25 * np.mean(since >= 0)
            ),
        )
        # By their content, so that the order of the events changes nothing.
        order = np.lexsort((read.keys, read.times))
        newest, spread = order[-_EVENTS_TO_SHOW_AN_ORDER:], order[:: 1 + len(order) // _ROWS_SAMPLED]
        serial = serial_column(
            table.take(read.kept[newest]), timeline.visit[newest], read.times[newest], (*key, column.name)
        )
        return replace(own, order=serial)._with_columns(
            table.take(read.kept[spread]), read.times[spread], decimal
        )

    def _with_columns(self, sample: Table, times: np.ndarray, decimal: str | None) -> Self:
        """Other dates may have been filled in later, and are left out with text and the events' own ids."""
        columns = [
            sample.raw(at)
            for at, name in enumerate(sample.names)
            if name not in (*self.key, self.time, self.order)
        ]
        numbers, categories, common, varied = [], [], [], []
        for column, mark in zip(columns, marks_of(columns, decimal).values(), strict=True):
            kind = encoder_of(column, times, self.spelling.dated)
            encoder = kind and kind.fit(column, ColumnContext(Places.at(times), decimal=mark))
            if isinstance(encoder, CategoryEncoder):
                categories.append(encoder)
                varied += [encoder.name] * (len(encoder.categories) > 2 * _MOST_VALUES)
            elif isinstance(encoder, NumberEncoder):
                numbers.append(encoder)
                shares = pd.Series(_in_units(encoder, encoder.encode(column))).value_counts(
                    True, dropna=False
                )
                often = shares[shares.between(0.1, 0.95) & (len(shares) > 2)]
                # Whole numbers may be codes, whose sums say little.
                values = [*often.index[often.index.isna()], *often.index.dropna()[:2]]
                common += [(column.name, float(value)) for value in values]
        parts = {"numbers": numbers, "categories": categories, "common": common, "varied": varied}
        return replace(self, **{name: tuple(part) for name, part in parts.items()})  # type: ignore[arg-type]

    @property
    def needed(self) -> list[str]:
        """The columns that a log must have."""
        return [
            *self.key,
            self.time,
            *filter(None, [self.order]),
            *(one.name for one in self.numbers),
            *(one.name for one in self.categories),
        ]

    @property
    def telling(self) -> list[str]:
        """Its features that might tell a row's outcome, since they may be of the row's very time."""
        return [f"{self.name}: last {one.name}" for one in (*self.numbers, *self.categories) if self.tied]  # type: ignore[attr-defined]

    def describe(self) -> str:
        return f"by {', '.join(self.row_key)}, over {', '.join(map(self._lasting, self.windows))}"

    def features(
        self, log: EventLog, rows: Table, times: RowTimes, spellings: Spellings
    ) -> dict[str, pa.Array]:
        """The rows' new columns."""
        for name in self.needed:
            log.table.find(name, "event")
        read = self._read(log, rows, times, spellings)
        if log.whole and not len(log.table) and len(pd.unique(read.row_keys)) > _MOST_NEWCOMERS:
            raise DriftwiseError("The log is empty, so every entity would look new. Check its export.")
        if log.whole:
            self._refuse_other_keys(log.table, rows, read, self.matched)
        timeline = Timeline.of(*read[1:], self.rule.inclusive)
        first, end = timeline.end(np.inf), timeline.end()
        starts = {f"last {self._lasting(length)}": timeline.end(length) for length in self.windows}
        spans = Spans(
            timeline, first, starts | {_EVER: first, _LATEST: np.maximum(first, end - _LATEST_VISITS)}, end
        )
        found = [*self._of_times(spans), *self._of_values(spans, log.table, read.kept, spellings)]
        return {
            f"{self.name}: {name}": pa.array(values.astype(np.float32), from_pandas=True)
            if isinstance(values, np.ndarray)
            else values
            for name, values in found
        }

    def _of_times(self, spans: Spans) -> Iterator[tuple[str, np.ndarray]]:
        timeline, (unit, size) = spans.timeline, ("days", DAY) if self.spelling.dated else ("time", 1.0)
        for span, counts in spans.sums(timeline.by_visit()).items():
            yield f"count, {span}", counts
        for span in [*spans.starts][1:-1:2]:
            yield f"distinct times, {span}", spans.end - spans.starts[span]
        last, earliest = spans.latest(timeline.time), np.append(timeline.time, 0.0)[spans.first]
        yield f"{unit} since the last", (timeline.row_time - last) / size
        yield f"{unit} since the first", np.where(np.isnan(last), np.nan, timeline.row_time - earliest) / size
        yield f"{unit} between the last two", (last - spans.latest(timeline.time, 2)) / size
        n_gaps = spans.end - spans.first - 1
        yield f"usual {unit} between", (last - earliest) / np.where(n_gaps > 0, n_gaps, np.nan) / size

    def _of_values(
        self, spans: Spans, table: Table, kept: np.ndarray, spellings: Spellings
    ) -> Iterator[tuple[str, np.ndarray | pa.Array]]:
        timeline, names = spans.timeline, [*spans.starts]
        # A wide log gets fewer spans for each column, and no column goes without.
        some = [*dict.fromkeys([names[len(self.windows) // 3], names[len(self.windows) - 1], _LATEST])]
        summed = names[:-1] if len(self.numbers) <= _FEW_COLUMNS else some[:-1]
        averaged = names if len(self.numbers) <= 3 * _FEW_COLUMNS else some
        counts, final = spans.sums(timeline.by_visit()), None
        if self.order:
            in_order = np.lexsort(
                (table.raw(table.find(self.order, "event")).numbers.read()[0][kept], timeline.visit)
            )
            final = in_order[timeline.by_visit().cumsum().astype(np.int64) - 1]

        def shares(what: str, marked: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
            sums = spans.sums(timeline.by_visit(marked))
            yield from ((f"share with {what}, {span}", _ratio(sums[span], counts[span])) for span in some)

        for number in self.numbers:
            parts = (
                encode_new_numbers({number: part.raw(0)}, spellings, False)
                for part in in_parts(table, number.name)
            )
            values = np.concatenate([_in_units(number, part[number.name]) for part in parts])[kept]
            totals, sizes = timeline.by_visit(np.nan_to_num(values)), timeline.by_visit(~np.isnan(values))
            sums, present = spans.sums(totals), spans.sums(sizes)
            yield (
                f"last {number.name}",
                spans.latest(_ratio(totals, sizes) if final is None else values[final]),
            )
            yield from ((f"sum of {number.name}, {span}", sums[span]) for span in summed)
            yield from (
                (f"mean of {number.name}, {span}", _ratio(sums[span], present[span])) for span in averaged
            )
            for value in (value for name, value in self.common if name == number.name):
                what = f"no {number.name}" if np.isnan(value) else f"{number.name} {value:g}"
                yield from shares(what, np.isnan(values) if np.isnan(value) else values == value)
        for category in self.categories:
            codes = np.concatenate(
                [category.encode(part.raw(0))[0] for part in in_parts(table, category.name)]
            )[kept]
            rarest = np.full(len(timeline.time), np.nan)  # of one visit's values, whatever their order
            np.fmax.at(rarest, timeline.visit, codes)
            last = pa.array(spans.latest(rarest if final is None else codes[final]), from_pandas=True).cast(
                pa.int32()
            )
            yield f"last {category.name}", pa.array(category.categories).take(last)
            for code, word in enumerate(category.categories[: 2 * _MOST_VALUES]):
                if category.name not in self.varied:
                    sums = spans.sums(timeline.by_visit(codes == code))
                    yield from (
                        (f"count with {category.name} {word}, {span}", sums[span]) for span in names[:-1]
                    )
                if code < (2 if category.name in self.varied else _MOST_VALUES):
                    yield from shares(f"{category.name} {word}", codes == code)
            if category.name in self.varied:
                sums = spans.sums(_firsts(timeline, Key((category.name,)).of(table)[kept]))
                yield f"distinct values of {category.name}", sums[_EVER]
                yield f"new values of {category.name}, {some[0]}", sums[some[0]]

    def _read(self, log: EventLog, rows: Table, times: RowTimes, spellings: Spellings | None) -> _Read:
        """`spellings` is None at `fit`, where the rows may be the oldest of a backtest."""
        found = []
        for part in in_parts(log.table, self.time):
            column = TimeColumn.of(part, [0])
            found.append(
                Moments.of(
                    column,
                    self.spelling.adapted(column, spellings) if spellings and len(part) else self.spelling,
                )
            )
        of_rows = Moments.of(*times)
        if log.until is not None:
            until = TimeColumn.from_values("--events-until", [log.until])
            of_rows = of_rows.up_to(Moments.of(until, _spelling_beside(until, times.spelling)))
        events = Moments(*map(np.concatenate, zip(*found, strict=True)))
        moments, row_times = self.rule.compared(events, of_rows, times.spelling)
        keys, row_keys = (
            keys_in(log.table, Key(self.key, self.exact)),
            keys_in(rows, Key(self.row_key, self.exact)),
        )
        if log.whole and len(keys) and not keys.any():
            raise DriftwiseError(f"No event has a key in {', '.join(self.key)}. Check the log's export.")
        if (untimed := np.isnan(moments) & (keys != NO_KEY)).any():
            raise DriftwiseError(
                f"{counted(int(untimed.sum()), 'event')} from row {untimed.argmax() + 1} on lack a time, so "
                "it is not known which rows may use them. Fill it in, or remove them."
            )
        if spellings and log.whole and not np.isnan(row_times).all():
            n_entities = len(pd.unique(keys)), self.matched * len(pd.unique(row_keys))
            self._refuse_other_span(moments[keys != NO_KEY], n_entities, row_times, times, log.until)
        kept = np.flatnonzero((moments <= np.nanmax(row_times, initial=-np.inf)) & (keys != NO_KEY))
        return _Read(kept, keys[kept], moments[kept], row_keys, row_times)

    def _refuse_other_span(
        self,
        moments: np.ndarray,
        n_entities: tuple[int, float],
        row_times: np.ndarray,
        times: RowTimes,
        until: object,
    ) -> None:
        """The events of a few entities may rightly start late, or have stopped long ago.

        `n_entities` are those of the log, and those of the rows that it should have.
        """
        moments = without_strays(np.unique(moments))
        if max(n_entities) < min(_FEWEST_ENTITIES, self.n_entities) or not len(moments):
            return
        allowed = max(2 * np.diff(moments[len(moments) // 2 :]).max(initial=0), self.windows[0])
        silence = np.nanmax(row_times) - moments[-1]
        # Logs that are exported together seldom end on the same day.
        slight = silence <= 0.01 * np.ptp(moments) and np.mean(row_times > moments[-1] + allowed) <= 0.25
        if until is None and silence > allowed and not slight and len(moments) >= _FEWEST_MOMENTS:
            raise DriftwiseError(
                f"The log ends {self._lasting(silence)} before "
                f"{times.column.quote(int(np.nanargmax(row_times)))}, "
                "so every entity would look idle. Give a newer log, or say up to when this one is complete "
                "with --events-until."
            )
        late = moments[0] - self.start
        if late > max(allowed, 0.1 * (moments[-1] - self.start)):
            raise DriftwiseError(
                f"The log starts {self._lasting(late)} later than the one of the fit, so every entity's past "
                "would look shorter. Give the log from its start."
            )

    def _refuse_other_keys(self, table: Table, rows: Table, read: _Read, usual: float | None) -> None:
        own: RawColumn = rows.raw(rows.find(self.row_key[0], "key"))
        refuse_other_keys(own, table.raw(table.find(self.key[0], "key")), read.row_keys, read.keys, usual)

    def _lasting(self, length: float) -> str:
        if not self.spelling.dated:
            return f"{length:g}"
        units = {"year": 365 * DAY + 1, "day": DAY + 1, "hour": _HOUR, "minute": 60, "second": 0}
        unit = next(unit for unit, least in units.items() if length >= least)
        return counted(round(length / (units[unit] // 60 * 60 or 1)), unit)


def _spelling_beside(column: TimeColumn, of_rows: TimeSpelling) -> TimeSpelling:
    if not of_rows.dated:
        if not column.numeric:
            raise DriftwiseError(
                f"The rows' times are numbers, and {column.name!r} is not. Write them alike."
            )
        return of_rows
    return of_rows.for_other_dates(column, Spellings())


def _windows(timeline: Timeline, since: np.ndarray, dated: bool) -> tuple[float, ...]:
    """Round lengths, from one that often holds a row's latest event up to about the span of the log."""
    gaps = np.diff(timeline.time)[np.diff(timeline.entity) == 0]
    span = float(np.nanmax(timeline.row_time) - timeline.moments[0]) or 1.0
    usual = [np.quantile(one, 0.25) for one in (since[since > 0], gaps) if len(one)]
    shortest = max(np.mean(usual or [span]), span / _SPAN_OF_THE_SHORTEST)
    lengths = np.array(_LENGTHS) if dated else np.outer(10.0 ** np.arange(-9, 16), [1, 3]).ravel()
    lengths = lengths[max(0, lengths.searchsorted(shortest, "right") - 1) :]
    return tuple(lengths[: np.clip(lengths.searchsorted(span), 1, _MOST_WINDOWS)].astype(float).tolist())


def _in_units(encoder: NumberEncoder, encoded: np.ndarray) -> np.ndarray:
    return encoded[0].astype(np.float64) * encoder.scale + encoder.offset


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)


def _firsts(timeline: Timeline, values: np.ndarray) -> np.ndarray:
    """By visit, how many values its entity had never had before."""
    pairs = pd.Series(timeline.visit).groupby([timeline.entity[timeline.visit], values], sort=False).min()
    return np.bincount(pairs, minlength=len(timeline.time)).astype(np.float64)
