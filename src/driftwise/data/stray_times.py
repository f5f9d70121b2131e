"""Times that were mistyped: a few, far from all the others, would move the model's past or its present."""

import numpy as np

from driftwise.data.parsing.cells import matches
from driftwise.data.parsing.dates import DAY
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError

_ROWS_FOR_EACH_STRAY = 100
_TIMES_THE_WIDEST_GAP = 5
_YEAR = 365 * DAY


def refuse_stray_times(column: TimeColumn, values: np.ndarray, dated: bool, period: float) -> None:
    """`period` is the length of one, in the units of `values`; 0 if it is yet to be chosen."""
    known = np.sort(values[~np.isnan(values)])
    few = max(1, len(known) // _ROWS_FOR_EACH_STRAY)
    if dated:
        _refuse_years_among_dates(column)
    if len(known) < 8:
        return
    bulk = known[few:-few]
    span, widest = max(np.ptp(bulk), period), max(np.diff(bulk).max(), 0.4 * period, np.ptp(bulk) / 200)
    if not span:
        return
    # A thin start is common, and moves little. A late row decides what is taken for the present.
    early = max(span, 0.9 * _YEAR if dated else 0) if span < _YEAR or not dated else span / 2
    for newest, edge in ((True, known[-few - 1 :]), (False, known[: few + 1][::-1])):
        gaps = abs(np.diff(edge))
        at, others = int(gaps.argmax()), np.sort(gaps)[-2] if few > 1 else 0
        n_beyond, least = few - at, max(_TIMES_THE_WIDEST_GAP * widest, 0 if newest else min(early, 3 * span))
        thin = n_beyond == 1 or n_beyond < 0.2 * len(bulk) * max(period, widest) / span
        if (thin and gaps[at] > (least if newest else max(least, 2 * others))) or gaps[at] > 25 * span:
            row = int(np.flatnonzero(values == edge[-1])[0])
            raise DriftwiseError(
                f"{column.quote(row)} lies far {'after' if newest else 'before'} the other times, as a "
                "mistyped year would. Correct it or remove the row. If it is right, give a --period as long "
                "as the gap."
            )


def _refuse_years_among_dates(column: TimeColumn) -> None:
    """Yearly sums that stand among the months would be read as Januaries."""
    text, index = column.text
    years = matches(text, r"\d{4}")
    if years.any() and years.sum() < len(text.drop_null()):
        raise DriftwiseError(
            f"{column.quote(int(years[index].argmax()))} is a whole year, and other times are finer. If such "
            "rows are totals or a second table, remove them; otherwise write their dates in full."
        )
