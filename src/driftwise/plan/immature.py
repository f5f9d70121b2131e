"""Signs that the newest labels are not final: open cases left empty, or written as the usual outcome."""

import numpy as np
from scipy.special import xlogy

_MOST_BLOCKS, _FEWEST_ROWS = 200, 20
_MOST_CLASSES = 20
_FEWEST_EXPECTED = 10
# A real fall leaves at least this share of the old rate. An outcome that has had no time to show leaves none.
_FLOORS = np.array([0.0, 0.2, 0.4, 0.7, 1.0])
_EMPTY_AMONG_BURSTS = 0.25
_MOST_ROWS, _ROWS_LEARNED = 500_000, 5000
_SURE = 3.0  # in units of log likelihood


def outcome_groups(index: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Labels as a few groups. Many values are cut at the median and the outer tenths of the `usual` ones."""
    if len(np.unique(index)) <= _MOST_CLASSES:
        return np.unique(index, return_inverse=True)[1]
    return np.searchsorted(np.unique(np.quantile(usual, [0.1, 0.5, 0.9])), index)


def open_after(time: np.ndarray, index: np.ndarray) -> float | None:
    """The time after which labels are often empty (`index` -1), and those that have come are of another mix.

    It is None unless the empty ones could account for the difference.
    """
    kept = np.flatnonzero(time <= time[index >= 0].max())
    kept = kept[np.argsort(time[kept], kind="stable")]
    time, index = time[kept], index[kept]
    empty, size = index < 0, max(_FEWEST_ROWS, len(time) // _MOST_BLOCKS)
    block = np.unique(time.searchsorted(time) // size, return_inverse=True)[1]
    sizes, usual = np.bincount(block), empty[block <= block.max() // 3].mean()
    raised = np.bincount(block, empty) / sizes > usual + 0.02 + 2 * np.sqrt(usual * (1 - usual) / sizes)
    if raised.all() or not raised[-1]:
        return None
    late = block > np.flatnonzero(~raised)[-1]
    older, newer = index[~late & ~empty][-max(200, int(late.sum())) :], index[late & ~empty]
    n_open = empty[late].sum() - usual * late.sum()
    if n_open < _FEWEST_EXPECTED or len(older) < _FEWEST_ROWS:
        return None
    if len(np.unique(older)) > _MOST_CLASSES and not np.ptp(time[late]):
        return None  # some series have not reported their newest number yet
    group = outcome_groups(np.append(older, newer), older)
    before, now = (np.bincount(part, minlength=group.max() + 1) for part in np.split(group, [len(older)]))
    return float(time[~late].max()) if could_be_open(now, before / len(older), len(older), n_open) else None


def could_be_open(counts: np.ndarray, shares: np.ndarray, n_before: float, n_open: float) -> bool:
    """Whether each outcome's `counts` are surely not of these `shares`, but could be once all are in."""
    n_rows = counts.sum()
    pooled = (counts + shares * min(n_before, n_rows)) / (n_rows + min(n_before, n_rows))
    error = np.sqrt(pooled * (1 - pooled) * (1 / n_rows + 1 / n_before)) + 1e-12
    differs = (abs(counts / n_rows - shares) > 3.5 * error).any()
    return bool(differs and (counts / (n_rows + n_open) <= 1.25 * shares + 3 * error).all())


def fading_after(time: np.ndarray, index: np.ndarray) -> float | None:
    """The time after which the usual outcome, or all the others together, fade to nothing."""
    sizes = np.bincount(index)
    if np.count_nonzero(sizes) > _MOST_CLASSES and sizes.max() < len(index) / 2:
        return None
    # A seed of its own, since generated labels are often the first draws from seed 0.
    order = np.random.default_rng(7919).choice(len(time), min(len(time), _MOST_ROWS), replace=False)
    order = order[np.argsort(-time[order], kind="stable")]
    usual = index[order] == sizes.argmax()
    age = time.max() - time[order]
    if (found := _age_of_fading(age, ~usual)) is None and (found := _age_of_fading(age, usual)) is not None:
        # Open cases are all written one way. A target that has moved on takes several new values.
        others = index[order][~usual & (age < found)]
        found = found if np.bincount(others).max(initial=0) >= 0.9 * len(others) else None
    return None if found is None else float(time.max() - found)


def _age_of_fading(age: np.ndarray, event: np.ndarray) -> float | None:
    """A ramp down to zero must fit the rows, which come newest first, better than any real change does."""
    if event.sum() < 3 * _FEWEST_EXPECTED:
        return None
    # Blocks grow with age, since the ramp may be a sliver of a long past.
    edges = np.union1d(np.geomspace(1, len(age), 40), np.linspace(1, len(age), 30)).astype(int) - 1
    starts = np.unique(age.searchsorted(age[edges]))
    sizes, counts, ages = np.diff(starts, append=len(age)), np.add.reduceat(1 * event, starts), age[starts]
    ends = np.flatnonzero((ages <= 0.7 * age[-1]) & (np.arange(len(ages)) < len(ages) - 2))
    first, last = (ages[at] for at in np.triu_indices(len(ends), 1))
    if not len(first):
        return None
    ramps = ((ages - first[:, None]) / (last - first)[:, None]).clip(0, 1)

    def likelihood(shapes: np.ndarray) -> np.ndarray:
        chance = (shapes * counts.sum() / (shapes @ sizes)[..., None]).clip(1e-12, 1 - 1e-3)
        return (xlogy(counts, chance) + xlogy(sizes - counts, 1 - chance)).sum(axis=-1)

    floors = _FLOORS.clip(0.02)[:, None, None]
    fits = likelihood(floors + (1 - floors) * ramps)
    trends = likelihood(np.exp(np.linspace(0, 6, 25)[:, None] * ages / age[-1]))
    if fits[0].max() < max(fits[1:].max(), trends.max()) + _SURE:
        return None
    best = fits[0].argmax()
    older, n_faded = event[age >= last[best]], int(sizes[ramps[best] < 0.2].sum())
    if older.mean() * n_faded < _FEWEST_EXPECTED or event[:n_faded].mean() > 0.15 * older.mean():
        return None
    # An outcome that has stayed away as long before comes in seasons or in bursts.
    span = int(np.ceil(_FEWEST_EXPECTED / older.mean()))
    runs = older[: len(older) // span * span].reshape(-1, span)
    if len(runs) >= _FEWEST_ROWS and np.mean(~runs.any(axis=1)) > _EMPTY_AMONG_BURSTS:
        return None
    width, totals = min(n_faded, len(older) // 2), np.append(0, older.cumsum())
    rates = (totals[width:] - totals[:-width]) / width
    return (
        float(last[best])
        if np.mean(rates <= max(event[:n_faded].mean(), 0.1 * older.mean())) < 0.01
        else None
    )


def columns_foretell(x: np.ndarray, index: np.ndarray, time: np.ndarray, last: float) -> bool:
    """Whether the newest rows look like the outcome that they have, by what the rows up to `last` teach.

    Open cases look like any others. A column that is mostly one value may be filled in late, and is no guide.
    """
    older, newest = np.flatnonzero(time <= last)[-_ROWS_LEARNED:], time >= np.quantile(time[time > last], 0.7)
    x = np.nan_to_num(x, nan=-np.inf)
    varied = [one for one in x.T if np.unique(one, return_counts=True)[1].max() < len(one) / 2]
    left = (index == np.bincount(index[newest]).argmax())[older]
    if not varied or min(left.sum(), (~left).sum()) < _FEWEST_EXPECTED:
        return False
    # Ranks among the older rows, so that a column which grows with time cannot run away.
    ranks = np.column_stack([np.sort(one[older]).searchsorted(one) for one in varied]) / len(older) - 0.5
    own, new, moved, apart = ranks[older], ranks[newest].mean(axis=0), 0.0, []
    half = np.argsort(np.argsort(left, kind="stable")) % 2 == 0
    for taught in (half, ~half):
        gap = own[taught & left].mean(axis=0) - own[taught & ~left].mean(axis=0)
        direction = gap * abs(gap)
        moved += (new - own.mean(axis=0)) @ direction / 2
        apart += ((own[~taught & left] - own.mean(axis=0)) @ direction).tolist()
    return bool(np.mean(apart) > _SURE * np.std(apart) / np.sqrt(len(apart)) and moved > 0.5 * np.mean(apart))
