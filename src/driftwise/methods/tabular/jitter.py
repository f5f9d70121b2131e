"""Noise along the ways that the data has moved, which teaches a model not to rely on them."""

import numpy as np

from driftwise.data.domains import Domains


def class_mean_moves(x: np.ndarray, data: Domains, count: int = 16) -> np.ndarray:
    """The main directions in which a class's mean differs between periods, each scaled by its spread."""
    groups, group, sizes = np.unique(
        data.period * data.n_classes + data.y, return_inverse=True, return_counts=True
    )
    sums = np.zeros((len(groups), x.shape[1]))
    np.add.at(sums, group, x)
    moves = sums / sizes[:, None]
    for label in np.unique(data.y):
        own = groups % data.n_classes == label
        moves[own] -= moves[own].mean(axis=0)
    _, spread, directions = np.linalg.svd(moves / np.sqrt(len(moves)), full_matrices=False)
    return (spread[:, None] * directions)[:count]
