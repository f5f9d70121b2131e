"""A table's plan with the encoders of its columns, which are fitted once and replayed on new rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.calendar import day_name, on_special_days
from driftwise.data.domains import Column, Domains, Rows
from driftwise.data.fingerprints import mixed, of_ids, of_images
from driftwise.data.images import Images
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Places
from driftwise.data.plain_cells import few_cells
from driftwise.data.table import Table
from driftwise.data.tokens import Tokens
from driftwise.errors import DriftwiseError, require
from driftwise.features.cells import ColumnEncoder, DerivedEncoder, Encoded
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.features.cells.respelling import encode_new_numbers
from driftwise.features.cells.text import SentenceEncoder, TextEncoder, distinct_texts
from driftwise.features.holidays import Holidays
from driftwise.features.image_column import ImageColumn, ImageEncoder
from driftwise.features.past import PastEncoder
from driftwise.features.past.events import EventEncoder
from driftwise.features.past.history import HistoryEncoder
from driftwise.features.past.scale import MOST_TIMES_USUAL, SeriesSizes
from driftwise.plan.findings import Finding
from driftwise.plan.infer import NOT_BESIDE_IMAGES
from driftwise.plan.keys import hashes_of
from driftwise.plan.options import check_decimal
from driftwise.plan.series import series_of
from driftwise.plan.table_plan import TablePlan
from driftwise.wording import listed


@dataclass(frozen=True)
class EventColumns:
    """The encoders of the logs of events, and the columns that they add to a table."""

    encoders: tuple[EventEncoder, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def keys(self) -> list[str]:
        return [*dict.fromkeys(name for encoder in self.encoders for name in encoder.row_key)]

    @property
    def telling(self) -> dict[str, bool]:
        """Whether each column might tell its row's outcome."""
        return dict.fromkeys(self.names, False) | {
            name: True for one in self.encoders for name in one.telling
        }


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Turns frames and arrays into `Rows`.

    Attributes:
        encoders, expanders: those that make one column of a cell, and those of dates and text.
        histories, sizes: those of a key's past. An entity's column may have an encoder too.
        image_encoder, sentences: the pretrained networks for images and for text.
        special_days: the `calendar_keys` of the days that get a column each.
        past_only: the encoders of the columns that are known only afterwards.
        events: the last of the plan's inputs are made from these.
    """

    plan: TablePlan
    encoders: tuple[ColumnEncoder, ...]
    expanders: tuple[DerivedEncoder, ...] = ()
    histories: tuple[HistoryEncoder, ...] = ()
    sizes: SeriesSizes | None = None
    image: ImageColumn | None = None
    image_encoder: ImageEncoder | None = None
    sentences: SentenceEncoder | None = None
    special_days: tuple[int, ...] = ()
    holidays: Holidays | None = None
    past_only: tuple[NumberEncoder, ...] = ()
    events: EventColumns = EventColumns()

    def check(self) -> None:
        """Raise ValueError if `fit` could not have made this schema."""
        plain = [*(encoder.name for encoder in self.encoders), *([self.image.name] if self.image else [])]
        once = all(
            len(set(names)) == len(names) for names in (plain, [encoder.name for encoder in self.derived])
        )
        require(self.columns or self.image, "the columns")
        require(once and set(self.used) <= set(self.plan.inputs), "the columns")
        require(self.plan.clock.dated or not (self.special_days or self.holidays), "the special days")
        if self.image_encoder:
            shape = self.image and (self.image.channels, self.image.height, self.image.width)
            require(shape == (3, self.image_encoder.side, self.image_encoder.side), "the size of the images")

    @cached_property
    def derived(self) -> list[DerivedEncoder | HistoryEncoder]:
        """Those that follow the `encoders` in `Rows.x`, in the order of their inputs."""
        both: list[DerivedEncoder | HistoryEncoder] = [*self.expanders, *self.histories]
        return sorted(both, key=lambda one: self._places.get(one.name, -1))

    def prints(self, table: Table, rows: Rows, labels: np.ndarray) -> np.ndarray:
        """Those of `Domains`, for an `aligned` table and its rows."""
        if self.plan.id_name:
            parts = [of_ids(table, self.plan.id_name)]
        else:
            own = [one.role == "value" and one.input_name not in self.events.names for one in rows.columns]
            parts = [*rows.x[:, own].T]  # a log may be completed later
            parts += [rows.time] if self.plan.time else []
            names = [
                one.name for one in self.derived if one.kind != "date" and one.name not in self.events.names
            ]
            names += self.events.keys
            parts += [
                hashes_of(self.plan.column(table, name))
                for name in (*names, *(self.sizes.key.names if self.sizes else ()))
            ]
            parts += [of_images(table.objects(self.plan.find(table, self.image.name)))] if self.image else []
        of_rows = mixed(parts, len(rows))
        return np.column_stack(
            [of_rows, mixed([of_rows, np.frexp(labels)[0].round(6), np.frexp(labels)[1]], len(rows))]
        )

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.x`."""
        columns = [column for encoder in self._all_encoders for column in encoder.columns]
        columns += [self.sizes.column] if self.sizes else []
        columns += [Column(day_name(day), 0, self.plan.time[0], "calendar") for day in self.special_days]
        columns += self.holidays.columns(self.plan.time[0]) if self.holidays else []
        for encoder in self.texts if self.sentences else ():
            columns += _features(encoder.name, f"{encoder.name}: feature ", self.sentences)
        if self.image:
            columns += _features(self.image.name, "image feature ", self.image_encoder)
        # A lone series has nothing but its time, and every learner needs a column.
        return (
            directed(columns, self.plan.directions)
            if columns or self.image
            else (Column("constant", 0, self.plan.time[0], "calendar"),)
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

    def learnable(self, data: Domains) -> Domains:
        """Those of the `relative` rows that have a size, with no target absurdly many times its period's."""
        if self.sizes is None:
            return data
        data = data.take(~np.isnan(data.x[:, self.columns.index(self.sizes.column)]))
        usual = (
            pd.DataFrame({"sum": abs(data.y) * data.weight, "weight": data.weight})
            .groupby(data.period)
            .transform("sum")
        )
        most = MOST_TIMES_USUAL * (usual["sum"] / usual["weight"]).to_numpy()
        return replace(data, y=data.y.clip(-most, most))

    @property
    def texts(self) -> list[TextEncoder]:
        return [encoder for encoder in self.expanders if isinstance(encoder, TextEncoder)]

    @property
    def used(self) -> list[str]:
        """The input columns that are features, in their own order."""
        names = {encoder.name for encoder in self._all_encoders} | (
            {self.image.name} if self.image else set()
        )
        names |= {*self._keyed}
        return sorted(names, key=lambda name: self._places.get(name, -1))

    @property
    def given(self) -> list[str]:
        """The inputs that the user gave, in their own order."""
        return [name for name in self.plan.inputs if name not in self.events.names]

    @property
    def needed(self) -> list[str]:
        """Those of them that new rows must have, besides the time."""
        return [name for name in self.given if name in {*self.used, *self.events.keys}]

    @cached_property
    def _keyed(self) -> list[str]:
        past: list[PastEncoder] = [*self.histories, *filter(None, [self.sizes])]
        keys = [one.key for one in past] + ([self.plan.series.key] if self.plan.series else [])
        return [name for key in keys for name in key.names]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.plan.inputs)}

    def without_table(self) -> Self:
        """As it would be for a method that reads raw images alone."""
        names = dict.fromkeys(encoder.name for encoder in self._all_encoders)
        plan = self.plan.leaving_out([Finding("unusable", name, NOT_BESIDE_IMAGES) for name in names])
        return type(self)(
            plan=replace(plan, sized_by=None),
            encoders=(),
            events=self.events,
            image=self.image,
            image_encoder=self.image_encoder,
        )

    @property
    def _all_encoders(self) -> list[ColumnEncoder | DerivedEncoder | HistoryEncoder]:
        return [*self.encoders, *self.derived]

    def rows(self, X: Any, spellings: Spellings | None = None, places: Places | None = None) -> Rows:
        """New rows, in the order given. Dates and numbers may be plainly spelled otherwise than at `fit`."""
        table, spellings = self.plan.aligned(X), spellings or Spellings()
        check_decimal(spellings.decimal)
        if self.events.names and table.position(self.events.names[0]) is None:
            names = listed([one.name for one in self.events.encoders])
            raise DriftwiseError(
                f"The model makes features from the events {names}. Give each log with --events."
            )
        plain = [
            encoder.encode_plain(few_cells(table, self.plan.position(table, encoder.name)))
            for encoder in self.encoders
        ]
        columns = {
            encoder: self.plan.column(table, encoder.name)
            for encoder, done in zip(self.encoders, plain, strict=True)
            if done is None
        }
        for encoder, column in columns.items() if spellings.strict else ():
            if isinstance(encoder, CategoryEncoder):
                encoder.check_kind(column)
        numeric = {
            encoder: column for encoder, column in columns.items() if isinstance(encoder, NumberEncoder)
        }
        numbers = encode_new_numbers(numeric, spellings, table.separator not in (None, self.plan.separator))
        places = places or self.plan.places(table, spellings)
        encoded: list[np.ndarray] = []
        for encoder, done in zip(self.encoders, plain, strict=True):
            encoded.extend(
                numbers[encoder.name]
                if encoder.name in numbers
                else encoder.encode(columns[encoder])
                if done is None
                else done
            )
        for name in self._keyed:
            self.plan.find(table, name)
        derived = {
            one.name: one.encode(self.plan.column(table, one.name), places, spellings)
            for one in self.expanders
        }
        derived |= {one.name: one.encode(table, places) for one in self.histories}
        logs = self.sizes.encode(table, places).values[0] if self.sizes else None
        if self.sizes and logs is not None and (new := np.isnan(logs)).any():
            logs[new] = self.sizes.guessed(stacked(encoded, len(table))[new])
        return self.assembled(table, encoded, derived, logs, places)

    def trial_rows(self) -> Rows:
        """Made-up rows, of zeros and of missing values, in the first period and in the next."""
        time = np.array([0.0, self.plan.clock.last + 1])
        days = np.array([*map(self.plan.clock.start, time)]) / DAY if self.plan.clock.dated else None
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
        on_grid = self.plan.series and {
            "series": self.plan.series.keys[[0, 0]],
            "step": self.plan.series.grid.steps(places),
        }
        return Rows(
            x=x, columns=self.columns, images=images, texts=texts, **places._asdict() | (on_grid or {})
        )

    def assembled(
        self,
        table: Table,
        encoded: list[np.ndarray],
        by_input: dict[str, Encoded],
        logs: np.ndarray | None,
        places: Places,
    ) -> Rows:
        images, derived = None, [by_input[one.name] for one in self.derived]
        encoded.extend(column for one in derived for column in one.values)
        encoded += [] if logs is None else [logs]
        if self.special_days and places.days is not None:
            encoded.extend(on_special_days(self.special_days, places.days))
        if self.holidays and places.days is not None:
            encoded.extend(self.holidays.encode(places.days))
        for encoder in self.texts if self.sentences else ():
            assert self.sentences is not None
            distinct, index = distinct_texts(self.plan.column(table, encoder.name))
            encoded.extend(self.sentences.features(distinct)[index].T)
        if self.image and self.image_encoder:
            encoded.extend(
                self.image.features(table, self.plan.find(table, self.image.name), self.image_encoder).T
            )
        elif self.image:
            images = self.image.images(table, self.plan.find(table, self.image.name))
        x = stacked(encoded or [np.zeros(len(table))] * len(self.columns), len(table))
        on_grid = self.plan.series and {
            "series": series_of(self.plan.series.key, table),
            "step": self.plan.series.grid.steps(places),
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
            past_only=stacked([self._afterwards(table, one) for one in self.past_only], len(table))
            if self.past_only
            else None,
            **places._asdict() | (on_grid or {}),
        )

    def _afterwards(self, table: Table, encoder: NumberEncoder) -> np.ndarray:
        """Rows to predict need not have it."""
        at = self.plan.position(table, encoder.name)
        return np.full(len(table), np.nan) if at is None else encoder.encode(table.raw(at))[0]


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
