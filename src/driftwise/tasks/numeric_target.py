"""A target of numbers: which rows have one, and what is done about those that cannot be right."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.data.notices import warn_about_rows
from driftwise.data.table import RawColumn, as_arrow
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.columns import DecimalClues
from driftwise.wording import shown, the_target

_LARGEST = 1e100
_MOST_STRAY_TEXT = 0.2
_ROWS_TO_TELL_AN_OUTLIER = 30
_ROWS_FOR_EACH_OUTLIER = 300
# An outlier is this many times as far from the median as any other value.
_GAP = 6.0


@dataclass(frozen=True)
class NumericTarget:
    """Training targets are held within `low` and `high`, which only outliers pass."""

    name: str | None
    low: float
    high: float

    @staticmethod
    def read(y: Any, clues: DecimalClues) -> tuple[np.ndarray, np.ndarray]:
        name = getattr(y, "name", None)
        target, cells = the_target(name), as_arrow(y)
        column = RawColumn(str(name or "y"), cells, clues.table)
        numbers, stray = (
            column.seconds if column.holds_durations else column.numbers.read(clues.mark_for(column))
        )
        present = ~np.isnan(numbers)
        if len(stray):
            first = f"{shown(cells[stray[0]].as_py())} in row {stray[0] + 1}"
            if len(stray) > _MOST_STRAY_TEXT * (len(stray) + present.sum()):
                raise DriftwiseError(
                    f"{target} holds text, such as {first}, and regression needs numbers. Correct it, or "
                    "predict classes: --task classification, or EvolvingClassifier."
                )
            warn_about_rows(f"{target} has text in {{rows}}, which is read as no label", len(stray), first)
        if (huge := np.flatnonzero(abs(numbers) > _LARGEST)).size:
            what = "infinity" if np.isinf(numbers[huge[0]]) else f"a number beyond {_LARGEST:g}"
            raise DriftwiseError(
                f"{target} contains {what} in row {huge[0] + 1}. Correct it, or leave the cell empty."
            )
        index = np.full(len(numbers), -1)
        values, index[present] = np.unique(numbers[present], return_inverse=True)
        return values, index

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: Any) -> Self:
        y, target = values[index], the_target(name)
        if len(y) == 1:
            raise DriftwiseError(f"{target} has only one sample. A regressor needs more rows.")
        if not np.ptp(y):
            message = f"{target} is {y[0]:g} in every row, so that is all that the model can predict."
            warnings.warn(message, DriftwiseWarning, stacklevel=2)
        usual = y[~_outliers(y)]
        fitted = cls(None if name is None else str(name), float(usual.min()), float(usual.max()))
        if len(usual) < len(y):
            worst = y[abs(y - np.median(y)).argmax()]
            warn_about_rows(
                f"{target} lies far from all its other values in {{rows}}, as far as {worst:g}. One such row "
                f"would decide the fit, so it is held within {fitted.low:g} to {fitted.high:g}. Check it",
                len(y) - len(usual),
            )
        return fitted

    @property
    def classes(self) -> np.ndarray:
        return np.zeros(0)

    def encode_new(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values, np.ones(len(values), bool)

    def held_in(self, y: np.ndarray) -> np.ndarray:
        usual = y[~_outliers(y)] if len(y) > 1 else y
        return y.clip(min(usual.min(), self.low), max(usual.max(), self.high))

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray:
        return values[index].clip(self.low, self.high)


def _outliers(y: np.ndarray) -> np.ndarray:
    """The few values beyond the innermost wide gap in the distances from the median."""
    distance = abs(y - np.median(y))
    furthest = np.sort(distance)[::-1][: 2 + len(y) // _ROWS_FOR_EACH_OUTLIER]
    gaps = np.flatnonzero((furthest[:-1] > _GAP * furthest[1:]) & (furthest[1:] > 0))
    if len(y) < _ROWS_TO_TELL_AN_OUTLIER or not len(gaps):
        return np.zeros(len(y), bool)
    return distance >= furthest[gaps[-1]]
