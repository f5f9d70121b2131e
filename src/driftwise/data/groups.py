"""How much of a quantity's variation goes with the groups that its rows fall into."""

import numpy as np


def centred(y: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Less each group's mean. Groups are numbered from 0."""
    return y - (np.bincount(group, y) / np.bincount(group).clip(1))[group]


def explained_share(y: np.ndarray, group: np.ndarray) -> float:
    """The share of the variance that lies between the groups, beyond chance."""
    n_groups = np.count_nonzero(np.bincount(group))
    within = (centred(y, group) ** 2).sum() / max(1, len(y) - n_groups)
    return float(1 - within / (y.var(ddof=1) + 1e-12)) if len(y) > 2 * n_groups else 0.0


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's group among so many of equal size. Missing ones are in a further group."""
    known = np.sort(values[~np.isnan(values)])
    return np.where(np.isnan(values), count, known.searchsorted(values) * count // max(1, len(known)))
