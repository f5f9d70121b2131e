"""The encoded rows that every method learns from and predicts."""

from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from driftwise.data.images import Images
from driftwise.data.words import Words

Role = Literal["value", "history", "topic", "feature", "calendar"]
MEASURED = ("value", "feature")
"""The roles in which drift is looked for. A history fills up as time passes, which is no drift."""


@dataclass(frozen=True)
class Column:
    """One column of `Rows.x`. A categorical one holds codes from 0, the commonest first, up to 254.

    Attributes:
        source: the input column that it was made from, if that has another name.
        role: what it holds: a value of the row's own, part of an entity's history, one of a text's topics,
            a pretrained encoder's feature, or the row's place in a cycle.
        categories: what each code stands for, where that is known.
        direction: 1 if the last output may only rise with it, and -1 if it may only fall.
    """

    name: str
    n_categories: int = 0
    source: str = ""
    role: Role = "value"
    categories: tuple[str, ...] = field(default=(), compare=False, repr=False)
    direction: int = field(default=0, repr=False)

    @property
    def input_name(self) -> str:
        return self.source or self.name

    @property
    def categorical(self) -> bool:
        return self.n_categories > 0


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Inputs and their times, in any order.

    Attributes:
        x: float32 (row, column), unscaled. Missing values and unseen categories are NaN; nothing is
            infinite. Beside `images` it has columns only for a method that `reads_both`.
        period: int64 calendar distance from the first training period; a missing period is a gap.
        time: float64 place on the same axis, with `period <= time < period + 1`.
        days: float64 wall-clock days since 1970-01-01, or None when time is a number.
        texts: each text column in full. `x` has its main topics.
        entities: uint64, a hash of which entities each row is of, if it has any. `x` has their histories.
        series/step: if the rows are series, a uint64 hash of each row's, and its int64 step on their grid.
        past_only: float32 (row, column), the columns of series that are known only afterwards.
    """

    x: np.ndarray
    columns: tuple[Column, ...]
    period: np.ndarray
    time: np.ndarray
    days: np.ndarray | None = None
    images: Images | None = None
    texts: tuple[Words, ...] = ()
    entities: np.ndarray | None = None
    series: np.ndarray | None = None
    step: np.ndarray | None = None
    past_only: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.period)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The rows chosen by a mask, indices or a slice."""
        taken: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        images = None if self.images is None else self.images.take(rows)
        return replace(self, images=images, texts=tuple(words.take(rows) for words in self.texts), **taken)

    def joined(self, other: Self) -> Self:
        """These rows and then the others, which were taken from the same table."""
        arrays: dict[str, Any] = {
            name: np.concatenate([value, getattr(other, name)])
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        if self.images is not None and other.images is not None:
            arrays["images"] = Images(self.images.source, np.append(self.images.index, other.images.index))
        return replace(self, texts=tuple(map(Words.joined, self.texts, other.texts)), **arrays)

    def unlabelled(self) -> "Rows":
        return (
            self
            if type(self) is Rows
            else Rows(**{item.name: getattr(self, item.name) for item in fields(Rows)})
        )

    def as_table(self) -> Self:
        """The same rows, with images turned into columns of thumbnail pixels."""
        if self.images is None:
            return self
        x = self.images.thumbnails()
        columns = (*self.columns, *numbered_columns(x.shape[1], "pixel"))
        return replace(self, x=np.hstack([self.x, x]) if self.columns else x, columns=columns, images=None)

    def only(self, *roles: str) -> Self:
        """The same rows with the columns of these roles alone, and no `texts`."""
        kept = [at for at, column in enumerate(self.columns) if column.role in roles]
        if len(kept) == len(self.columns):
            return replace(self, texts=()) if self.texts else self
        return replace(self, x=self.x[:, kept], columns=tuple(self.columns[at] for at in kept), texts=())

    @property
    def of_photographs(self) -> bool:
        """Whether it has the features that a pretrained encoder made of images."""
        of_text = {column.source for column in self.columns if column.role == "topic"}
        return any(column.role == "feature" and column.source not in of_text for column in self.columns)

    @property
    def directions(self) -> np.ndarray:
        return np.array([column.direction for column in self.columns], np.int8)

    def without_constrained(self) -> Self:
        """With 0 in each column that has a direction, for a part that could not keep to it."""
        if not any(column.direction for column in self.columns):
            return self
        return replace(self, x=np.where(self.directions != 0, 0, self.x))

    def with_columns(self, values: np.ndarray, names: list[str], role: Role = "value") -> Self:
        """The same rows with numeric columns added."""
        if not names:
            return self
        x = np.concatenate([self.x, values], axis=1, dtype=np.result_type(self.x, np.float32))
        return replace(self, x=x, columns=(*self.columns, *_named_columns(tuple(names), role)))


@dataclass(frozen=True, kw_only=True)
class Domains(Rows):
    """Labelled rows, grouped into periods. Any class may be missing from any period.

    Attributes:
        y: int64 index into `classes`, or a float64 number.
        weight: float64 positive weight of each row.
        classes: the labels as text, for messages; none where the targets are numbers.
        delay: the periods from each row's time until its label was final; None if labels come at once.
        prints: uint64 (row, 2), a hash of each row and one of its label, if they came from a table.
        waiting: the table's newer rows, whose labels are not final yet. No method is given them.
    """

    y: np.ndarray
    weight: np.ndarray
    classes: tuple[str, ...]
    delay: np.ndarray | None = None
    prints: np.ndarray | None = None
    waiting: Rows | None = None

    @classmethod
    def from_arrays(
        cls, x: np.ndarray | Images, y: np.ndarray, time: np.ndarray, n_classes: int | None = None
    ) -> Self:
        """Domains from a numeric table or images, class indices, and times counted in periods."""
        table = np.empty((len(x), 0), np.float32) if isinstance(x, Images) else np.asarray(x, np.float32)
        return cls(
            x=table,
            columns=numbered_columns(table.shape[1]),
            images=x if isinstance(x, Images) else None,
            period=np.floor(np.asarray(time)).astype(np.int64),
            time=np.asarray(time, np.float64),
            y=np.asarray(y, np.int64),
            weight=np.ones(len(y)),
            classes=tuple(map(str, range(n_classes or int(np.max(y)) + 1))),
        )

    def with_numbers(self, y: np.ndarray) -> Self:
        """The same rows with these numbers as their targets."""
        return replace(self, y=np.asarray(y, np.float64), classes=())

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def periods(self) -> np.ndarray:
        """The periods that have rows, oldest first."""
        return np.unique(self.period)

    def split(self, origin: int) -> tuple[Self, Self]:
        """The rows up to and including period `origin`, and those after it."""
        past = self.period <= origin
        n_past = int(past.sum())
        if past[:n_past].all():  # rows in time order split without a copy
            return self.take(slice(n_past)), self.take(slice(n_past, None))
        return self.take(past), self.take(~past)

    def sample(self, at_most: int, seed: int = 0) -> Self:
        """A random subset, in the same order."""
        if len(self) <= at_most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), at_most, replace=False)))


@lru_cache(64)
def _named_columns(names: tuple[str, ...], role: Role) -> tuple[Column, ...]:
    return tuple(Column(name, role=role) for name in names)


@lru_cache(16)
def numbered_columns(count: int, prefix: str = "x") -> tuple[Column, ...]:
    return tuple(Column(f"{prefix}{number}") for number in range(1, count + 1))


def effective_count(weight: np.ndarray) -> float:
    """How many rows of equal weight would give a mean as sure as these do (Kish)."""
    return float(weight.sum() ** 2 / (weight**2).sum())
