"""A target of numbers: which rows have one, and what is done about those that cannot be right."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import as_text, matches
from driftwise.data.parsing.codes import are_codes, range_without_codes, without_codes
from driftwise.data.table import RawColumn, as_arrow
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.column_encoder import TargetContext
from driftwise.features.columns import DecimalClues
from driftwise.features.number_column import refuse_mixed_percent
from driftwise.tasks.extremes import outliers, unexplained
from driftwise.wording import counted, shown, the_target

_LARGEST = 1e100
_MOST_STRAY_TEXT = 0.2
_FEWEST_OTHERS = 20


@dataclass(frozen=True)
class NumericTarget:
    """Training targets are held within `low` and `high`, which only outliers that nothing explains pass.

    Attributes:
        bounds: the range that the user stated.
    """

    name: str | None
    low: float
    high: float
    bounds: tuple[float, float] | None = None

    @staticmethod
    def read(y: Any, clues: DecimalClues) -> tuple[np.ndarray, np.ndarray]:
        name, missing = getattr(y, "name", None), clues.table.missing
        target, cells = (
            the_target(name),
            without_codes(as_arrow(y), name, missing) if missing else as_arrow(y),
        )
        column = RawColumn(str(name or "y"), cells, clues.table)
        numbers, stray = (
            column.seconds if column.holds_durations else column.numbers.read(clues.mark_for(column))
        )
        present = ~np.isnan(numbers)
        if len(stray):
            _check_text(cells, stray, int(present.sum()), target)
        if (huge := np.flatnonzero(abs(numbers) > _LARGEST)).size:
            what = "infinity" if np.isinf(numbers[huge[0]]) else f"a number beyond {_LARGEST:g}"
            raise DriftwiseError(
                f"{target} contains {what} in row {huge[0] + 1}. Correct it, or leave the cell empty."
            )
        refuse_mixed_percent(column)
        index = np.full(len(numbers), -1)
        values, index[present] = np.unique(numbers[present], return_inverse=True)
        return values, index

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: Any, context: TargetContext) -> Self:
        y, target, bounds = values[index], the_target(name), context.bounds
        if len(y) == 1:
            raise DriftwiseError(f"{target} has only one sample. A regressor needs more rows.")
        if not np.ptp(y):
            message = f"{target} is {y[0]:g} in every row, so that is all that the model can predict."
            warnings.warn(message, DriftwiseWarning, stacklevel=2)
        _refuse_outside(y, bounds, target)
        # An end that the user stated vouches for every value up to it.
        low, high = bounds or (-np.inf, np.inf)
        doubted = np.where(y < np.median(y), np.isinf(low), np.isinf(high))
        if not context.vetted and (codes := unexplained(_look_like_codes(y) & doubted, context)).any():
            code = y[codes][0]
            raise DriftwiseError(
                f"{target} is {code:.12g} in {counted(int((y == code).sum()), 'row')}, from row "
                f"{context.table.row_number(int(codes.argmax()))} on, far from its other values. If that "
                f"stands for no value, give --missing {code:.12g}; if it is one, give --bounds that hold it."
            )
        usual = y[~unexplained(outliers(y) & doubted, context)]
        fitted = cls(None if name is None else str(name), float(usual.min()), float(usual.max()), bounds)
        if cut := int((y != y.clip(fitted.low, fitted.high)).sum()):
            warn_about_rows(
                f"{target} lies far from all its other values in {{rows}}, as far as "
                f"{y[abs(y - np.median(y)).argmax()]:g}, and no column or date accounts for that. One such "
                f"row would decide the fit, so it is held within {fitted.low:g} to {fitted.high:g}. If it "
                "is right, give --bounds that hold it",
                cut,
            )
        return fitted

    @property
    def classes(self) -> np.ndarray:
        return np.zeros(0)

    def encode_new(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values, np.ones(len(values), bool)

    def held_in(self, y: np.ndarray) -> np.ndarray:
        _refuse_outside(y, self.bounds, the_target(self.name))
        usual = y[~outliers(y)]
        return y.clip(min(usual.min(), self.low), max(usual.max(), self.high))

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray:
        return values[index].clip(self.low, self.high)


def stated_bounds(bounds: Any) -> tuple[float, float] | None:
    """The user's `bounds`, checked. They may be text, as in "0,100" or "0,"; an end that is None is open."""
    if bounds is None:
        return None
    try:
        ends = [end.strip() or None for end in bounds.split(",")] if isinstance(bounds, str) else bounds
        low, high = (
            open_end if end is None else float(end)
            for end, open_end in zip(ends, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high:
        raise DriftwiseError(
            "--bounds takes the lowest and the highest value, as in 0,100, or 0, with no upper end. It was "
            f"{bounds!r}."
        )
    return low, high


def _check_text(cells: pa.Array, stray: np.ndarray, n_numbers: int, target: str) -> None:
    """A word such as "pending" is no label. A cell such as ">130" is one, and must not be dropped."""
    values = stray[matches(as_text(cells.take(stray)), r"(?s).*\d.*")]
    mostly_text = len(stray) > _MOST_STRAY_TEXT * (len(stray) + n_numbers)
    row = (values if len(values) else stray)[0]
    first = f"{shown(cells[row].as_py())} in row {row + 1}"
    if len(values) or mostly_text:
        classes = " Or predict classes: --task classification, or EvolvingClassifier." * mostly_text
        raise DriftwiseError(
            f"{target} holds text, such as {first}, and regression needs numbers. Write each as a number or, "
            f"if it stands for none, name it with --missing.{classes}"
        )
    warn_about_rows(f"{target} has text in {{rows}}, which is read as no label", len(stray), first)


def _refuse_outside(y: np.ndarray, bounds: tuple[float, float] | None, target: str) -> None:
    if bounds and (outside := (y < bounds[0]) | (y > bounds[1])).any():
        raise DriftwiseError(
            f"{target} is outside --bounds in {counted(int(outside.sum()), 'row')}, with such values as "
            f"{y[outside][0]:.12g}. Widen the bounds or, if that stands for no value, name it with --missing."
        )


def _look_like_codes(y: np.ndarray) -> np.ndarray:
    """Nines far from the rest; or the one negative value, if it recurs and stands apart, as -1 or -200 do."""
    codes, others = are_codes(y, *range_without_codes(y)), y[y >= 0]
    lowest = y == y.min()
    if lowest.sum() >= 3 and len(others) == len(y) - lowest.sum() >= _FEWEST_OTHERS:
        steps = np.diff(np.unique(others))
        codes |= lowest & (len(steps) > 4 and others.min() - y.min() > 5 * np.median(steps))
    return codes
