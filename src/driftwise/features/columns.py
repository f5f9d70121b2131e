"""How each input column becomes numeric columns, or the reason why it does not."""

import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import is_missing, is_text, matches
from driftwise.data.parsing.dates import look_like_dates
from driftwise.data.parsing.numbers import likelier_mark, read_numbers
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import RawColumn
from driftwise.errors import DriftwiseWarning, require
from driftwise.wording import shown

MOST_CATEGORIES = 255
CODE = r"0\d+"
_LARGEST_VALUE = 1e30
_MOST_STRAY_TEXT = 0.2
_FEW_VALUES = 12
_SEPARATOR_WITH = {".": ",", ",": ";"}
_ROWS_TO_SHOW_IDENTIFIERS = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row|uuid)|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]"
)


class TrainingRows(NamedTuple):
    """What an encoder is told besides its column: each row's encoded target, and its time in periods."""

    y: np.ndarray
    time: np.ndarray


class ColumnEncoder(Protocol):
    """Turns one input column into one or several numeric columns, by a rule that is fixed at `fit`."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @classmethod
    def fit(cls, column: RawColumn, rows: TrainingRows, decimal: str | None) -> Self | str | None:
        """An encoder, the reason to leave the column out, or None if it is of another kind."""

    def encode(self, column: RawColumn) -> np.ndarray:
        """float32, as (column, row)."""


@dataclass(frozen=True)
class NumberEncoder:
    """A numeric or boolean column.

    Attributes:
        percent: whether its cells had percent signs, with which 12% is 0.12.
        typical: the median size of its values other than 0.
        offset, scale: rescue values that float32 would blur or overflow.
    """

    name: str
    decimal: str = "."
    percent: bool = False
    typical: float = 0.0
    offset: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        require(self.decimal in _SEPARATOR_WITH, "the decimal mark")
        require(self.scale > 0 and self.typical >= 0, "the scale of a column")

    @classmethod
    def fit(cls, column: RawColumn, rows: TrainingRows, decimal: str | None) -> Self | str | None:
        if has_codes(column.cells) or not _mostly_numbers(column):
            return None
        if len(column.numbers.read()[1]) and len(column.cells.unique()) <= _FEW_VALUES:
            return None
        decimal = decimal or column.numbers.implied_mark(column.name, column.table.separator)
        values = column.numbers.read(decimal)[0]
        finite = values[np.isfinite(values)]
        if len(finite) == 0:
            return "empty"
        if len(finite) == len(values) and finite.min() == finite.max():
            return "constant"
        if column.table.named and _numbers_rows(column, finite):
            return "an identifier"
        sample = finite[:: max(1, len(finite) // 10_000)]
        return cls(
            column.name, decimal, column.numbers.percent, _typical_size(sample), *_offset_and_scale(sample)
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.name),)

    def encode(self, column: RawColumn) -> np.ndarray:
        values, stray = column.numbers.read(self.decimal)
        if len(stray):
            first = f"{shown(column.cells[stray[0]].as_py())} in row {column.table.row_number(stray[0])}"
            message = (
                f"Column {self.name!r} holds numbers, but has text in {{rows}}, which is read as missing"
            )
            warn_about_rows(message, len(stray), first)
        if self.typical and column.numbers.percent != self.percent:
            values = self._on_training_scale(values)
        values = np.where(np.isinf(values), np.nan, values)
        if (self.offset, self.scale) != (0.0, 1.0):
            values = values / self.scale - self.offset / self.scale
        return values.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=values).astype(np.float32)[None]

    def _on_training_scale(self, values: np.ndarray) -> np.ndarray:
        """Percent signs have come or gone, and 12% may be 12 or 0.12 without its sign."""
        factor, size = 0.01 if self.percent else 100, _typical_size(values)
        if size == 0 or abs(np.log(size * factor / self.typical)) >= abs(np.log(size / self.typical)):
            return values
        change = "lacks the percent signs" if self.percent else "has percent signs, unlike the numbers"
        message = f"Column {self.name!r} {change} that it had in training; took 12% to be 12 in {{rows}}"
        warn_about_rows(message, len(values))
        return values * factor


@dataclass(frozen=True)
class CategoryEncoder:
    """A column of categories, the commonest first. Any other value is missing."""

    name: str
    categories: tuple[str, ...]

    def __post_init__(self) -> None:
        require(0 < len(self.categories) <= MOST_CATEGORIES, "the number of categories")

    @classmethod
    def fit(cls, column: RawColumn, rows: TrainingRows, decimal: str | None) -> Self | str:
        text, index = column.distinct
        sizes, missing = np.bincount(index, minlength=len(text)), is_missing(text)
        n_present, n_distinct = int(sizes[~missing].sum()), int((~missing).sum())
        if look_like_dates(text.filter(~missing)[:200]):
            return "dates"
        most_distinct = 0.5 if n_distinct > MOST_CATEGORIES else 0.9
        if n_present >= _ROWS_TO_SHOW_IDENTIFIERS and n_distinct > most_distinct * n_present:
            return "an identifier or free text"
        # Beside empty cells, a lone word such as NA or None is a value: the file spells "missing" otherwise.
        absent = {cell.lower() for cell in text.filter(missing).to_pylist()}
        if "" in absent and len(absent) == 2 and absent & {"na", "none"}:
            missing = matches(text, "")
        counts: Counter[str] = Counter()
        for category, size in zip(text.filter(~missing).to_pylist(), sizes[~missing].tolist(), strict=True):
            counts[_tidy(category)] += size
        if not counts:
            return "empty"
        if len(counts) == 1 and not missing.any():
            return "constant"
        commonest = sorted(counts, key=lambda category: (-counts[category], category))
        return cls(column.name, tuple(commonest[:MOST_CATEGORIES]))

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.name, len(self.categories)),)

    def encode(self, column: RawColumn) -> np.ndarray:
        text, index = column.distinct
        codes = {_loosely(category): code for code, category in reversed(list(enumerate(self.categories)))}
        exact = {category: code for code, category in enumerate(self.categories)}
        found = [exact.get(cell, codes.get(_loosely(cell))) for cell in map(_tidy, text.to_pylist())]
        return np.array(found, np.float32)[None, index]


def fit_encoder(column: RawColumn, rows: TrainingRows, decimal: str | None) -> ColumnEncoder | str:
    """The encoder that suits a column, or the reason why it is left out."""
    if pa.types.is_timestamp(column.cells.type) or pa.types.is_date(column.cells.type):
        return "dates"
    if pa.types.is_nested(column.cells.type):
        return "lists or records"
    return NumberEncoder.fit(column, rows, decimal) or CategoryEncoder.fit(column, rows, decimal)


def marks_shown(columns: list[RawColumn]) -> tuple[dict[str, str], str | None]:
    """The decimal mark of each column of numbers that proves its own, and the mark that most of them show."""
    marks = {one.name: one.numbers.mark for one in columns if one.numbers.mark and _mostly_numbers(one)}
    return marks, likelier_mark(*map(list(marks.values()).count, ".,"))


def respelled(
    encoders: dict[NumberEncoder, RawColumn], spellings: Spellings, new_separator: bool
) -> dict[str, NumberEncoder]:
    """The encoders, by name, with the decimal marks of these new rows."""
    marks, usual = ({}, None) if spellings.decimal else marks_shown(list(encoders.values()))
    # A column that proves nothing follows the others, if any of them has changed its mark.
    changed = any(marks.get(column.name, one.decimal) != one.decimal for one, column in encoders.items())
    adapted = {}
    for encoder, column in encoders.items():
        mark = marks.get(column.name) or spellings.used.get(column.name) or spellings.decimal
        if mark is None and changed:
            mark = usual
        elif (
            not (mark or marks)
            and new_separator
            and column.table.separator != _SEPARATOR_WITH[encoder.decimal]
        ):
            mark = _mark_by_size(encoder, column)
        if mark or len(column.numbers.doubtful):
            mark = spellings.settle(column.name, mark or encoder.decimal, "--decimal")
        adapted[encoder.name] = replace(encoder, decimal=mark or encoder.decimal)
    return adapted


def _mark_by_size(encoder: NumberEncoder, column: RawColumn) -> str | None:
    """For `1,234` in a file from elsewhere: the mark that gives numbers of the size seen in training."""
    doubtful = column.numbers.doubtful
    if not (len(doubtful) and encoder.typical):
        return None
    readings = {mark: read_numbers(doubtful, mark)[0] for mark in ".,"}
    mark = min(readings, key=lambda mark: abs(np.log(_typical_size(readings[mark]) / encoder.typical)))
    warnings.warn(
        f"In column {column.name!r}, read {shown(doubtful[0].as_py())} as {readings[mark][0]:g}, going by "
        "its size in training. If that is wrong, give --decimal.",
        DriftwiseWarning,
        stacklevel=2,
    )
    return mark


def _mostly_numbers(column: RawColumn) -> bool:
    values, stray = column.numbers.read()
    return len(stray) <= _MOST_STRAY_TEXT * (len(stray) + int((~np.isnan(values)).sum()))


def has_codes(cells: pa.Array) -> bool:
    """Whether digits start with a zero, in a column that is not mostly fractions."""
    if not is_text(cells) or matches(cells[:200], r".*\d[.,]\d.*").sum() > min(len(cells), 200) / 2:
        return False
    return bool(matches(cells.unique(), rf"\s*{CODE}\s*").any())


def _numbers_rows(column: RawColumn, values: np.ndarray) -> bool:
    """Whether whole numbers only tell rows apart: by the column's name, or as a counter in first place."""
    named_so = _IDENTIFIER_NAME.fullmatch(column.name) is not None
    first = column.name == column.table.names[0]
    if len(values) < _ROWS_TO_SHOW_IDENTIFIERS or not (named_so or first) or (values % 1).any():
        return False
    if named_so:
        return len(np.unique(values)) == len(values)
    return len(values) >= 100 and bool((np.diff(values) == 1).all())


def _typical_size(values: np.ndarray) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)]).clip(1e-100, 1e100)
    return float(np.median(sizes)) if len(sizes) else 0.0


def _offset_and_scale(sample: np.ndarray) -> tuple[float, float]:
    low, middle, high = map(float, np.percentile(sample, [5, 50, 95], method="nearest"))
    spread = high / 2 - low / 2
    offset = middle if 0 < spread < 1e-5 * abs(middle) else 0.0
    return offset, spread if spread > 1e15 or 1e-300 < spread < 1e-20 else 1.0


def _tidy(category: str) -> str:
    """One spelling for text that looks the same: accents composed, and spaces plain and single."""
    return " ".join(unicodedata.normalize("NFC", category).split())


def _loosely(category: str) -> str:
    """What is left of a category once a spreadsheet has changed its case or eaten its zeros."""
    folded = category.casefold()
    code = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", folded)
    return code[1] if code else folded
