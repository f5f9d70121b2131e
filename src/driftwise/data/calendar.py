"""Days of the calendar, and those on which a target stands out each year."""

import numpy as np
import pandas as pd
from scipy import stats

_LAST = 32
_NTH = ("1st", "2nd", "3rd", "4th", "5th")
_FEWEST_DAYS, _DAYS_AROUND, _MOST_FOUND = 80, 15, 12
_CHANCE, _DEVIATIONS = 0.02, 2.5
# The days after which each comes round.
CALENDAR_PARTS = {
    "year": np.inf,
    "quarter": 365,
    "month": 365,
    "week": 365,
    "day_of_year": 365,
    "day": 31,
    "day_of_week": 7,
    "hour": 1,
}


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


def find_special_days(y: np.ndarray, days: np.ndarray) -> tuple[int, ...]:
    """Their `calendar_keys`. Each day is set against its neighbours and its weekday."""
    daily = pd.Series(y).groupby(np.floor(days)).mean()
    if len(daily) < _FEWEST_DAYS or np.median(np.diff(daily.index)) > 1:
        return ()
    left = daily - daily.rolling(_DAYS_AROUND, center=True, min_periods=1).median()
    left = (left - left.groupby(left.index % 7).transform("median")).to_numpy()
    keys = calendar_keys(daily.index.to_numpy())
    found: list[int] = []
    n_tries, ordinary = len(np.unique(keys)), np.ones(len(left), bool)
    while len(found) < _MOST_FOUND:
        least = _DEVIATIONS * 1.48 * np.median(abs(left))
        chances = {}
        for way in keys:
            for key in np.unique(way[ordinary & (abs(left) > least)]):
                own = left[ordinary & (way == key)]
                # By ranks, since one wild day is everyday in a heavy tail. One time in five may fail.
                n_held = len(own) - len(own) // 5
                size = np.sort(own * np.sign(np.median(own)))[-n_held]
                if size > least:
                    as_far = np.mean(left[ordinary] * np.sign(np.median(own)) >= size)
                    chances[int(key)] = stats.binom.sf(n_held - 1, len(own), as_far)
        best = min(chances, key=chances.__getitem__, default=None)
        if best is None or chances[best] * n_tries > _CHANCE:
            break
        found.append(best)
        ordinary &= ~(keys == best).any(axis=0)
    return tuple(sorted(found))


def on_special_days(special: tuple[int, ...], days: np.ndarray) -> np.ndarray:
    """float32 (special day, row): 1 where a row is of that day."""
    return (calendar_keys(days) == np.array(special)[:, None, None]).any(axis=1).astype(np.float32)


def calendar_part(name: str, days: np.ndarray) -> np.ndarray:
    date = pd.to_datetime((days * 86_400).round(), unit="s")
    return (date.isocalendar().week if name == "week" else getattr(date, name)).to_numpy(np.int64)


def repeated_parts(x: np.ndarray, days: np.ndarray, categorical: list[bool]) -> list[str | None]:
    """For each column, the part of the calendar, such as the month, that it only repeats or follows from."""
    parts = {name: calendar_part(name, days) for name in CALENDAR_PARTS}
    return [
        _repeated_part(values, parts, np.ptp(days), coded)
        for values, coded in zip(x.T, categorical, strict=False)
    ]


def _repeated_part(
    values: np.ndarray, parts: dict[str, np.ndarray], span: float, categorical: bool
) -> str | None:
    known = np.flatnonzero(~np.isnan(values))[:: 1 + len(values) // 5000]
    code, distinct = pd.factorize(values[known])
    for name, length in CALENDAR_PARTS.items() if 1 < len(distinct) <= 366 else ():
        part = parts[name][known]
        n_values = len(pd.unique(part))
        # Within one year, any monthly figure follows from the month.
        shown = span > 1.5 * length or (categorical and len(distinct) == n_values)
        follows = (
            shown and 3 * n_values <= len(part) and len(pd.unique(part * len(distinct) + code)) == n_values
        )
        if follows or not np.ptp(values[known] - part):
            return name
    return None
