"""Chooses the splits of all nodes in one level of a tree together, from histograms."""

import numpy as np
from scipy.sparse import csc_array

_ALL_BINS = np.uint64(2**64 - 1)
_SMOOTHING = 5.0
# Sorting categories by their own errors finds some gain by chance: about this much noise for each.
_CHANCE_GAIN = 0.25


class TreeLevel:
    """The newest level of a growing tree. Each bin of each feature is a slot of a node's histogram.

    Attributes:
        terms: (row, term) each output's gradient, and last the hessian.
        below: (term, node, slot) their totals over the rows at or below each slot's bin.
        least: the hessian that a child must have.
    """

    def __init__(
        self,
        binned: np.ndarray,
        n_bins: np.ndarray,
        unordered: np.ndarray,
        terms: np.ndarray,
        l2: float,
        least: float,
    ) -> None:
        self.binned, self.terms, self.l2, self.least = binned, np.ascontiguousarray(terms.T), l2, least
        self.n_slots, self.starts = int(n_bins.sum()), (n_bins.cumsum() - n_bins).astype(np.int32)
        self.feature_of, self.whole = np.repeat(np.arange(len(n_bins)), n_bins), n_bins[0] - 1
        self.slots = np.add(binned.T, self.starts, order="C")
        self.ones, self.rows = np.ones(binned.size, np.float32), np.arange(binned.shape[1])
        self.node = np.zeros(binned.shape[1], np.intp)
        self.below = self._running_totals(self.slots, self.terms, 1)
        self.unordered = np.flatnonzero(unordered)
        if len(self.unordered):
            sizes = n_bins[self.unordered, None]
            self.category_slots = self.starts[self.unordered, None] + np.arange(sizes.max()).clip(
                max=sizes - 1
            )
            self.noise = float((terms[:-1] ** 2).sum() / (terms[-1].sum() + 1e-12))

    def split(self, allowed: np.ndarray, last: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each node's best feature, and the bins of its second child. Then the children are the level.

        Ordered features are cut only at the `allowed` slots.
        """
        allowed[self.whole] = True  # it parts nothing, so there is always an option
        options, nodes = np.flatnonzero(allowed), np.arange(self.below.shape[1])
        left = self.below.take(options, axis=2)
        gains = self._gains(left)
        best = gains.argmax(axis=1)
        gain, mass, feature = gains[nodes, best], left[-1, nodes, best], self.feature_of[options[best]]
        second = _ALL_BINS << (options[best] - self.starts[feature]).astype(np.uint64) << np.uint64(1)
        if len(self.unordered):
            of_sets = self._best_sets()
            better = of_sets[0] > gain
            gain, mass, feature, second = (
                np.where(better, *pair) for pair in zip(of_sets, (gain, mass, feature, second), strict=True)
            )
        second[gain <= 0] = 0
        if not last:
            self._descend(feature, second, (gain <= 0) | (2 * mass > self.below[-1, :, self.whole]))
        return feature, second

    def _gains(self, left: np.ndarray) -> np.ndarray:
        """(node, option): twice the loss that is saved if the first child has the totals `left`."""
        whole = self.below[:, :, self.whole, None]
        right = whole - left
        gain = self._worth(left) + self._worth(right) - self._worth(whole)
        return gain * (np.minimum(left[-1], right[-1]) > self.least)

    def _worth(self, totals: np.ndarray) -> np.ndarray:
        return (totals[:-1] ** 2).sum(axis=0) / (abs(totals[-1]) + self.l2)

    def _best_sets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The gain, first child's hessian, feature and set. A node sorts categories by its gradients."""
        own = self.below.take(self.category_slots, axis=2)  # (term, node, feature, bin)
        own[..., 1:] -= own[..., :-1].copy()
        whole, (_, n_nodes, n_features, width) = self.below[:, :, self.whole, None, None], own.shape
        apart = (own[:-1] - own[-1] * (whole[:-1] / (abs(whole[-1]) + self.l2))) / (abs(own[-1]) + _SMOOTHING)
        order = apart[(apart**2 * own[-1]).sum(axis=(1, 2, 3)).argmax()].argsort(axis=2)
        places = order + np.arange(0, order.size, width).reshape(n_nodes, n_features, 1)
        left = own.reshape(len(own), -1).take(places, axis=1).cumsum(axis=3).reshape(len(own), n_nodes, -1)
        freedom = ((own[-1] / (abs(own[-1]) + _SMOOTHING / 5)).sum(axis=2) - 2).clip(0)
        gains = self._gains(left) - (_CHANCE_GAIN * self.noise * freedom).repeat(width, axis=1)
        best, nodes = gains.argmax(axis=1), np.arange(n_nodes)
        feature, last_left = np.divmod(best, width)
        bits = np.uint64(1) << order[nodes, feature].astype(np.uint64)
        second = (bits * (np.arange(width) > last_left[:, None])).sum(axis=1)
        return gains[nodes, best], left[-1, nodes, best], self.unordered[feature], second

    def _descend(self, feature: np.ndarray, second: np.ndarray, second_is_smaller: np.ndarray) -> None:
        """Only the smaller child's rows are counted; the other has what is left of its parent."""
        node, n_nodes = self.node, len(feature)
        bins = self.binned.take((feature * len(node)).take(node) + self.rows)
        goes = (second.take(node) >> bins).view(np.int64) & 1
        counted = np.flatnonzero(goes == second_is_smaller.take(node))
        slots = self.slots.take(counted, axis=0)
        slots += (node.take(counted) * self.n_slots).astype(np.int32)[:, None]
        smaller = self._running_totals(slots, self.terms.take(counted, axis=0), n_nodes)
        of_second = np.where(second_is_smaller[:, None], smaller, self.below - smaller)
        self.below = np.concatenate([self.below - of_second, of_second], axis=1)
        node += goes * n_nodes

    def _running_totals(self, slots: np.ndarray, terms: np.ndarray, n_nodes: int) -> np.ndarray:
        starts = np.arange(0, slots.size + 1, slots.shape[1], dtype=np.int32)
        counts = csc_array(
            (self.ones[: slots.size], slots.ravel(), starts), (n_nodes * self.n_slots, len(slots))
        )
        totals = np.ascontiguousarray((counts @ terms).T).reshape(-1, n_nodes, self.n_slots)
        # Every feature's bins add up to the node's total, so taking that off starts each from zero.
        totals[:, :, self.starts[1:]] -= totals[:, :, : self.whole + 1].sum(axis=2, keepdims=True)
        return totals.cumsum(axis=2)
