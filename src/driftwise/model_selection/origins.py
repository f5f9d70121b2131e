"""Folds on the newest past periods, on which methods make their choices."""

from collections.abc import Iterator

import numpy as np

from driftwise.data.domains import Domains

_ENOUGH_ROWS = 400
_ENOUGH_UNCOMMON_ROWS = 25


def recent_folds(
    data: Domains, horizon: int, count: int = 1, regime: int | None = None
) -> Iterator[tuple[Domains, Domains]]:
    """Up to `count` pairs of past rows and the rows that follow them, the newest pair first.

    A fold is `horizon` periods long, or longer where periods hold few rows, but at most a third of them.
    If a new `regime` began at some period, every fold's past reaches into it: a fold that straddles the
    change would only show that nothing foresaw it.
    """
    periods, sizes = np.unique(data.period, return_counts=True)
    first = 0 if regime is None else int(np.searchsorted(periods, regime))
    if regime is not None and first == len(periods) - 1:
        held_out = (data.period == regime) & (np.random.default_rng(0).random(len(data)) < 0.4)
        if held_out.any():
            yield data.take(~held_out), data.take(held_out)
        return
    for_enough_rows = 1 + np.searchsorted(sizes[::-1].cumsum(), min(_ENOUGH_ROWS, len(data) // 5))
    length = max(1, min(max(horizon, int(for_enough_rows)), (len(periods) - first) // 3))
    # Rows of one class alone cannot rank classifiers, so a fold grows until it has some of the others.
    uncommon = np.bincount(np.searchsorted(periods, data.period), data.y != np.bincount(data.y).argmax())
    end = len(periods)
    for _ in range(count):
        start, earliest = end - length, (first + end + 1) // 2
        while start > earliest and uncommon[start:end].sum() < min(
            _ENOUGH_UNCOMMON_ROWS, uncommon.sum() / 10
        ):
            start -= 1
        if start <= first:
            return
        past, later = data.split(periods[start - 1])
        yield past, later.split(periods[end - 1])[0]
        end = start
