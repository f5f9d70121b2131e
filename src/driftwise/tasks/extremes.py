"""Targets that lie far from all the others: whether a column or the calendar accounts for them."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from driftwise.data.calendar import calendar_keys
from driftwise.features.column_encoder import TargetContext

_FEWEST_ROWS = 30
_ROWS_FOR_EACH_OUTLIER = 300
# An outlier is this many times as far from the median as any other value.
_GAP = 6.0
_CHANCE = 0.02
_MOST_ROWS_COMPARED = 50_000


def outliers(y: np.ndarray) -> np.ndarray:
    """The few values beyond the innermost wide gap in the distances from the median."""
    distance = abs(y - np.median(y))
    furthest = np.sort(distance)[::-1][: 2 + len(y) // _ROWS_FOR_EACH_OUTLIER]
    gaps = np.flatnonzero((furthest[:-1] > _GAP * furthest[1:]) & (furthest[1:] > 0))
    # Among amounts that are mostly zero, the few others are too few to say what is far.
    if np.count_nonzero(distance) < _FEWEST_ROWS or not len(gaps):
        return np.zeros(len(y), bool)
    return distance >= furthest[gaps[-1]]


def unexplained(odd: np.ndarray, context: TargetContext) -> np.ndarray:
    """Those of the `odd` rows that share no rare value, extreme number or day with one another."""
    left = odd.copy()
    if not odd.any():
        return left
    rows = np.union1d(np.flatnonzero(odd), np.arange(0, len(odd), 1 + len(odd) // _MOST_ROWS_COMPARED))
    own = odd[rows]
    for group in _groupings(context, rows, int(own.sum())):
        sizes, n_odd = np.bincount(group), np.bincount(group, own)
        # A group as small may turn up anywhere, so each one that the column has counts as a try.
        tries = np.sort(sizes[sizes > 0]).searchsorted(2 * sizes, "right")
        chance = stats.hypergeom.sf(n_odd - 1, len(own), own.sum(), sizes) * tries
        left[rows[((chance < _CHANCE) & (4 * n_odd >= sizes))[group]]] = False
    return left


def _groupings(context: TargetContext, rows: np.ndarray, n_odd: int) -> Iterator[np.ndarray]:
    table, places = context.table.take(rows), context.places.take(rows)
    for key in () if places.days is None else calendar_keys(places.days):
        yield np.unique(key, return_inverse=True)[1]
    yield np.unique(places.time, return_inverse=True)[1]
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
