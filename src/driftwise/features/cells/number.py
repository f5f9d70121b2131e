"""A column of numbers, booleans or durations, as float32."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import as_text, is_text, matches
from driftwise.data.parsing.codes import are_codes, range_without_codes
from driftwise.data.plain_cells import plain_numbers
from driftwise.data.table import RawColumn, fold_name
from driftwise.errors import DriftwiseError, require
from driftwise.features.cells import ColumnContext
from driftwise.plan.findings import Finding
from driftwise.plan.numbers import ODD_SHARE, offset_and_scale, read_with_limits, refuse_unread_values

_MOST_WORDS = 20
_LARGEST_VALUE = 1e30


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
        spelled: whether training had cells, such as `$5` or `t`, that other programs take for text.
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
    spelled: bool = False

    def __post_init__(self) -> None:
        require(self.decimal in (".", ","), "the decimal mark")
        require(self.scale > 0 and self.typical >= 0, "the scale of a column")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | Finding:
        numbers = column.numbers
        decimal = context.decimal or numbers.implied_mark(column.name, column.table.separator)
        decimal = decimal if is_text(column.cells) else "."  # other columns say nothing of typed numbers
        values, stray = column.seconds if column.holds_durations else read_with_limits(column, decimal)
        finite = values[np.isfinite(values)]
        if len(finite) == 0 and len(stray):
            raise DriftwiseError(
                f"Column {column.name!r} is named by --numeric, but has no numbers, only cells such as "
                f"{column.cite(int(stray[0]))}. Correct them, or leave it out of --numeric."
            )
        if len(finite) == 0:
            return Finding("constant", column.name, "empty")
        if len(finite) == len(values) and finite.min() == finite.max():
            return Finding("constant", column.name, "constant")
        refuse_mixed_percent(column)
        plausible = (-np.inf, np.inf) if column.name in column.table.keys else range_without_codes(finite)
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
            spelled=_is_spelled(column, values),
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


def _is_spelled(column: RawColumn, values: np.ndarray) -> bool:
    if not is_text(column.cells):
        return False
    others = column.cells.filter(np.isnan(values)) if column.numbers.are_plain else column.cells
    return not matches(others.drop_null(), "|NA|NaN|(?i:true|false)").all()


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
