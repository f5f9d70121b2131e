"""Codes that stand for no value: those that the user names, and the nines that plainly are."""

from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise.data.parsing.cells import distinct, is_number, is_text
from driftwise.data.parsing.numbers import read_numbers
from driftwise.errors import DriftwiseError

_NINES = [float("9" * whole + "." + "9" * places) for whole in range(1, 10) for places in range(4)]
# Beside the nines, the ends of 16 and 32 bits. 9.99 and 99.99 are prices.
USUAL_CODES = np.array(
    [
        *(-code for code in _NINES),
        *(code for code in _NINES if code >= 999 or code == 99),
        -32768,
        32767,
        65535,
        -(2**31),
        2**31 - 1,
    ]
)
_FEWEST_OTHERS = 20


def missing_codes(missing: Any) -> tuple[str, ...]:
    """The user's `missing`, as text: each is a value, or COLUMN=VALUE for one column alone."""
    several = isinstance(missing, Iterable) and not isinstance(missing, str)
    codes = [] if missing is None else list(missing) if several else [missing]
    if isinstance(missing, dict) or not all(isinstance(code, str | Real) for code in codes):
        raise DriftwiseError(f"--missing takes values such as -999, or COLUMN=VALUE, not {missing!r}.")
    return tuple(str(code).strip() for code in codes)


def without_codes(cells: pa.Array, name: object, codes: Collection[str], numbers: bool = True) -> pa.Array:
    """The cells of a column, empty where they hold a code. -999 is also -999.0, unless not `numbers`."""
    own = f"{name}=".casefold()
    spelled = pa.array([code.casefold().removeprefix(own) for code in codes], pa.string())
    values = read_numbers(spelled)[0]
    spelled, values = spelled.filter(np.isnan(values)).to_pylist(), values[~np.isnan(values) & numbers]
    if is_number(cells):  # 32 bits hold -99.99 only roughly
        found = np.isin(
            read_numbers(cells)[0], values.astype(np.float32 if cells.type == pa.float32() else float)
        )
    elif is_text(cells) or pa.types.is_temporal(cells.type):
        text, index = distinct(cells)
        written = [cell.casefold() if is_text(cells) else cell[:10] for cell in text.to_pylist()]
        found = (np.isin(written, spelled) | np.isin(read_numbers(text)[0], values))[index]
    else:
        return cells
    return cells.take(pa.array(np.arange(len(cells)), mask=found)) if found.any() else cells


def range_without_codes(values: np.ndarray) -> tuple[float, float]:
    """Beyond these ends, one of the `USUAL_CODES` lies too far from the other values to be one of them."""
    others = values[~np.isin(values, USUAL_CODES)]
    if len(others) < _FEWEST_OTHERS or not np.ptp(others):
        return -np.inf, np.inf
    low, high = float(others.min()), float(others.max())
    # A column may grow into 999 later, so one that has no such code yet gives more room.
    room = 3 if (values > high).any() else 100
    return 0.0 if low >= 0 else low - (high - low), max(high, 0) + room * max(high - low, abs(high) / 2)


def are_codes(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which values are codes, by what `range_without_codes` gave."""
    outside = (values < low) | (values > high)
    return outside & np.isin(values, USUAL_CODES) if outside.any() else outside
