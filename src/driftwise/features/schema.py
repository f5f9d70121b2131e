"""Everything that is decided about the input at `fit`, stored, and replayed on new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from driftwise.data.domains import Column, Domains, Rows, numbered_columns
from driftwise.data.images import Images
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.parsing.times import TimeColumn
from driftwise.data.periods import Clock, Places
from driftwise.data.table import Table, refuse_too_many_columns
from driftwise.errors import DriftwiseError, require, suggest
from driftwise.features.columns import NumberRule, Rule, adapted_rules, learn_rules
from driftwise.features.image_column import ImageEncoder, ImageRule

TimeColumns = str | int | Sequence[str | int] | None


class TargetEncoder(Protocol):
    """How a task reads its target. `values` and `index` are what `read` gave, for the rows in use."""

    @staticmethod
    def read(y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets, and each row's index among them: -1 where it has none."""

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: str) -> Self: ...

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
        time: the names of the columns that give the time; none when row order does.
        left_out: the reason why each unused column is not a feature.
    """

    inputs: tuple[str, ...]
    named: bool
    separator: str | None
    time: tuple[str, ...]
    clock: Clock
    rules: tuple[Rule, ...]
    left_out: dict[str, str]
    target: TargetEncoder
    image: ImageRule | None = None
    encoder: ImageEncoder | None = None

    def check(self) -> None:
        """Raise ValueError if `fit` could not have made this schema."""
        used = [*(rule.name for rule in self.rules), *([self.image.name] if self.image else [])]
        require(
            used and len(set(used)) == len(used) and {*used, *self.time} <= set(self.inputs), "the columns"
        )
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
    ) -> Self:
        """Learn every rule from the rows that have a label, a time and some weight."""
        check_decimal(decimal)
        table = Table.of(X)
        refuse_too_many_columns(len(table.names))
        time_at = time_positions(table, time)
        image_at = None if image is None else table.find(image, "image")
        values, labels = target.read(y)
        usable = _usable_rows(table, time_at, labels, _weights(sample_weight, len(table)), report=True)
        name = getattr(y, "name", None)
        encoding = target.fit(values, labels[usable], f"The target {name!r}" if name else "The target")
        table = table.take(usable)
        if time_at:
            clock = Clock.fit(TimeColumn.of(table, time_at), period, date_format, decimal)
        else:
            clock = Clock.for_row_order(len(table), period)
        others = [at for at in range(len(table.names)) if at not in time_at and at != image_at]
        rules: list[Rule] = []
        if image_at is not None and encoder is None:
            left_out = {table.names[at]: "used beside images only with --encoder" for at in others}
        else:
            rules, left_out = learn_rules(table, others, decimal)
        if not rules and image_at is None:
            reasons = "".join(f" {name!r} is {reason}." for name, reason in list(left_out.items())[:5])
            raise DriftwiseError(
                f"There is no column to learn from, besides the time (n_features = {len(others)}).{reasons} "
                "Add columns of numbers or categories, or name a column of image paths with --image."
            )
        return cls(
            inputs=table.names,
            named=table.named,
            separator=table.separator,
            time=tuple(table.names[at] for at in time_at),
            clock=clock,
            rules=tuple(rules),
            left_out=left_out,
            target=encoding,
            image=None if image_at is None else ImageRule.fit(table, image_at, encoder),
            encoder=encoder,
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.x`."""
        from_images = numbered_columns(self.encoder.width, "image feature ") if self.encoder else ()
        return (*(rule.column for rule in self.rules), *from_images)

    def adapted(self, X: Any, date_format: str | None = None, decimal: str | None = None) -> Self:
        """The schema for new rows: this one, but for dates and numbers that are plainly spelled otherwise."""
        check_decimal(decimal)
        table = self._aligned(X)
        numeric = {self._find(table, rule.name): rule for rule in self.rules if isinstance(rule, NumberRule)}
        respelled = adapted_rules(numeric, table, decimal, table.separator not in (None, self.separator))
        rules = tuple(respelled.get(rule.name, rule) for rule in self.rules)
        clock = self.clock
        if clock.spelling:
            clock = replace(clock, spelling=clock.spelling.adapted(self._time_column(table), date_format))
        return replace(self, rules=rules, clock=clock, separator=table.separator)

    def rows(self, X: Any, *, adapt: bool = True) -> Rows:
        """New rows, in the order given. Without `adapt`, the stored spellings are taken as they are."""
        table = self._aligned(X)
        if adapt:
            return self.adapted(table).rows(table, adapt=False)
        if not self.time:
            return Rows(**self._encode(table, self.clock.place_in_order(len(table), new=True)))
        column = self._time_column(table)
        timeless = np.flatnonzero(~column.has_time())
        if len(timeless):
            message = f"Scored {{rows}} with no time as if in {self.clock.label(self.clock.last + 1)}"
            warn_about_rows(message, len(timeless), f"row {table.row_number(timeless[0])}")
        return Rows(**self._encode(table, self.clock.place(column)))

    def domains(self, X: Any, y: Any, sample_weight: Any = None) -> Domains:
        """The rows that have a label, a time and some weight, oldest first."""
        table = self._aligned(X)
        values, labels = self.target.read(y)
        weight = _weights(sample_weight, len(table))
        usable = _usable_rows(table, [self._find(table, name) for name in self.time], labels, weight)
        if self.time:
            places = self.clock.place(self._time_column(table.take(usable)))
        else:
            places = self.clock.place_in_order(len(usable), new=False)
        order = np.argsort(places.time, kind="stable")
        places = Places(
            places.period[order], places.time[order], None if places.days is None else places.days[order]
        )
        usable = usable[order]
        coded = self.target.encode(values, labels[usable])
        fields = self._encode(table.take(usable), places)
        return Domains(**fields, y=coded, weight=weight[usable], classes=tuple(map(str, self.target.classes)))

    def trial_rows(self) -> Rows:
        """Made-up rows, of zeros and of missing values, in the first period and in the next."""
        time = np.array([0.0, self.clock.last + 1])
        days = (
            np.array([self.clock.start(int(period)) / DAY for period in time]) if self.clock.dated else None
        )
        x = np.repeat(np.array([[0], [np.nan]], np.float32), len(self.columns), axis=1)
        images = None
        if self.image and not self.encoder:
            images = Images.of(
                np.zeros((2, self.image.channels, self.image.height, self.image.width), np.uint8)
            )
        return Rows(
            x=x, columns=self.columns, period=time.astype(np.int64), time=time, days=days, images=images
        )

    def _aligned(self, X: Any) -> Table:
        """The input with the names used at `fit`: by position, if either side has no names."""
        table = Table.of(X)
        if table.named and (self.named or set(self.inputs) <= set(table.names)):
            return table
        if len(table.names) != len(self.inputs):
            raise DriftwiseError(
                f"X has {len(table.names)} features, but EvolvingClassifier is expecting {len(self.inputs)} "
                "features as input. Give the columns that it was fitted on, in the same order."
            )
        return replace(table, names=self.inputs, named=True)

    def _find(self, table: Table, name: str) -> int:
        at = table.position(name)
        if at is None or (table.names[at] != name and table.names[at] in self.inputs):
            hint = suggest(name, set(table.names) - set(self.inputs))
            advice = hint if hint.startswith("Did") else "Add it; its cells may be empty."
            raise DriftwiseError(f"The column {name!r} is missing, and the model needs it. {advice}")
        return at

    def _time_column(self, table: Table) -> TimeColumn:
        return TimeColumn.of(table, [self._find(table, name) for name in self.time])

    def _encode(self, table: Table, places: Places) -> dict[str, Any]:
        columns = self.columns
        x = np.empty((len(table), len(columns)), np.float32)
        # Eight columns at once: writing them singly into rows would pass over all of `x` for each.
        for start in range(0, len(self.rules), 8):
            encoded = [
                rule.encode(table, self._find(table, rule.name)) for rule in self.rules[start : start + 8]
            ]
            x[:, start : start + len(encoded)] = np.array(encoded).T
        images = None
        if self.image and self.encoder:
            x[:, len(self.rules) :] = self.image.features(
                table, self._find(table, self.image.name), self.encoder
            )
        elif self.image:
            images = self.image.images(table, self._find(table, self.image.name))
        return {"x": x, "columns": columns, "images": images, **places._asdict()}


def time_positions(table: Table, time: TimeColumns) -> list[int]:
    return [] if time is None else table.find_all(time, "time")


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise DriftwiseError(f"--decimal must be '.' or ',', not {decimal!r}.")


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray:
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


def _usable_rows(
    table: Table, time_at: list[int], labels: np.ndarray, weight: np.ndarray, report: bool = False
) -> np.ndarray:
    if len(labels) != len(table):
        raise DriftwiseError(
            f"X has {len(table):,} rows and y has {len(labels):,}. Give one label for each row."
        )
    if len(table) == 0:
        raise DriftwiseError("There are no rows to learn from. Check that the data is not just a header.")
    usable = weight > 0
    timed = TimeColumn.of(table, time_at).has_time() if time_at else usable.copy()
    for has, lack, option in ((labels >= 0, "no label", "--target"), (timed, "no time", "--time")):
        if not (usable & has).any():
            raise DriftwiseError(f"Every row has {lack} (the cells are empty or NaN). Check {option}.")
        if report and (usable & ~has).any():
            rows = np.flatnonzero(usable & ~has)
            warn_about_rows(f"Left out {{rows}} with {lack}", len(rows), f"row {table.row_number(rows[0])}")
        usable &= has
    return np.flatnonzero(usable)
