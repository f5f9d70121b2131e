"""A column of numbers, booleans or durations, as float32."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.plain_cells import plain_numbers
from driftwise.data.table import RawColumn
from driftwise.errors import DriftwiseError, require
from driftwise.features.column_encoder import ColumnContext

_LARGEST_VALUE = 1e30
_ROWS_TO_SHOW_IDENTIFIERS = 20
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row|uuid)|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]"
)


@dataclass(frozen=True)
class NumberEncoder:
    """A column of numbers.

    Attributes:
        percent: whether most of its cells had percent signs, with which 12% is 0.12.
        typical: the median size of its values other than 0.
        offset, scale: rescue values that float32 would blur or overflow.
        duration: whether it holds durations or times of day, which are read as seconds.
        mixed: whether new rows may mix decimal marks, or cells with and without percent signs.
    """

    name: str
    decimal: str = "."
    percent: bool = False
    typical: float = 0.0
    offset: float = 0.0
    scale: float = 1.0
    duration: bool = False
    mixed: bool = False

    def __post_init__(self) -> None:
        require(self.decimal in (".", ","), "the decimal mark")
        require(self.scale > 0 and self.typical >= 0, "the scale of a column")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | str:
        numbers = column.numbers
        decimal = context.decimal or numbers.implied_mark(column.name, column.table.separator)
        values, stray = column.seconds if column.holds_durations else numbers.read(decimal)
        finite = values[np.isfinite(values)]
        if len(finite) == 0 and len(stray):
            raise DriftwiseError(
                f"Column {column.name!r} is named by --numeric, but has no numbers, only cells such as "
                f"{column.cite(int(stray[0]))}. Correct them, or leave it out of --numeric."
            )
        if len(finite) == 0:
            return "empty"
        if len(finite) == len(values) and finite.min() == finite.max():
            return "constant"
        if column.table.named and not context.declared and _numbers_rows(column, finite):
            return "an identifier"
        sample = finite[:: max(1, len(finite) // 10_000)]
        signed, unsigned = numbers.percent_rows
        return cls(
            column.name,
            decimal,
            bool(signed.sum() > unsigned.sum()),
            typical_size(sample),
            *offset_and_scale(sample),
            duration=column.holds_durations,
            mixed=bool(numbers.mixed_marks or (signed.any() and unsigned.any())),
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.name),)

    def describe(self) -> str:
        if self.duration:
            return "seconds"
        return ", ".join(["decimal comma"] * (self.decimal == ",") + ["percent"] * self.percent)

    def encode(self, column: RawColumn, factor: float = 1.0) -> np.ndarray:
        """`factor` brings new rows to the scale of training, where percent signs have come or gone."""
        values, stray = column.seconds if self.duration else column.numbers.read(self.decimal)
        if len(stray):
            kind = "durations" if self.duration else "numbers"
            message = f"Column {self.name!r} holds {kind}, but has text in {{rows}}, which is read as missing"
            warn_about_rows(message, len(stray), column.cite(int(stray[0])))
        return self._scaled(np.where(np.isinf(values), np.nan, values if factor == 1 else values * factor))

    def encode_plain(self, cells: list[Any] | None) -> np.ndarray | None:
        values = None if self.percent or self.duration else plain_numbers(cells)
        return None if values is None else self._scaled(values)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if (self.offset, self.scale) != (0.0, 1.0):
            values = values / self.scale - self.offset / self.scale
        return np.minimum(np.maximum(values, -_LARGEST_VALUE, out=values), _LARGEST_VALUE, out=values).astype(
            np.float32
        )[None]


def typical_size(values: np.ndarray) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)]).clip(1e-100, 1e100)
    return float(np.median(sizes)) if len(sizes) else 0.0


def offset_and_scale(sample: np.ndarray) -> tuple[float, float]:
    low, middle, high = map(float, np.percentile(sample, [5, 50, 95], method="nearest"))
    spread = high / 2 - low / 2
    offset = middle if 0 < spread < 1e-5 * abs(middle) else 0.0
    return offset, spread if spread > 1e15 or 1e-300 < spread < 1e-20 else 1.0


def _numbers_rows(column: RawColumn, values: np.ndarray) -> bool:
    """Whether whole numbers only tell rows apart: by the column's name, or as a counter in first place."""
    named_so = IDENTIFIER_NAME.fullmatch(column.name) is not None
    first = column.name == column.table.names[0]
    if len(values) < _ROWS_TO_SHOW_IDENTIFIERS or not (named_so or first) or (values % 1).any():
        return False
    if named_so:
        return len(np.unique(values)) == len(values)
    return len(values) >= 100 and bool((np.diff(values) == 1).all())
