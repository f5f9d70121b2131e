"""Everything that is decided about the input at `fit`, stored, and replayed on new rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from driftwise.data.domains import Column, Domains, Rows
from driftwise.data.images import Images
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places, find_time, fit_and_place
from driftwise.data.plain_cells import few_cells
from driftwise.data.table import Columns, RawColumn, Table, refuse_too_many_columns
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, require, suggest
from driftwise.features.affordable import affordable_part
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.column_encoder import ColumnContext, ColumnEncoder, DerivedEncoder, Encoded
from driftwise.features.columns import DecimalClues, fit_encoders
from driftwise.features.image_column import ImageEncoder, ImageRule
from driftwise.features.number_column import NumberEncoder
from driftwise.features.respelling import encode_new_numbers
from driftwise.features.text_column import SentenceEncoder, TextEncoder, distinct_texts
from driftwise.features.tokens import Tokens
from driftwise.features.usable_rows import read_weights, usable_rows, warn_about

TimeColumns = Columns

_NOT_BESIDE_IMAGES = "used beside images only with --encoder, or by a method such as auto"
_NO_TIME = "more than the time budget allowed"
KINDS = {"categorical": CategoryEncoder, "numeric": NumberEncoder, "text": TextEncoder}


class Pretrained(NamedTuple):
    images: ImageEncoder | None = None
    text: SentenceEncoder | None = None


class TargetEncoder(Protocol):
    """How a task reads its target. `values` and `index` are what `read` gave, for the rows in use."""

    @staticmethod
    def read(y: Any, clues: DecimalClues) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets, and each row's index among them: -1 where it has none."""

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: Any) -> Self: ...

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray: ...

    def encode_new(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets of new rows as the task scores them, and which of them it could predict."""

    def held_in(self, y: np.ndarray) -> np.ndarray:
        """New rows' encoded targets, as they are to be learned from."""

    @property
    def classes(self) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Turns frames and arrays into `Rows`.

    Attributes:
        inputs: the names of all the columns seen at `fit`, in order.
        named: False if they came from an array, so that new columns are matched by position.
        separator: what parted the cells, if they came from a text file.
        time: the names of the columns or index levels that give the time; none when row order does.
        rules, derived: the encoders. A column of entities may have one of each.
        left_out: the reason why each unused column is not a feature.
        encoder, sentences: the pretrained networks for images and for text.
    """

    inputs: tuple[str, ...]
    named: bool
    separator: str | None
    time: tuple[str, ...]
    clock: Clock
    rules: tuple[ColumnEncoder, ...]
    left_out: dict[str, str]
    target: TargetEncoder
    image: ImageRule | None = None
    encoder: ImageEncoder | None = None
    derived: tuple[DerivedEncoder, ...] = ()
    sentences: SentenceEncoder | None = None
    target_name: str | None = None

    def check(self) -> None:
        """Raise ValueError if `fit` could not have made this schema."""
        plain = [*(rule.name for rule in self.rules), *([self.image.name] if self.image else [])]
        once = all(len(set(names)) == len(names) for names in (plain, [rule.name for rule in self.derived]))
        require(self.used and once and set(self.used) <= set(self.inputs), "the columns")
        require(bool(self.time) == (self.clock.spelling is not None), "the time column")
        if self.encoder:
            shape = self.image and (self.image.channels, self.image.height, self.image.width)
            require(shape == (3, self.encoder.side, self.encoder.side), "the size of the images")

    @classmethod
    def fit(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        target: type[TargetEncoder],
        time: TimeColumns = None,
        period: str | float | None = None,
        image: str | int | None = None,
        date_format: str | None = None,
        decimal: str | None = None,
        pretrained: Pretrained = Pretrained(),  # noqa: B008
        kinds: Mapping[str, Columns] | None = None,
        horizon: int = 1,
        beside_images: bool = True,
        budget: float | None = None,
    ) -> tuple[Self, Domains]:
        """Learn every rule from the rows that have a label, a time and some weight; and encode those rows.

        Args:
            kinds: the columns that the user named as "categorical", "numeric" or "text".
            beside_images: whether the method can use other columns together with raw images.
            budget: the seconds of the whole fit, which may leave time for only a part of the table.
        """
        check_decimal(decimal)
        table = Table.of(X)
        refuse_too_many_columns(len(table.names))
        time_names = find_time(table, time, period)
        times = TimeColumn.called(table, time_names) if time_names else None
        time_at = [at for at, name in enumerate(table.names) if name in time_names]
        image_at = None if image is None else table.find(image, "image")
        chosen = _chosen_encoders(table, kinds or {}, [*time_at, image_at])
        roles = [table.names[at] for at in (*time_at, image_at) if at is not None]
        values, labels = target.read(y, DecimalClues(table, decimal, roles))
        weight = read_weights(sample_weight, len(table))
        usable = usable_rows(table, times, labels, weight)
        encoding = target.fit(values, labels[usable], getattr(y, "name", None))
        table, targets = table.take(usable), encoding.encode(values, labels[usable])
        clock, places = fit_and_place(times.take(usable) if times else table, period, date_format, decimal)
        context = ColumnContext(targets, places, len(encoding.classes), horizon, clock.spelling, decimal)
        wanted = [at for at in range(len(table.names)) if at not in (*time_at, image_at)]
        weight, reason, read = weight[usable], _NO_TIME, wanted
        if image_at is not None and pretrained.images is None and not beside_images:
            reason, read = _NOT_BESIDE_IMAGES, []
        elif budget is not None:
            kept, read = affordable_part(table, wanted, chosen, context, budget)
            table, targets, places, weight = table.take(kept), targets[kept], places.take(kept), weight[kept]
            context = replace(context, y=targets, places=places)
        order, others = np.argsort(places.time, kind="stable"), [table.raw(at) for at in read]
        encoded: list[np.ndarray] = []
        rules, derived, left_out = [], {}, {table.names[at]: reason for at in sorted({*wanted} - {*read})}
        for column, treatment in fit_encoders(others, context, chosen):
            if not isinstance(treatment.plain, str):
                rules.append(treatment.plain)
                encoded.extend(treatment.plain.encode(column)[:, order])
            if not isinstance(treatment.derived, str):
                derived[treatment.derived[0]] = treatment.derived[1].take(order)
            elif isinstance(treatment.plain, str):
                left_out[column.name] = treatment.plain or treatment.derived
        if pretrained.text and not any(rule.kind == "text" for rule in derived):
            raise DriftwiseError("This --encoder reads text, and no column holds any. Name one with --text.")
        if not rules and not derived and image_at is None:
            reasons = "".join(f" {name!r} is {reason}." for name, reason in list(left_out.items())[:5])
            raise DriftwiseError(
                f"There is no column to learn from, besides the time (n_features = {len(left_out)})."
                f"{reasons} Add columns of numbers, categories or text, or name a column of image paths "
                "with --image."
            )
        schema = cls(
            inputs=table.names,
            named=table.named,
            separator=table.separator,
            time=time_names,
            clock=clock,
            rules=tuple(rules),
            left_out=left_out,
            target=encoding,
            image=None if image_at is None else ImageRule.fit(table, image_at, pretrained.images),
            encoder=pretrained.images,
            derived=tuple(derived),
            sentences=pretrained.text,
            target_name=None if getattr(y, "name", None) is None else str(y.name),
        )
        rows = vars(schema._assembled(table.take(order), encoded, [*derived.values()], places.take(order)))
        classes = tuple(map(str, encoding.classes))
        return schema, Domains(**rows, y=targets[order], weight=weight[order], classes=classes)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.x`."""
        columns = [column for rule in self._encoders for column in rule.columns]
        for rule in self.texts if self.sentences else ():
            columns += _features(rule.name, f"{rule.name}: feature ", self.sentences)
        if self.image:
            columns += _features(self.image.name, "image feature ", self.encoder)
        return tuple(columns)

    @property
    def texts(self) -> list[TextEncoder]:
        return [rule for rule in self.derived if isinstance(rule, TextEncoder)]

    @property
    def used(self) -> list[str]:
        """The input columns that are features, in their own order."""
        names = {rule.name for rule in self._encoders} | ({self.image.name} if self.image else set())
        return sorted(names, key=lambda name: self._places.get(name, -1))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.inputs)}

    def without_table(self) -> Self:
        """As it would be for a method that reads raw images alone."""
        unused = dict.fromkeys((rule.name for rule in self._encoders), _NOT_BESIDE_IMAGES)
        return replace(self, rules=(), derived=(), sentences=None, left_out=self.left_out | unused)

    @property
    def _encoders(self) -> list[ColumnEncoder | DerivedEncoder]:
        return [*self.rules, *self.derived]

    def rows(self, X: Any, spellings: Spellings | None = None) -> Rows:
        """New rows, in the order given. Dates and numbers may be plainly spelled otherwise than at `fit`."""
        table, spellings = self.aligned(X), spellings or Spellings()
        check_decimal(spellings.decimal)
        plain = [rule.encode_plain(few_cells(table, self._place(table, rule.name))) for rule in self.rules]
        columns = {
            rule: self.column(table, rule.name)
            for rule, done in zip(self.rules, plain, strict=True)
            if done is None
        }
        numeric = {rule: column for rule, column in columns.items() if isinstance(rule, NumberEncoder)}
        numbers = encode_new_numbers(numeric, spellings, table.separator not in (None, self.separator))
        places = self._placed(table, spellings)
        encoded: list[np.ndarray] = []
        for rule, done in zip(self.rules, plain, strict=True):
            encoded.extend(
                numbers[rule.name]
                if rule.name in numbers
                else rule.encode(columns[rule])
                if done is None
                else done
            )
        derived = [rule.encode(self.column(table, rule.name), places, spellings) for rule in self.derived]
        return self._assembled(table, encoded, derived, places)

    def _placed(self, table: Table, spellings: Spellings) -> Places:
        if not self.time:
            return Places.at(np.full(len(table), self.clock.last + 1.5))
        simple = len(self.time) == 1 and not spellings.date_format
        if simple and (places := self.clock.place_plain(few_cells(table, self._find(table, self.time[0])))):
            return places
        times = self._times(table)
        places = self.clock.place(times, spellings)
        warn_about(
            ~times.present,
            table,
            f"Scored {{rows}} with no time as if in {self.clock.label(self.clock.last + 1)}",
        )
        return places

    def timed(self, table: Table) -> np.ndarray:
        """Which rows of an `aligned` table have a time, or need none."""
        return self._times(table).present if self.time else np.ones(len(table), bool)

    def _times(self, table: Table) -> TimeColumn:
        return TimeColumn.of(table, [self._find(table, name) for name in self.time])

    def column(self, table: Table, name: str) -> RawColumn:
        """An input of an `aligned` table.

        The first release needed no dates, text or rare entities, nor any column beside raw images, so a
        program may not send them. They are then missing, if the model has anything else to go by.
        """
        needed = [self.image] if self.image and not self.encoder else [*self.rules, self.image]
        names = {rule.name for rule in needed if rule}
        if names and name not in names and table.position(name) is None:
            warn_about_rows(f"The column {name!r} is missing, and is read as empty in {{rows}}", len(table))
            return RawColumn(name, pa.nulls(len(table), pa.string()), table)
        return table.raw(self._find(table, name))

    def trial_rows(self) -> Rows:
        """Made-up rows, of zeros and of missing values, in the first period and in the next."""
        time = np.array([0.0, self.clock.last + 1])
        days = np.array([*map(self.clock.start, time)]) / DAY if self.clock.dated else None
        x = np.repeat(np.array([[0], [np.nan]], np.float32), len(self.columns), axis=1)
        images = None
        if self.image and not self.encoder:
            images = Images.of(
                np.zeros((2, self.image.channels, self.image.height, self.image.width), np.uint8)
            )
        texts = tuple(rule.vocabulary.words(rule.name, Tokens.of(["", "a trial"])) for rule in self.texts)
        return Rows(x=x, columns=self.columns, images=images, texts=texts, **Places.at(time, days)._asdict())

    def aligned(self, X: Any) -> Table:
        """The input with the names used at `fit`: by position, if either side has no names."""
        table = Table.of(X)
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
        self, table: Table, encoded: list[np.ndarray], derived: list[Encoded], places: Places
    ) -> Rows:
        images = None
        encoded.extend(column for one in derived for column in one.values)
        for rule in self.texts if self.sentences else ():
            assert self.sentences is not None
            distinct, index = distinct_texts(self.column(table, rule.name))
            encoded.extend(self.sentences.features(distinct)[index].T)
        if self.image and self.encoder:
            encoded.extend(self.image.features(table, self._find(table, self.image.name), self.encoder).T)
        elif self.image:
            images = self.image.images(table, self._find(table, self.image.name))
        x = np.empty((len(table), len(encoded)), np.float32)
        # Eight columns at once: writing them singly into rows would pass over all of `x` for each.
        for start in range(0, len(encoded), 8):
            x[:, start : start + 8] = np.array(encoded[start : start + 8]).T
        texts = tuple(one.words for one in derived if one.words)
        keys = [one.keys * np.uint64(2 * at + 1) for at, one in enumerate(derived) if one.keys is not None]
        entities = np.bitwise_xor.reduce(keys) if keys else None
        return Rows(
            x=x, columns=self.columns, images=images, texts=texts, entities=entities, **places._asdict()
        )


def _features(source: str, prefix: str, encoder: ImageEncoder | SentenceEncoder | None) -> list[Column]:
    return [
        Column(f"{prefix}{at + 1}", 0, source, "feature") for at in range(encoder.width if encoder else 0)
    ]


def _chosen_encoders(table: Table, kinds: Mapping[str, Columns], taken: list[int | None]) -> dict[str, Any]:
    """The encoders that the user chose, by column. Those at the positions `taken` have another role."""
    chosen: dict[str, Any] = {}
    for kind, columns in kinds.items():
        for at in table.find_all(columns, f"--{kind}"):
            if at in taken or chosen.setdefault(table.names[at], KINDS[kind]) is not KINDS[kind]:
                raise DriftwiseError(
                    f"The column {table.names[at]!r} is named by two of --time, --image, --categorical, "
                    "--numeric and --text. Give it one role."
                )
    return chosen


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise DriftwiseError(f"--decimal must be '.' or ',', not {decimal!r}.")
