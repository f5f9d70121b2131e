"""Everything that is decided about the input at `fit`, stored, and replayed on new rows."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from driftwise.data.calendar import day_name, find_special_days, on_special_days
from driftwise.data.domains import Column, Domains, Rows
from driftwise.data.images import Images
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places
from driftwise.data.plain_cells import few_cells
from driftwise.data.table import Columns, RawColumn, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, DriftwiseWarning, require, suggest
from driftwise.features.budget import budget_subsample
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.column_encoder import ColumnEncoder, DerivedEncoder, Encoded
from driftwise.features.columns import fit_encoders
from driftwise.features.events import EventEncoder
from driftwise.features.fingerprints import mixed, of_ids, of_images
from driftwise.features.history_column import entity_keys
from driftwise.features.image_column import ImageColumn, ImageEncoder, Sample
from driftwise.features.label_timing import LabelTiming
from driftwise.features.labelled_table import NOT_KNOWN, LabelledTable, TargetEncoder, check_decimal
from driftwise.features.number_column import NumberEncoder
from driftwise.features.respelling import encode_new_numbers
from driftwise.features.series_index import SeriesIndex, keys_of
from driftwise.features.series_sizes import SeriesSizes
from driftwise.features.text_column import SentenceEncoder, TextEncoder, distinct_texts
from driftwise.features.tokens import Tokens
from driftwise.wording import counted, listed

_NOT_BESIDE_IMAGES = "used beside images only with --encoder, or by a method such as auto"
_NO_TIME = "more than the time budget allowed"
KINDS = {"categorical": CategoryEncoder, "numeric": NumberEncoder, "text": TextEncoder}


class Pretrained(NamedTuple):
    """`image_column` says how images are prepared for their encoder."""

    images: ImageEncoder | None = None
    text: SentenceEncoder | None = None
    image_column: ImageColumn | None = None


@dataclass(frozen=True)
class EventColumns:
    """The encoders of the logs of events, the columns that they add to a table, and the numeric ones."""

    encoders: tuple[EventEncoder, ...] = ()
    names: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    @property
    def keys(self) -> list[str]:
        return [*dict.fromkeys(name for encoder in self.encoders for name in encoder.row_key)]

    def doubted(self, name: str) -> bool:
        """Whether a column might tell the outcome. One of events that came before their rows cannot."""
        return name not in self.names or any(
            one.tied and name.startswith(f"{one.name}: ") for one in self.encoders
        )


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Turns frames and arrays into `Rows`.

    Attributes:
        inputs: the names of all the columns seen at `fit`, in order.
        named: False if they came from an array, so that new columns are matched by position.
        separator: what parted the cells, if they came from a text file.
        time: the names of the columns or index levels that give the time; none when row order does.
        encoders, derived: those of one cell, and those that need more. An entity column may have both.
        left_out: the reason why each unused column is not a feature.
        image_encoder, sentences: the pretrained networks for images and for text.
        missing: the user's codes for no value.
        sizes: if the rows are series of very different sizes, a method's targets are multiples of these.
        special_days: the `calendar_keys` of the days that get a column each.
        id_name, weight_name: the columns that name a row and that weigh it, if any do.
        series: if the rows are series, what names them and when they have values.
        constants: the one value of each column that never changed.
        events: the last of the `inputs` are made from these.
        directions: 1 or -1 for each column with which the last output may only rise, or only fall.
    """

    inputs: tuple[str, ...]
    named: bool
    separator: str | None
    time: tuple[str, ...]
    clock: Clock
    encoders: tuple[ColumnEncoder, ...]
    left_out: dict[str, str]
    target: TargetEncoder
    image: ImageColumn | None = None
    image_encoder: ImageEncoder | None = None
    derived: tuple[DerivedEncoder, ...] = ()
    sentences: SentenceEncoder | None = None
    target_name: str | None = None
    missing: tuple[str, ...] = ()
    sizes: SeriesSizes | None = None
    special_days: tuple[int, ...] = ()
    timing: LabelTiming = LabelTiming()
    series: SeriesIndex | None = None
    id_name: str | None = None
    weight_name: str | None = None
    constants: dict[str, str] = field(default_factory=dict)
    events: EventColumns = EventColumns()
    directions: dict[str, int] = field(default_factory=dict)

    def check(self) -> None:
        """Raise ValueError if `fit` could not have made this schema."""
        plain = [*(encoder.name for encoder in self.encoders), *([self.image.name] if self.image else [])]
        once = all(
            len(set(names)) == len(names) for names in (plain, [encoder.name for encoder in self.derived])
        )
        require(self.columns or self.image, "the columns")
        require(once and set(self.used) <= set(self.inputs), "the columns")
        require(bool(self.time) == (self.clock.spelling is not None), "the time column")
        require(self.clock.dated or not self.special_days, "the special days")
        if self.image_encoder:
            shape = self.image and (self.image.channels, self.image.height, self.image.width)
            require(shape == (3, self.image_encoder.side, self.image_encoder.side), "the size of the images")

    @classmethod
    def fit(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        pretrained: Pretrained = Pretrained(),  # noqa: B008
        kinds: Mapping[str, Columns] | None = None,
        beside_images: bool = True,
        budget: float | None = None,
        series: Columns = None,
        events: EventColumns = EventColumns(),
        monotone: Callable[[LabelledTable], dict[str, int]] = lambda _: {},
        **reading: Any,
    ) -> tuple[Self, Domains]:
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
        chosen = (
            dict.fromkeys(events.numeric, NumberEncoder) | chosen | dict.fromkeys(directions, NumberEncoder)
        )
        # A row's own events tell more than its series' lags would, and a constrained column names nothing.
        free = [at for at in read if table.names[at] not in {*events.names, *directions}]
        index = None if events.names and series is None else _series_in(replace(past, inputs=free), series)
        chosen = dict.fromkeys(index.names if index else (), CategoryEncoder) | chosen  # shop 7 is no amount
        if image_at is not None and pretrained.images is None and not beside_images:
            reason, read = _NOT_BESIDE_IMAGES, []
        elif budget is not None and index is None:  # a series with most of its rows gone would be none
            kept, read = budget_subsample(table, past.inputs, chosen, context, budget)
            table, weight, context, labels = table.take(kept), weight[kept], context.take(kept), labels[kept]
        left_out = {table.names[at]: reason for at in sorted({*past.inputs} - {*read})}
        left_out |= _leaks(past, read, events)
        read, places = [at for at in read if table.names[at] not in left_out], context.places

        special_days: tuple[int, ...] = ()
        targets, sizes, logs = context.y, None, np.zeros(len(table), np.float32)
        if not context.n_classes:
            naming = [
                at for at in read if at in free and chosen.get(table.names[at]) in (None, CategoryEncoder)
            ]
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
        if not encoders and not derived and image_at is None and index is None:
            reasons = "".join(f" {name!r} is {reason}." for name, reason in list(left_out.items())[:5])
            reasons += " If a column is known at its row's time, give --keep." * (NOT_KNOWN in reasons)
            raise DriftwiseError(
                f"There is no column to learn from, besides the time (n_features = {len(left_out)})."
                f"{reasons} Add columns of numbers, categories or text, or name a column of image paths "
                "with --image."
            )
        if sizes:
            plain = Rows(
                x=_matrix(encoded, len(table)),
                columns=_directed([encoder.columns[0] for encoder in encoders], directions),
                **places.take(order)._asdict(),
            )
            sizes = sizes.with_fallback(plain.without_constrained(), logs[order])
        needed = {*(sizes.names if sizes else ()), *(index.names if index else ())}
        left_out = {name: reason for name, reason in left_out.items() if name not in needed}
        if index:
            index = replace(
                index, cells={name: one for name, one in index.cells.items() if name not in left_out}
            )
        schema = cls(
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
                name: str(table.raw(table.names.index(name)).distinct[0][0].as_py())
                if why == "constant"
                else ""
                for name, why in left_out.items()
                if why in ("constant", "empty") and name not in events.names
            },
            events=events,
            directions=directions,
        )
        table = table.take(order)
        rows = schema._assembled(table, encoded, [*derived.values()], places.take(order), logs[order])
        data = Domains(
            **vars(rows),
            y=targets[order],
            weight=weight[order],
            classes=tuple(map(str, past.target.classes)),
            delay=None if context.delay is None else context.delay[order],
            prints=schema.prints(table, rows, labels[order]),
        )
        return schema, schema.relative(data)

    @property
    def now(self) -> int:
        """The period of the newest row, labelled or not. The horizon counts from there."""
        newest = self.clock.last if self.timing.now is None else int(self.timing.now // 1)
        return max(self.clock.last, newest)

    def prints(self, table: Table, rows: Rows, labels: np.ndarray) -> np.ndarray:
        """Those of `Domains`, for an `aligned` table and its rows."""
        if self.id_name:
            parts = [of_ids(table, self.id_name)]
        else:
            own = [one.role == "value" and one.input_name not in self.events.names for one in rows.columns]
            parts = [*rows.x[:, own].T]  # a log may be completed later
            parts += [rows.time] if self.time else []
            names = [
                one.name for one in self.derived if one.kind != "date" and one.name not in self.events.names
            ]
            names += self.events.keys
            parts += [
                entity_keys(self.column(table, name))
                for name in (*names, *(self.sizes.names if self.sizes else ()))
            ]
            parts += [of_images(table.objects(self._find(table, self.image.name)))] if self.image else []
        of_rows = mixed(parts, len(rows))
        return np.column_stack(
            [of_rows, mixed([of_rows, np.frexp(labels)[0].round(6), np.frexp(labels)[1]], len(rows))]
        )

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.x`."""
        columns = [column for encoder in self._all_encoders for column in encoder.columns]
        columns += [self.sizes.column] if self.sizes else []
        columns += [Column(day_name(day), 0, self.time[0], "calendar") for day in self.special_days]
        for encoder in self.texts if self.sentences else ():
            columns += _features(encoder.name, f"{encoder.name}: feature ", self.sentences)
        if self.image:
            columns += _features(self.image.name, "image feature ", self.image_encoder)
        # A lone series has nothing but its time, and every learner needs a column.
        return (
            _directed(columns, self.directions)
            if columns or self.image
            else (Column("constant", 0, self.time[0], "calendar"),)
        )

    def size_of(self, rows: Rows) -> np.ndarray:
        """What each row's target is learned as a multiple of."""
        if self.sizes is None:
            return np.ones(len(rows))
        return np.exp(np.nan_to_num(rows.x[:, self.columns.index(self.sizes.column)]), dtype=np.float64)

    def relative(self, data: Domains) -> Domains:
        """With the targets as a method learns them. An error counts by its series' size."""
        if self.sizes is None:
            return data
        size = self.size_of(data)
        return replace(data, y=data.y / size, weight=data.weight * size / self.sizes.mean)

    def with_own_weights(self, data: Domains) -> Domains:
        """Rows that are `relative`, with every series counting alike again."""
        return (
            replace(data, weight=data.weight * self.sizes.mean / self.size_of(data)) if self.sizes else data
        )

    def absolute(self, data: Domains) -> Domains:
        """The reverse of `relative`."""
        if self.sizes is None:
            return data
        return replace(self.with_own_weights(data), y=data.y * self.size_of(data))

    @property
    def leaks(self) -> dict[str, str]:
        """The columns that were left out since they were not known in time."""
        return {name: reason for name, reason in self.left_out.items() if reason.startswith(NOT_KNOWN)}

    @property
    def has_histories(self) -> bool:
        return any(encoder.kind == "entity" for encoder in self.derived)

    @property
    def texts(self) -> list[TextEncoder]:
        return [encoder for encoder in self.derived if isinstance(encoder, TextEncoder)]

    @property
    def used(self) -> list[str]:
        """The input columns that are features, in their own order."""
        names = {encoder.name for encoder in self._all_encoders} | (
            {self.image.name} if self.image else set()
        )
        names |= {*(self.sizes.names if self.sizes else ()), *(self.series.names if self.series else ())}
        return sorted(names, key=lambda name: self._places.get(name, -1))

    @property
    def given(self) -> list[str]:
        """The inputs that the user gave, in their own order."""
        return [name for name in self.inputs if name not in self.events.names]

    @property
    def needed(self) -> list[str]:
        """Those of them that new rows must have, besides the time."""
        return [name for name in self.given if name in {*self.used, *self.events.keys}]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.inputs)}

    def without_table(self) -> Self:
        """As it would be for a method that reads raw images alone."""
        unused = dict.fromkeys((encoder.name for encoder in self._all_encoders), _NOT_BESIDE_IMAGES)
        return replace(
            self,
            encoders=(),
            derived=(),
            sentences=None,
            sizes=None,
            special_days=(),
            left_out=self.left_out | unused,
        )

    @property
    def _all_encoders(self) -> list[ColumnEncoder | DerivedEncoder]:
        return [*self.encoders, *self.derived]

    def rows(self, X: Any, spellings: Spellings | None = None, places: Places | None = None) -> Rows:
        """New rows, in the order given. Dates and numbers may be plainly spelled otherwise than at `fit`."""
        table, spellings = self.aligned(X), spellings or Spellings()
        check_decimal(spellings.decimal)
        plain = [
            encoder.encode_plain(few_cells(table, self._place(table, encoder.name)))
            for encoder in self.encoders
        ]
        columns = {
            encoder: self.column(table, encoder.name)
            for encoder, done in zip(self.encoders, plain, strict=True)
            if done is None
        }
        for encoder, column in columns.items() if spellings.strict else ():
            if isinstance(encoder, CategoryEncoder):
                encoder.check_kind(column)
        numeric = {
            encoder: column for encoder, column in columns.items() if isinstance(encoder, NumberEncoder)
        }
        numbers = encode_new_numbers(numeric, spellings, table.separator not in (None, self.separator))
        places = places or self._placed(table, spellings)
        encoded: list[np.ndarray] = []
        for encoder, done in zip(self.encoders, plain, strict=True):
            encoded.extend(
                numbers[encoder.name]
                if encoder.name in numbers
                else encoder.encode(columns[encoder])
                if done is None
                else done
            )
        derived = [
            encoder.encode(self.column(table, encoder.name), places, spellings) for encoder in self.derived
        ]
        return self._assembled(table, encoded, derived, places)

    def _placed(self, table: Table, spellings: Spellings) -> Places:
        if not self.time:
            return Places.at(np.full(len(table), self.clock.last + 1.5))
        simple = len(self.time) == 1 and not spellings.date_format
        if simple and (places := self.clock.place_plain(few_cells(table, self._find(table, self.time[0])))):
            return places
        times = self.times(table)
        if spellings.strict and not times.present.all():
            raise DriftwiseError(
                f"The time column {times.name!r} is empty in {counted(int((~times.present).sum()), 'row')}, "
                f"from row {table.row_number(int(times.present.argmin()))} on, and a row is scored for its "
                "own time. Fill it in, or leave those rows out."
            )
        return self.clock.place(times, spellings)

    def timed(self, table: Table) -> np.ndarray:
        """Which rows of an `aligned` table have a time, or need none."""
        return self.times(table).present if self.time else np.ones(len(table), bool)

    def times(self, table: Table) -> TimeColumn:
        return TimeColumn.of(table, [self._find(table, name) for name in self.time])

    def column(self, table: Table, name: str) -> RawColumn:
        """An input of an `aligned` table."""
        return table.raw(self._find(table, name))

    def trial_rows(self) -> Rows:
        """Made-up rows, of zeros and of missing values, in the first period and in the next."""
        time = np.array([0.0, self.clock.last + 1])
        days = np.array([*map(self.clock.start, time)]) / DAY if self.clock.dated else None
        x = np.repeat(np.array([[0], [np.nan]], np.float32), len(self.columns), axis=1)
        images = None
        if self.image and not self.image_encoder:
            images = Images.of(
                np.zeros((2, self.image.channels, self.image.height, self.image.width), np.uint8)
            )
        texts = tuple(
            encoder.vocabulary.words(encoder.name, Tokens.of(["", "a trial"])) for encoder in self.texts
        )
        places = Places.at(time, days)
        on_grid = self.series and {"series": self.series.keys[[0, 0]], "step": self.series.grid.steps(places)}
        return Rows(
            x=x, columns=self.columns, images=images, texts=texts, **places._asdict() | (on_grid or {})
        )

    def aligned(self, X: Any, joined: bool = True) -> Table:
        """The input with the names used at `fit`: by position, if either side has no names.

        Unless it is yet to be `joined`, it must have the columns of any events.
        """
        table = replace(Table.of(X), missing=self.missing) if self.missing else Table.of(X)
        if joined and self.events.names and table.position(self.events.names[0]) is None:
            raise DriftwiseError(
                "The model makes features from the events "
                f"{listed([one.name for one in self.events.encoders])}. "
                "Give each log with --events."
            )
        if table.named and (self.named or set(self.inputs) <= set(table.names)):
            return table.with_index()
        if len(table.names) != len(self.inputs):
            raise DriftwiseError(
                f"X has {len(table.names)} features, but driftwise is expecting {len(self.inputs)} "
                "features as input. Give the columns that the model was fitted on, in the same order."
            )
        return replace(table, names=self.inputs, named=True).with_index()

    def _place(self, table: Table, name: str) -> int | None:
        """Where an input is. A loosely spelled name does not count if it is exactly another input's."""
        at = table.position(name)
        return None if at is None or (table.names[at] != name and table.names[at] in self.inputs) else at

    def _find(self, table: Table, name: str) -> int:
        if (at := self._place(table, name)) is None:
            hint = suggest(name, set(table.names) - set(self.inputs))
            advice = hint if hint.startswith("Did") else "Add it; its cells may be empty."
            raise DriftwiseError(f"The column {name!r} is missing, and the model needs it. {advice}")
        return at

    def _assembled(
        self,
        table: Table,
        encoded: list[np.ndarray],
        derived: list[Encoded],
        places: Places,
        logs: np.ndarray | None = None,
    ) -> Rows:
        images, plain = None, partial(_matrix, encoded[:], len(table))
        encoded.extend(column for one in derived for column in one.values)
        if self.sizes:
            naming = [self.column(table, name) for name in self.sizes.names]
            encoded.append(self.sizes.encode(naming, plain) if logs is None else logs)
        if self.special_days and places.days is not None:
            encoded.extend(on_special_days(self.special_days, places.days))
        for encoder in self.texts if self.sentences else ():
            assert self.sentences is not None
            distinct, index = distinct_texts(self.column(table, encoder.name))
            encoded.extend(self.sentences.features(distinct)[index].T)
        if self.image and self.image_encoder:
            encoded.extend(
                self.image.features(table, self._find(table, self.image.name), self.image_encoder).T
            )
        elif self.image:
            images = self.image.images(table, self._find(table, self.image.name))
        x = _matrix(encoded or [np.zeros(len(table))] * len(self.columns), len(table))
        on_grid = self.series and {
            "series": keys_of(table, self.series.names),
            "step": self.series.grid.steps(places),
        }
        texts = tuple(one.words for one in derived if one.words)
        keys = [one.keys * np.uint64(2 * at + 1) for at, one in enumerate(derived) if one.keys is not None]
        entities = np.bitwise_xor.reduce(keys) if keys else None
        return Rows(
            x=x,
            columns=self.columns,
            images=images,
            texts=texts,
            entities=entities,
            **places._asdict() | (on_grid or {}),
        )


def _directed(columns: list[Column], directions: dict[str, int]) -> tuple[Column, ...]:
    return tuple(
        replace(one, direction=directions[one.name]) if one.name in directions else one for one in columns
    )


def _leaks(past: LabelledTable, read: list[int], events: EventColumns) -> dict[str, str]:
    names = past.table.names
    of_events = [at for at in read if names[at] in events.names and events.doubted(names[at])]
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
        found = past.leaks(of_events) if of_events else {}
    for name, why in (one for one in found.items() if ": last " in one[0]):
        raise DriftwiseError(
            f"Events at their row's very time give the target away: {name!r} is {why}. Date each event by "
            "when "
            "it became known. If they are known in time, give --keep for that column."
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


def _features(source: str, prefix: str, encoder: ImageEncoder | SentenceEncoder | None) -> list[Column]:
    return [
        Column(f"{prefix}{at + 1}", 0, source, "feature") for at in range(encoder.width if encoder else 0)
    ]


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


def _matrix(columns: list[np.ndarray], n_rows: int) -> np.ndarray:
    x = np.empty((n_rows, len(columns)), np.float32)
    # Eight columns at once: writing them singly into rows would pass over all of `x` for each.
    for start in range(0, len(columns), 8):
        x[:, start : start + 8] = np.array(columns[start : start + 8]).T
    return x
