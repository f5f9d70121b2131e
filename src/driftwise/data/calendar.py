"""The ways in which a day comes round again."""

import numpy as np
import pandas as pd

_LAST = 32
_NTH = ("1st", "2nd", "3rd", "4th", "5th")


def calendar_keys(days: np.ndarray) -> np.ndarray:
    """(way, row): the day of the month, with one number for its last; the day of the year; and the month's
    nth weekday. No two ways share a number.
    """
    distinct, index = np.unique(np.floor(days).astype(np.int64), return_inverse=True)
    date = distinct.astype("datetime64[D]")
    month = date.astype("datetime64[M]")
    day, of_year = (date - month).astype(np.int64) + 1, month.astype(np.int64) % 12 + 1
    of_month = np.where((date + np.timedelta64(1, "D")).astype("datetime64[M]") > month, _LAST, day)
    weekday = 10_000 + 100 * of_year + 10 * ((day - 1) // 7) + (distinct + 3) % 7
    return np.array([of_month, 100 * of_year + day, weekday])[:, index]


def day_name(key: int) -> str:
    """One of the `calendar_keys` in words.

    >>> day_name(1), day_name(32), day_name(1224), day_name(11_134)
    ('day 1 of the month', 'the last day of the month', '24 December', 'the 4th Friday of November')
    """
    if key <= _LAST:
        return "the last day of the month" if key == _LAST else f"day {key} of the month"
    month = pd.Timestamp(2001, key // 100 % 100, 1).month_name()
    if key < 10_000:
        return f"{key % 100} {month}"
    return f"the {_NTH[key // 10 % 10]} {pd.Timestamp(2001, 1, 1 + key % 10).day_name()} of {month}"
