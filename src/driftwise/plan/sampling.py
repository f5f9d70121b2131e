"""What a sample of a large table must keep whole, as a random share of its rows shows."""

from itertools import chain, combinations, islice
from typing import Literal

import numpy as np

from driftwise.data.grid import Grid
from driftwise.plan.keys import groups_of, may_be_a_key
from driftwise.plan.labelled_table import LabelledTable
from driftwise.plan.options import named_by
from driftwise.plan.roles import holds_entities, role_of
from driftwise.plan.sizes import key_of_sizes

# With fewer values, each has hundreds of rows in any sample, and a sample of the values would lose most.
_FEWEST_KEYS = 2500
_ROWS_SEARCHED, _FEWEST_STEPS, _MOST_NAMING_COLUMNS, _KEYS_TRIED = 200_000, 4, 5, 300
_REPEATS_BY_CHANCE, _FAR_FEWER = 20, 0.3


def kept_whole(past: LabelledTable, share: float, with_events: bool) -> str | Literal[True] | None:
    """The column whose entities' pasts are needed, True for the whole table, or None."""
    options = past.options
    taken = {*past.placement.time}
    taken |= {
        name
        for role in ("drop", "id", "known_at", "image", "text", "numeric")
        for name in named_by(options, role, past.table, True)
    }
    free = [name for name in past.table.names if name not in taken]
    if not past.n_classes:
        stated = options.series not in (None, False) or options.absent or past.named("past_only")
        searched = options.series is None and past.placement.time and not with_events
        if stated or (searched and _may_be_series(past, free)):
            return True
        sizes = key_of_sizes(past, free)
        if sizes and len(set(sizes.of(past.table).tolist())) >= _FEWEST_KEYS:
            return True
    counts = {}
    for name in free:
        column = past.column(name, last_time=True)
        role = (
            "category"
            if name in named_by(options, "categorical", past.table, True)
            else role_of(column, past.places.days)
        )
        if role and holds_entities(column, role, past.outcome, ".", share):
            counts[name] = len(column.distinct[0])
    most = max(counts, key=counts.__getitem__, default=None)
    return most if most and counts[most] >= _FEWEST_KEYS else None


def _may_be_series(past: LabelledTable, columns: list[str]) -> bool:
    """Whether some key comes twice in a step far less often than chance would have it."""
    if (grid := Grid.of(past.places)) is None:
        return False
    step = np.unique(grid.steps(past.places), return_inverse=True)[1]
    n_newest = max(_FEWEST_STEPS, int(_ROWS_SEARCHED * (step.max() + 1) / len(step)))
    rows = np.flatnonzero(step > step.max() - n_newest)
    few, step = past.table.take(rows), step[rows] - step[rows].min()
    found = (few.raw(few.find(name, "input")) for name in columns)
    codes = sorted((one.distinct[1] for one in found if may_be_a_key(one, 1.0)), key=lambda code: -code.max())
    sizes, counts = np.bincount(step), [float(code.max() + 1) for code in codes]
    keys = chain.from_iterable(
        combinations(range(len(codes)), count) for count in range(_MOST_NAMING_COLUMNS + 1)
    )
    large_enough = (
        key
        for key in islice(keys, 20 * _KEYS_TRIED)
        if np.prod([counts[at] for at in key]) >= np.median(sizes) / 2
    )

    def pairs(groups: np.ndarray) -> float:
        return float(np.sum(np.bincount(groups) ** 2.0) - len(groups)) / 2

    for key in islice(large_enough, _KEYS_TRIED):
        series = groups_of([codes[at] for at in key], len(step))
        by_chance = pairs(series) * np.sum((sizes / len(step)) ** 2)
        if (
            by_chance > _REPEATS_BY_CHANCE
            and pairs(groups_of([series, step], len(step))) < _FAR_FEWER * by_chance
        ):
            return True
    return False
