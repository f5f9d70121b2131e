"""Days on which a numeric target has stood out each time: the first of the month, say, or 24 December."""

import numpy as np
import pandas as pd
from scipy import stats

from driftwise.data.calendar import calendar_keys

_FEWEST_DAYS, _DAYS_AROUND, _MOST_FOUND = 80, 15, 12
_CHANCE, _DEVIATIONS = 0.02, 2.5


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
