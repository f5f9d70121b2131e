"""Finds the key of series whose sizes lie far apart, so that each target is best learned as a multiple."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from driftwise.data.groups import centred, explained_share, quantile_groups
from driftwise.data.table import RawColumn
from driftwise.plan.keys import Key, longer_keys, may_be_a_key
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.numbers import mostly_numbers
from driftwise.plan.roles import holds_dates

_MOST_ROWS, _MOST_NAMING_COLUMNS, _ROWS_OF_A_SERIES = 200_000, 4, 3
_FAR_APART = 20  # the ratio of large series to small ones
_LEAST_GAIN = 0.25  # of the variance that the columns before it leave
# A size helps only the rows whose key has come in an earlier period, and those must be most.
_LEAST_WITH_A_PAST = 0.6


def key_of_sizes(past: LabelledTable, columns: Sequence[str]) -> Key | None:
    """The columns that together say most of the size of the target, taken while each says much more."""
    rows = np.flatnonzero(past.y)
    rows = rows[np.argsort(past.places.time[rows], kind="stable")][-_MOST_ROWS:]
    if len(rows) < 4 * _ROWS_OF_A_SERIES or np.ptp(sizes := np.log(abs(past.y[rows]))) < np.log(_FAR_APART):
        return None
    few = past.take(rows)
    period = np.unique(few.places.period, return_inverse=True)[1]
    logs = centred(sizes, period)

    def merit(series: np.ndarray) -> float:
        first = pd.Series(period).groupby(series).transform("min")
        recurs = (
            series.max() < len(series) / _ROWS_OF_A_SERIES and np.mean(period > first) >= _LEAST_WITH_A_PAST
        )
        return explained_share(logs, series) if recurs else 0.0

    found = (few.column(name, last_time=True) for name in columns)
    codes = {one.name: one.distinct[1] for one in found if _may_name_series(one, few, sizes)}
    names, left = list[str](), 1.0
    for longer, series in longer_keys(codes, merit, _MOST_NAMING_COLUMNS):
        if 1 - merit(series) > (1 - (_LEAST_GAIN if names else 0.1)) * left:
            break
        names, left = longer, 1 - merit(series)
    if left >= 0.5:
        return None
    key = Key.in_rows(names, past.table, past.places.time)
    means = pd.Series(abs(past.y)).groupby(key.of(past.table)).mean()
    small, large = np.quantile(means[means > 0], [0.05, 0.95], method="nearest")
    return key if large >= _FAR_APART * small else None


def _may_name_series(column: RawColumn, few: LabelledTable, sizes: np.ndarray) -> bool:
    """Its values come again, and run side by side. An hour or a month's name is no series."""
    if not may_be_a_key(column, _ROWS_OF_A_SERIES) or holds_dates(column, few.places.days):
        return False
    if not mostly_numbers(column):
        return True
    # Numbers must show that they are names: each comes once at a time, or their order says little.
    code, moment = column.distinct[1], pd.factorize(few.places.time)[0]
    pairs = pd.unique(moment * (code.max() + 1) + code)
    by_size = quantile_groups(column.numbers.read()[0], 4)
    ordered = explained_share(sizes, by_size) > 0.5 * explained_share(sizes, code)
    side_by_side = len(pairs) > 1.5 * (moment.max() + 1)
    # Rows at times of their own cannot show it so, but no calendar has as many parts.
    return (side_by_side and len(pairs) == len(code)) or (not ordered and (side_by_side or code.max() > 60))
