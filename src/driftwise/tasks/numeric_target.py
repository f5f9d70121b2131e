"""Reads a numeric target, and settles what to do about values far from all the others."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import stats

from driftwise.data.blurring import rounded
from driftwise.data.calendar import calendar_keys
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import as_text, matches
from driftwise.data.parsing.codes import USUAL_CODES, are_codes, range_without_codes, without_codes
from driftwise.data.table import RawColumn, Table, as_arrow
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.cells.number import refuse_mixed_percent
from driftwise.plan.labelled_table import TargetContext
from driftwise.plan.numbers import DecimalClues
from driftwise.wording import counted, shown, the_target

_FEWEST_ROWS = 30
_ROWS_FOR_EACH_OUTLIER = 300
# An outlier is this many times as far from the median as any other value.
_GAP = 6.0
_CHANCE = 0.02
_MOST_ROWS_COMPARED = 50_000
_LARGEST = 1e100
_MOST_STRAY_TEXT = 0.2
_FEWEST_OTHERS = 20
_MOST_SERIES_CHECKED = 500


def outliers(y: np.ndarray) -> np.ndarray:
    """The few values beyond the innermost wide gap in the distances from the median."""
    distance = abs(y - np.median(y))
    furthest = np.sort(distance)[::-1][: 2 + len(y) // _ROWS_FOR_EACH_OUTLIER]
    gaps = np.flatnonzero((furthest[:-1] > _GAP * furthest[1:]) & (furthest[1:] > 0))
    # Among amounts that are mostly zero, the few others are too few to say what is far.
    if np.count_nonzero(distance) < _FEWEST_ROWS or not len(gaps):
        return np.zeros(len(y), bool)
    return distance >= furthest[gaps[-1]]


def unexplained(odd: np.ndarray, context: TargetContext, by_time: bool = True) -> np.ndarray:
    """Those of the `odd` rows that share no rare value, extreme number or day with one another.

    A gauge that is stuck gives its code for days on end, so codes are not explained `by_time`.
    """
    left = odd.copy()
    if not odd.any():
        return left
    rows = np.union1d(np.flatnonzero(odd), np.arange(0, len(odd), 1 + len(odd) // _MOST_ROWS_COMPARED))
    own = odd[rows]
    for group in _groupings(context, rows, int(own.sum()), by_time):
        sizes, n_odd = np.bincount(group), np.bincount(group, own)
        # A group as small may turn up anywhere, so each one that the column has counts as a try.
        tries = np.sort(sizes[sizes > 0]).searchsorted(2 * sizes, "right")
        chance = stats.hypergeom.sf(n_odd - 1, len(own), own.sum(), sizes) * tries
        left[rows[((chance < _CHANCE) & (4 * n_odd >= sizes))[group]]] = False
    return left


def _groupings(context: TargetContext, rows: np.ndarray, n_odd: int, by_time: bool) -> Iterator[np.ndarray]:
    table, places = context.table.take(rows), context.places.take(rows)
    if by_time:
        days = () if places.days is None else calendar_keys(places.days)
        yield from (np.unique(key, return_inverse=True)[1] for key in (*days, places.time))
        if n_odd > 1:  # the newest rows may be the first at a new level
            yield 1 * (places.time >= np.sort(places.time)[-n_odd])
    for column in map(table.raw, context.inputs):
        yield column.distinct[1]
        numbers, stray = column.numbers.read()
        if not len(stray) and np.isfinite(numbers).any():
            numbers = np.where(np.isfinite(numbers), numbers, np.median(numbers[np.isfinite(numbers)]))
            yield 1 * outliers(numbers)
            if n_odd > 1:
                low, high = np.sort(numbers)[[n_odd - 1, -n_odd]]
                yield (numbers >= high) + 2 * (numbers <= low)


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
        y, target, bounds = values[index], the_target(name), stated_bounds(context.bounds)
        if len(y) == 1:
            raise DriftwiseError(f"{target} has only one sample. A regressor needs more rows.")
        if not np.ptp(y):
            message = f"{target} is {y[0]:g} in every row, so that is all that the model can predict."
            warnings.warn(message, DriftwiseWarning, stacklevel=2)
        _refuse_outside(y, bounds, target)
        # An end that the user stated vouches for every value up to it.
        low, high = bounds or (-np.inf, np.inf)
        unvouched = np.where(y < np.median(y), np.isinf(low), np.isinf(high))
        if (
            not context.checked
            and (codes := unexplained(look_like_codes(y) & unvouched, context, False)).any()
        ):
            _refuse_codes(y, codes, target, context.table)
        usual = y[~unexplained(outliers(y) & unvouched, context)]
        fitted = cls(None if name is None else str(name), *_range_of(usual), bounds)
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

    def check_series(self, y: np.ndarray, series: np.ndarray, table: Table) -> None:
        """A code may lie among the values of a large series, and far from those of its own."""
        codes = np.zeros(len(y), bool)
        for one in np.unique(series[np.isin(y, USUAL_CODES) & (y >= 999)])[:_MOST_SERIES_CHECKED]:
            own = y[series == one]
            low, high = range_without_codes(own)
            codes[series == one] = are_codes(
                own, low, max(high, 10 * abs(own[~np.isin(own, USUAL_CODES)]).max(initial=0))
            )
        if codes.any() and (self.bounds is None or np.isinf(self.bounds[1])):
            _refuse_codes(y, codes, the_target(self.name), table)

    def beyond_range(self, y: np.ndarray) -> np.ndarray:
        """That of the fit, on a side for which the user stated no bound."""
        low, high = self.bounds or (-np.inf, np.inf)
        return ((y < self.low) & np.isinf(low)) | ((y > self.high) & np.isinf(high))

    def check_new(self, y: np.ndarray, table: Table) -> None:
        """Refuse what `fit` would. The range of the fit stands in for its rows."""
        _refuse_outside(y, self.bounds, the_target(self.name))
        earlier = np.linspace(self.low, self.high, 2 * _FEWEST_OTHERS)
        if (codes := look_like_codes(np.append(y, earlier))[: len(y)] & self.beyond_range(y)).any():
            _refuse_codes(y, codes, the_target(self.name), table, "fit with")

    def held_in(self, y: np.ndarray) -> np.ndarray:
        usual = y[~outliers(y)]
        return y.clip(min(usual.min(), self.low), max(usual.max(), self.high))

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray:
        return values[index].clip(self.low, self.high)


def _range_of(y: np.ndarray) -> tuple[float, float]:
    """Rounded outward, since its ends are two rows' targets."""
    ends, spread = np.array([y.min(), y.max()]), float(np.ptp(y))
    near = rounded(ends, spread)
    low, high = np.where(near == ends, ends, rounded(ends + np.array([-1, 1]) * spread / 90, spread))
    return float(max(low, 0) if ends[0] >= 0 else low), float(high)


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


def _refuse_codes(y: np.ndarray, codes: np.ndarray, target: str, table: Table, give: str = "give") -> None:
    code = y[codes][0]
    raise DriftwiseError(
        f"{target} is {code:.12g} in {counted(int((y == code).sum()), 'row')}, from row "
        f"{table.row_number(int(codes.argmax()))} on, far from its other values. If that stands for no "
        f"value, leave those cells empty or {give} --missing {code:.12g}; if it is one, {give} --bounds that "
        "hold it."
    )


def look_like_codes(y: np.ndarray) -> np.ndarray:
    """Nines far from the rest; or the one negative value, if it recurs and stands apart, as -1 or -200 do."""
    codes, others = are_codes(y, *range_without_codes(y)), y[y >= 0]
    lowest = y == y.min()
    if lowest.sum() >= 3 and len(others) == len(y) - lowest.sum() >= _FEWEST_OTHERS:
        steps = np.diff(np.unique(others))
        codes |= lowest & (len(steps) > 4 and others.min() - y.min() > 5 * np.median(steps))
    return codes
