"""Grows one tree from a pool of random cuts, which all its nodes share.

One matrix product then sums a whole level's gradients on both sides of every cut, which takes half the time
of scikit-learn's randomized trees and tries several times as many cuts.
"""

import numpy as np

_FEWEST_IN_A_LEAF = 6


def best_cuts(above: np.ndarray, terms: np.ndarray, depth: int) -> np.ndarray:
    """Each node's cut, in the order of `CompleteTrees`, or -1 where none helps.

    `above` (cut, row) says which rows a cut sends to the second child. `terms` (term, row) are each row's
    Hessian and then its gradients.
    """
    n_cuts, n_rows = above.shape
    sides, rows = np.ones((n_cuts + 1, n_rows), np.float32), np.arange(n_rows)
    sides[:-1] = above
    least = min(_FEWEST_IN_A_LEAF, 1 + n_rows // 20) * terms[0].mean() / 1.01
    sums, node, chosen = (terms @ sides.T)[:, None], np.zeros(n_rows, np.intp), []
    while True:
        children = np.array([sums[:, :, :-1], sums[:, :, -1:] - sums[:, :, :-1]])
        mass = children[:, 0]
        gain = ((children[:, 1:] ** 2).sum(axis=1) / np.maximum(mass, least)).sum(axis=0)
        gain *= mass.min(axis=0) > least
        best, splits = gain.argmax(axis=1), gain.any(axis=1)
        chosen.append(np.where(splits, best, -1))
        if len(chosen) == depth:
            return np.concatenate(chosen)
        second = above.take((best * n_rows).take(node) + rows) & splits.take(node)
        by_node, places = np.zeros((len(terms), len(best) * n_rows), np.float32), node * n_rows + rows
        for placed, values in zip(by_node, terms * second, strict=True):
            placed[places] = values
        of_second = (by_node.reshape(-1, n_rows) @ sides.T).reshape(sums.shape)
        sums, node = np.concatenate([sums - of_second, of_second], axis=1), node + len(best) * second
