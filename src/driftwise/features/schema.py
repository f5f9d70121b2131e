"""Everything that is decided about the input at `fit`, stored, and replayed on new rows."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from driftwise.data.domains import Column, Domains, Rows, numbered_columns
from driftwise.data.images import Images
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Clock, Places, find_time, fit_and_place
from driftwise.data.table import Columns, Table, refuse_too_many_columns
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError, require, suggest
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.column_encoder import ColumnContext, ColumnEncoder
from driftwise.features.columns import DecimalClues, fit_encoders
from driftwise.features.image_column import ImageEncoder, ImageRule
from driftwise.features.number_column import NumberEncoder
from driftwise.features.respelling import encode_new_numbers

TimeColumns = Columns


class TargetEncoder(Protocol):
    """How a task reads its target. `values` and `index` are what `read` gave, for the rows in use."""

    @staticmethod
    def read(y: Any, clues: DecimalClues) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets, and each row's index among them: -1 where it has none."""

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: Any) -> Self: ...

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray: ...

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
        left_out: the reason why each unused column is not a feature.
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

    def check(self) -> None:
        """Raise ValueError if `fit` could not have made this schema."""
        used = [*(rule.name for rule in self.rules), *([self.image.name] if self.image else [])]
        require(used and len(set(used)) == len(used) and set(used) <= set(self.inputs), "the columns")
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
        encoder: ImageEncoder | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
    ) -> tuple[Self, Domains]:
        """Learn every rule from the rows that have a label, a time and some weight; and encode those rows."""
        check_decimal(decimal)
        table = Table.of(X)
        refuse_too_many_columns(len(table.names))
        time_names = find_time(table, time, period)
        times = TimeColumn.called(table, time_names) if time_names else None
        time_at = [at for at, name in enumerate(table.names) if name in time_names]
        image_at = None if image is None else table.find(image, "image")
        chosen = _chosen_encoders(table, categorical, numeric, [*time_at, image_at])
        roles = [table.names[at] for at in (*time_at, image_at) if at is not None]
        values, labels = target.read(y, DecimalClues(table, decimal, roles))
        weight = read_weights(sample_weight, len(table))
        usable = usable_rows(table, times, labels, weight)
        encoding = target.fit(values, labels[usable], getattr(y, "name", None))
        table, targets = table.take(usable), encoding.encode(values, labels[usable])
        clock, places = fit_and_place(times.take(usable) if times else table, period, date_format, decimal)
        order = np.argsort(places.time, kind="stable")
        others = [table.raw(at) for at in range(len(table.names)) if at not in (*time_at, image_at)]
        encoded: list[np.ndarray] = []
        rules, left_out = [], {}
        if image_at is not None and encoder is None:
            left_out = {column.name: "used beside images only with --encoder" for column in others}
            others = []
        for column, rule in fit_encoders(others, ColumnContext(targets, places.time, decimal), chosen):
            if isinstance(rule, str):
                left_out[column.name] = rule
            else:
                rules.append(rule)
                encoded.extend(rule.encode(column)[:, order])
        if not rules and image_at is None:
            reasons = "".join(f" {name!r} is {reason}." for name, reason in list(left_out.items())[:5])
            raise DriftwiseError(
                f"There is no column to learn from, besides the time (n_features = {len(left_out)})."
                f"{reasons} Add columns of numbers or categories, or name a column of image paths with "
                "--image."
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
            image=None if image_at is None else ImageRule.fit(table, image_at, encoder),
            encoder=encoder,
        )
        rows = vars(schema._assembled(table.take(order), encoded, places.take(order)))
        classes = tuple(map(str, encoding.classes))
        return schema, Domains(**rows, y=targets[order], weight=weight[usable][order], classes=classes)

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.x`."""
        from_images = numbered_columns(self.encoder.width, "image feature ") if self.encoder else ()
        return (*(column for rule in self.rules for column in rule.columns), *from_images)

    def rows(self, X: Any, spellings: Spellings | None = None) -> Rows:
        """New rows, in the order given. Dates and numbers may be plainly spelled otherwise than at `fit`."""
        table, spellings = self._aligned(X).with_index(), spellings or Spellings()
        check_decimal(spellings.decimal)
        columns = {rule: table.raw(self._find(table, rule.name)) for rule in self.rules}
        numeric = {rule: column for rule, column in columns.items() if isinstance(rule, NumberEncoder)}
        numbers = encode_new_numbers(numeric, spellings, table.separator not in (None, self.separator))
        places = Places.at(np.full(len(table), self.clock.last + 1.5))
        if self.time:
            times = TimeColumn.of(table, [self._find(table, name) for name in self.time])
            places = self.clock.place(times, spellings)
            message = f"Scored {{rows}} with no time as if in {self.clock.label(self.clock.last + 1)}"
            _warn_about(~times.present, table, message)
        encoded: list[np.ndarray] = []
        for rule, column in columns.items():
            encoded.extend(numbers[rule.name] if rule in numeric else rule.encode(column))
        return self._assembled(table, encoded, places)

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
        return Rows(x=x, columns=self.columns, images=images, **Places.at(time, days)._asdict())

    def _aligned(self, X: Any) -> Table:
        """The input with the names used at `fit`: by position, if either side has no names."""
        table = Table.of(X)
        if table.named and (self.named or set(self.inputs) <= set(table.names)):
            return table
        if len(table.names) != len(self.inputs):
            raise DriftwiseError(
                f"X has {len(table.names)} features, but driftwise is expecting {len(self.inputs)} "
                "features as input. Give the columns that the model was fitted on, in the same order."
            )
        return replace(table, names=self.inputs, named=True)

    def _find(self, table: Table, name: str) -> int:
        at = table.position(name)
        if at is None or (table.names[at] != name and table.names[at] in self.inputs):
            hint = suggest(name, set(table.names) - set(self.inputs))
            advice = hint if hint.startswith("Did") else "Add it; its cells may be empty."
            raise DriftwiseError(f"The column {name!r} is missing, and the model needs it. {advice}")
        return at

    def _assembled(self, table: Table, encoded: list[np.ndarray], places: Places) -> Rows:
        images = None
        if self.image and self.encoder:
            encoded.extend(self.image.features(table, self._find(table, self.image.name), self.encoder).T)
        elif self.image:
            images = self.image.images(table, self._find(table, self.image.name))
        x = np.empty((len(table), len(encoded)), np.float32)
        # Eight columns at once: writing them singly into rows would pass over all of `x` for each.
        for start in range(0, len(encoded), 8):
            x[:, start : start + 8] = np.array(encoded[start : start + 8]).T
        return Rows(x=x, columns=self.columns, images=images, **places._asdict())


def _chosen_encoders(
    table: Table, categorical: Columns, numeric: Columns, taken: list[int | None]
) -> dict[str, type[ColumnEncoder]]:
    """The encoders that the user chose, by column. Those at the positions `taken` have another role."""
    chosen: dict[str, type[ColumnEncoder]] = {}
    for option, columns, kind in (
        ("--categorical", categorical, CategoryEncoder),
        ("--numeric", numeric, NumberEncoder),
    ):
        for at in table.find_all(columns, option):
            if at in taken or chosen.setdefault(table.names[at], kind) is not kind:
                raise DriftwiseError(
                    f"The column {table.names[at]!r} is named by two of --time, --image, --categorical and "
                    "--numeric. Give it one role."
                )
    return chosen


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise DriftwiseError(f"--decimal must be '.' or ',', not {decimal!r}.")


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.asarray(sample_weight, np.float64)
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,) or not np.isfinite(weight).all() or (weight < 0).any():
        raise DriftwiseError(
            f"sample_weight must hold a finite number, 0 or more, for each of {n_rows} rows."
        )
    if not weight.any():
        raise DriftwiseError("Every sample weight is zero. Give some rows a positive weight.")
    return weight


def usable_rows(table: Table, times: TimeColumn | None, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The rows that have a label, a time and some weight. The others are counted in a warning."""
    if len(labels) != len(table):
        raise DriftwiseError(
            f"X has {len(table):,} rows and y has {len(labels):,}. Give one label for each row."
        )
    if len(table) == 0:
        raise DriftwiseError("There are no rows to learn from. Check that the data is not just a header.")
    usable = weight > 0
    timed = times.present if times else usable.copy()
    for has, lack, option in ((labels >= 0, "no label", "--target"), (timed, "no time", "--time")):
        if not (usable & has).any():
            raise DriftwiseError(f"Every row has {lack} (the cells are empty or NaN). Check {option}.")
        _warn_about(usable & ~has, table, f"Left out {{rows}} with {lack}")
        usable &= has
    return np.flatnonzero(usable)


def _warn_about(rows: np.ndarray, table: Table, message: str) -> None:
    if rows.any():
        warn_about_rows(message, int(rows.sum()), f"row {table.row_number(int(rows.argmax()))}")
