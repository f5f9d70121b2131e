"""Everything that is decided about the input at `fit`, stored, and replayed on new rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from driftwise.data.calendar import day_name, on_special_days
from driftwise.data.domains import Column, Domains, Rows
from driftwise.data.images import Images
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places
from driftwise.data.plain_cells import few_cells
from driftwise.data.table import RawColumn, Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, require, suggest
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.column_encoder import ColumnEncoder, DerivedEncoder, Encoded
from driftwise.features.events import EventEncoder
from driftwise.features.fingerprints import mixed, of_ids, of_images
from driftwise.features.history_column import entity_keys
from driftwise.features.image_column import ImageColumn, ImageEncoder
from driftwise.features.label_timing import LabelTiming
from driftwise.features.labelled_table import NOT_KNOWN, TargetEncoder, check_decimal
from driftwise.features.number_column import NumberEncoder
from driftwise.features.respelling import encode_new_numbers
from driftwise.features.series_index import SeriesIndex, keys_of
from driftwise.features.series_sizes import SeriesSizes
from driftwise.features.text_column import SentenceEncoder, TextEncoder, distinct_texts
from driftwise.features.tokens import Tokens
from driftwise.wording import counted, listed

NOT_BESIDE_IMAGES = "used beside images only with --encoder, or by a method such as auto"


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
            directed(columns, self.directions)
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
        unused = dict.fromkeys((encoder.name for encoder in self._all_encoders), NOT_BESIDE_IMAGES)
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
        return self.assembled(table, encoded, derived, places)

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

    def assembled(
        self,
        table: Table,
        encoded: list[np.ndarray],
        derived: list[Encoded],
        places: Places,
        logs: np.ndarray | None = None,
    ) -> Rows:
        images, plain = None, partial(stacked, encoded[:], len(table))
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
        x = stacked(encoded or [np.zeros(len(table))] * len(self.columns), len(table))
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


def directed(columns: list[Column], directions: dict[str, int]) -> tuple[Column, ...]:
    return tuple(
        replace(one, direction=directions[one.name]) if one.name in directions else one for one in columns
    )


def _features(source: str, prefix: str, encoder: ImageEncoder | SentenceEncoder | None) -> list[Column]:
    return [
        Column(f"{prefix}{at + 1}", 0, source, "feature") for at in range(encoder.width if encoder else 0)
    ]


def stacked(columns: list[np.ndarray], n_rows: int) -> np.ndarray:
    x = np.empty((n_rows, len(columns)), np.float32)
    # Eight columns at once: writing them singly into rows would pass over all of `x` for each.
    for start in range(0, len(columns), 8):
        x[:, start : start + 8] = np.array(columns[start : start + 8]).T
    return x
