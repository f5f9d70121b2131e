"""A column of numbers, booleans or durations, as float32."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import MOST_STRAY_TEXT, as_text, is_text, matches
from driftwise.data.parsing.codes import are_codes, range_without_codes
from driftwise.data.parsing.numbers import read_numbers
from driftwise.data.plain_cells import plain_numbers
from driftwise.data.table import RawColumn, fold_name
from driftwise.errors import DriftwiseError, require
from driftwise.features.column_encoder import ColumnContext
from driftwise.wording import counted

# Up to this share of the rows, and always a single one, are odd cells that say nothing of the column.
ODD_SHARE = 0.01
_MOST_WORDS = 20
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
        plausible: outside this range, a value such as -999 is a code for missing.
        words: text that stood for no value in training, and so may in new rows.
    """

    name: str
    decimal: str = "."
    percent: bool = False
    typical: float = 0.0
    offset: float = 0.0
    scale: float = 1.0
    duration: bool = False
    mixed: bool = False
    plausible: tuple[float, float] = (-np.inf, np.inf)
    words: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(self.decimal in (".", ","), "the decimal mark")
        require(self.scale > 0 and self.typical >= 0, "the scale of a column")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | str:
        numbers = column.numbers
        decimal = context.decimal or numbers.implied_mark(column.name, column.table.separator)
        values, stray = column.seconds if column.holds_durations else read_with_limits(column, decimal)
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
        if not (context.declared or context.vetted):
            refuse_unread_values(column, stray, "numbers")
        refuse_mixed_percent(column)
        plausible = range_without_codes(finite)
        finite = finite[~are_codes(finite, *plausible)]
        words = sorted({*map(fold_name, as_text(column.cells.take(stray)).unique().to_pylist())})
        sample = finite[:: max(1, len(finite) // 10_000)]
        signed, unsigned = numbers.percent_rows
        return cls(
            column.name,
            decimal,
            bool(signed.sum() > unsigned.sum()),
            float(f"{typical_size(sample):.3g}"),
            *offset_and_scale(sample),
            duration=column.holds_durations,
            mixed=bool(numbers.mixed_marks or (signed.any() and unsigned.any())),
            plausible=plausible,
            words=tuple(words[:_MOST_WORDS]),
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.name),)

    def describe(self) -> str:
        if self.duration:
            return "seconds"
        return ", ".join(["decimal comma"] * (self.decimal == ",") + ["percent"] * self.percent)

    def encode(self, column: RawColumn, factor: float = 1.0, strict: bool = False) -> np.ndarray:
        """`factor` brings new rows to the scale of training, where percent signs have come or gone.

        If `strict`, a column that is no longer of its kind is refused.
        """
        values, stray = column.seconds if self.duration else read_with_limits(column, self.decimal)
        if (codes := are_codes(values, *self.plausible)).any():
            message = (
                f"Column {self.name!r} has a code far from its values in {{rows}}, which is read as missing"
            )
            warn_about_rows(message, int(codes.sum()), column.cite(int(codes.argmax())))
            values = np.where(codes, np.nan, values)
        if len(stray):
            kind = "durations" if self.duration else "numbers"
            if strict:
                cells = as_text(column.cells.take(stray)).to_pylist()
                new = stray[[fold_name(cell) not in self.words for cell in cells]]
                refuse_unread_values(column, new, kind, new_rows=True)
            message = f"Column {self.name!r} holds {kind}, but has text in {{rows}}, which is read as missing"
            warn_about_rows(message, len(stray), column.cite(int(stray[0])))
        return self._scaled(np.where(np.isinf(values), np.nan, values if factor == 1 else values * factor))

    def encode_plain(self, cells: list[Any] | None) -> np.ndarray | None:
        values = None if self.percent or self.duration else plain_numbers(cells)
        return None if values is None or are_codes(values, *self.plausible).any() else self._scaled(values)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if (self.offset, self.scale) != (0.0, 1.0):
            values = values / self.scale - self.offset / self.scale
        return np.minimum(np.maximum(values, -_LARGEST_VALUE, out=values), _LARGEST_VALUE, out=values).astype(
            np.float32
        )[None]


def read_with_limits(column: RawColumn, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """As `Numbers.read`, with >130, <0.5 and 65+ at their limits: such a cell is anything but empty."""
    values, stray = column.numbers.read(decimal)
    if not len(stray) or not is_text(column.cells):
        return values, stray
    bare = pc.replace_substring_regex(column.cells.take(stray), r"^\s*[<>≤≥]=?\s*|\+\s*$", "")
    values = values.copy()
    values[stray] = read_numbers(bare, decimal)[0]
    return values, stray[np.isnan(values[stray])]


def refuse_unread_values(column: RawColumn, unread: np.ndarray, kind: str, new_rows: bool = False) -> None:
    """A word may stand for no value. Cells with digits are values, and only an odd one may be lost."""
    if not len(unread):
        return
    n_filled = int((~column.empty).sum())
    lost = unread[matches(as_text(column.cells.take(unread)), r"(?s).*\d.*")]
    if new_rows and len(unread) > MOST_STRAY_TEXT * n_filled and (len(unread) > 1 or n_filled == 1):
        lost = unread
    elif len(lost) <= max(1, ODD_SHARE * n_filled):
        return
    fix = (
        "or leave them empty"
        if new_rows
        else "name those that mean no value with --missing, or give --categorical"
    )
    raise DriftwiseError(
        f"Column {column.name!r} {'held' if new_rows else 'holds'} {kind}{' in training' * new_rows}, but "
        f"has other text in {counted(len(lost), 'row')}, such as {column.cite(int(lost[0]))}. Write them as "
        f"plain {kind}, {fix}."
    )


def refuse_mixed_percent(column: RawColumn) -> None:
    """52% beside 0.52 is one scale. Beside 52 it is two, and nothing says which cells have lost a sign."""
    signed, unsigned = column.numbers.percent_rows
    if min(signed.sum(), unsigned.sum()) > max(1, ODD_SHARE * len(signed)):
        values = column.numbers.read()[0]
        if typical_size(values[unsigned]) > 10 * typical_size(values[signed]):
            raise DriftwiseError(
                f"Column {column.name!r} mixes numbers with and without percent signs: "
                f"{column.cite(int(signed.argmax()))} and {column.cite(int(unsigned.argmax()))}. Write them "
                "one way."
            )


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
