"""Where folds go, and each fold as a model of its time would have read it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from driftwise.data.as_of import as_of, end_of
from driftwise.data.domains import Domains
from driftwise.tasks import task_of

_ENOUGH_ROWS = 400
_LEAST_SHARE_KNOWN = 0.5
_ENOUGH_UNCOMMON_ROWS = 25
_FEWEST_ORIGINS_WANTED = 5
_TEST_PERIODS_WANTED = 8
_TRAINING_PERIODS_WANTED = 3


def walk_back(
    candidates: np.ndarray, end: float, step: int, enough: Callable[[int, float], bool] = lambda *_: True
) -> Iterator[tuple[int, float]]:
    """Origins, the newest first, each with the end of its fold: the origin before it in this order, or `end`.

    An origin is the newest candidate that is `step` or more before that end, and leaves `enough` to test on.
    """
    for origin in reversed(candidates.tolist()):
        if origin <= end - step and enough(origin, end):
            yield origin, end
            end = origin


def backtest_origins(
    periods: np.ndarray,
    possible: np.ndarray,
    count: int | None,
    horizon: int,
    gap: int,
    daily: bool = False,
    wait: int = 0,
) -> list[int]:
    """`count` of the `possible` origins, oldest first; five to eight if it is None.

    Labels `wait` some periods.
    """
    trained = np.searchsorted(periods, possible - wait, "right")
    roomy = possible[trained >= max(_TRAINING_PERIODS_WANTED, (len(periods) - wait) // 3)]
    stride = horizon
    if count is None:
        count = max(
            1, min(max(_FEWEST_ORIGINS_WANTED, math.ceil(_TEST_PERIODS_WANTED / horizon)), len(roomy))
        )
        # Where periods are many, the last few alone would be a poor sample.
        stride = max(horizon, int(periods[-1]) // 3 // count)
    # Windows that neither overlap nor run past the data are best, if they leave enough to train on.
    whole = roomy[: np.searchsorted(roomy, periods[-1] - gap - horizon) + 1]
    steps = range(min(stride, int(periods[-1])), 0, -1)
    walks = ([origin for origin, _ in islice(walk_back(whole, math.inf, step), count)] for step in steps)
    complete = (walk[::-1] for walk in walks if len(walk) == count)

    def weekdays_tested(origins: list[int]) -> int:
        tested = np.add.outer(origins, gap + 1 + np.arange(horizon))
        return len(np.unique(np.intersect1d(tested, periods) % 7))

    # A stride of about a week would test the same weekdays again and again, so shorter ones compete with it.
    rivals = islice(complete, min(7, stride - horizon + 1) if daily else 1)
    return max(rivals, key=weekdays_tested, default=possible[-count:].tolist())


def recent_folds(
    data: Domains, horizon: int, count: int = 1, regime: int | None = None
) -> Iterator[tuple[Domains, Domains]]:
    """Up to `count` pairs of past rows and the rows that follow them, the newest pair first.

    A fold is `horizon` periods long, or longer where periods hold few rows, but at most a third of them.
    Its past has the labels that were final by then.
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
    strata = task_of(data).strata(data)
    uncommon = np.bincount(np.searchsorted(periods, data.period), strata != np.bincount(strata).argmax())
    wanted = min(_ENOUGH_UNCOMMON_ROWS, uncommon.sum() / 10)

    def enough(origin: int, end: float) -> bool:
        return origin < (first + end + 2) // 2 or uncommon[origin + 1 : int(end) + 1].sum() >= wanted

    places = walk_back(np.arange(first, len(periods)), len(periods) - 1, length, enough)
    for origin, end in islice(places, count):
        past, later = data.split(periods[origin])
        known = as_of(end_of(periods[origin]), past.time, past.delay)
        # Where the delay is long beside the past, candidates that learn from so little could not be ranked.
        waited = past.delay is not None and known.mean() >= _LEAST_SHARE_KNOWN
        yield past.take(known) if waited else past, later.split(periods[int(end)])[0]


def as_known_then(past: Domains, newest: Domains) -> tuple[Domains, Domains]:
    """The fold with its categories numbered by how common they were in `past`, and any later one missing.

    So a fold's past is the very table that a fit at that origin gets, and a backtest learns from it once.
    """
    columns, tables = list(past.columns), {}
    for at, column in enumerate(past.columns):
        if not column.categories:
            continue
        sizes = np.bincount(_codes(past, at), minlength=column.n_categories + 1)[:-1]
        order = sorted(np.flatnonzero(sizes), key=lambda code: (-sizes[code], column.categories[code]))
        if order and order != list(range(column.n_categories)):
            tables[at] = np.full(column.n_categories + 1, np.nan, np.float32)
            tables[at][order] = np.arange(len(order))
            names = tuple(column.categories[code] for code in order)
            columns[at] = replace(column, n_categories=len(order), categories=names)

    def recoded(rows: Domains) -> Domains:
        x = rows.x.copy()
        for at, table in tables.items():
            x[:, at] = table[_codes(rows, at)]
        return replace(rows, x=x, columns=tuple(columns))

    return (recoded(past), recoded(newest)) if tables else (past, newest)


def _codes(rows: Domains, at: int) -> np.ndarray:
    """A missing value gets the code after the last."""
    return np.nan_to_num(rows.x[:, at], nan=rows.columns[at].n_categories).astype(np.int64)
