"""Noise along the ways that the data has moved, which teaches a model not to rely on them."""

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.moments import blocks_of, group_means
from driftwise.tasks import task_of

_MOST_MEANS = 800


def mean_moves(x: np.ndarray, data: Domains, count: int = 16) -> np.ndarray:
    """The main directions in which the mean of like rows differs between periods, scaled by their spread."""
    strata = task_of(data).strata(data)
    n_strata = strata.max() + 1
    block = blocks_of(data.period, max(2, _MOST_MEANS // n_strata))
    groups, group = np.unique(block * n_strata + strata, return_inverse=True)
    moves = group_means(x, group, np.ones(len(x)))
    for stratum in np.unique(strata):
        own = groups % n_strata == stratum
        moves[own] -= moves[own].mean(axis=0)
    _, spread, directions = np.linalg.svd(moves / np.sqrt(len(moves)), full_matrices=False)
    return (spread[:, None] * directions)[:count]
