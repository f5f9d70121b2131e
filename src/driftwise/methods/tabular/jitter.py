"""Noise along the ways that the data has moved, which teaches a model not to rely on them."""

import numpy as np

from driftwise.data.domains import Domains
from driftwise.tasks import task_of


def mean_moves(x: np.ndarray, data: Domains, count: int = 16) -> np.ndarray:
    """The main directions in which the mean of like rows differs between periods, scaled by their spread."""
    strata = task_of(data).strata(data)
    n_strata = strata.max() + 1
    groups, group, sizes = np.unique(data.period * n_strata + strata, return_inverse=True, return_counts=True)
    sums = np.zeros((len(groups), x.shape[1]))
    np.add.at(sums, group, x)
    moves = sums / sizes[:, None]
    for stratum in np.unique(strata):
        own = groups % n_strata == stratum
        moves[own] -= moves[own].mean(axis=0)
    _, spread, directions = np.linalg.svd(moves / np.sqrt(len(moves)), full_matrices=False)
    return (spread[:, None] * directions)[:count]
