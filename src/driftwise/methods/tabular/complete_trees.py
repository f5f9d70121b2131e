"""Boosted trees that are all of one depth, so that a few array operations apply them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from driftwise.errors import require
from driftwise.methods.tabular.binning import Binning

DEEPEST = 8  # a leaf's number fits a byte
_CELLS_IN_CACHE = 1_000_000
_FEWEST_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class CompleteTrees:
    """Level k has the nodes from 2^k - 1 on, and its node j the children j and j + 2^k of the next level.

    Attributes:
        outputs: the raw outputs that the leaves add to.
        feature, second: (node, tree). The bits of `second` are the bins that go to the second child.
        value: (tree, leaf, output).
    """

    binning: Binning
    baseline: np.ndarray
    outputs: np.ndarray
    feature: np.ndarray
    second: np.ndarray
    value: np.ndarray

    def __post_init__(self) -> None:
        n_trees, n_leaves, width = self.value.shape
        shaped = self.feature.shape == self.second.shape == (n_leaves - 1, n_trees) and width == len(
            self.outputs
        )
        require(
            shaped and self.second.dtype == np.uint64 and n_leaves in 2 ** np.arange(1, DEEPEST + 1),
            "the trees",
        )
        require(np.isin(self.feature, range(len(self.binning.column))).all(), "the trees' columns")
        require(np.isfinite(self.value).all(), "the trees' leaves")

    @property
    def rounds(self) -> int:
        return len(self.value)

    def raw(self, x: np.ndarray) -> np.ndarray:
        """float64 (row, output)."""
        used, splits = self._used
        raw = np.tile(self.baseline.astype(np.float64), (len(x), 1))
        binned = self.binning.apply(x, used)
        at_once = max(_FEWEST_ROWS_AT_ONCE, _CELLS_IN_CACHE // max(1, self.feature.size))
        for start in range(0, len(x) if self.rounds else 0, at_once):
            batch = slice(start, start + at_once)
            raw[batch, self.outputs] += summed(self._values, splits.leaves(binned[:, batch]))
        return raw

    @cached_property
    def _used(self) -> tuple[np.ndarray, "Splits"]:
        used, place = np.unique(self.feature, return_inverse=True)
        return used, Splits(place.reshape(self.feature.shape), self.second)

    @cached_property
    def _values(self) -> np.ndarray:
        return self.value.astype(np.float64)


class Splits:
    """Finds leaves by asking every node, which on bytes is quicker than following one path a row."""

    def __init__(self, feature: np.ndarray, second: np.ndarray) -> None:
        # Most sets are all the bins above some cut, and comparing bytes is the quickest.
        first = ~second
        self.feature, self.cut = feature, (np.frexp(first + 1.0)[1] - 2).clip(0).astype(np.uint8)
        self.of_sets = np.nonzero(first & (first + np.uint64(1)) | (second & np.uint64(1)))
        self.sets = second[self.of_sets][:, None]

    def leaves(self, binned: np.ndarray) -> np.ndarray:
        """uint8 (tree, row), from bins (feature, row)."""
        second = (binned[self.feature] > self.cut[:, :, None]).view(np.uint8)
        if len(self.sets):
            bins = binned[self.feature[self.of_sets]]
            second[self.of_sets] = np.right_shift(self.sets, bins, out=bins, casting="unsafe") & 1
        width = (len(second) + 1) // 2
        leaf = second[width - 1 :] * np.uint8(width)
        while width := width // 2:
            below, beside = leaf[:width], leaf[width:]
            leaf = below + second[width - 1 : 2 * width - 1] * (beside - below + np.uint8(width))
        return leaf[0]


def summed(value: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """(row, output): the total of each row's leaves, added in the trees' order whatever the batch."""
    (n_trees, n_leaves, width), n_rows = value.shape, leaves.shape[1]
    places = leaves.T + np.arange(0, n_trees * n_leaves, n_leaves, dtype=np.int32)
    if n_rows == 1:  # building a sparse matrix would take longer than all the rest
        return value.reshape(-1, width)[places[0]].cumsum(axis=0)[-1:]
    starts = np.arange(0, places.size + 1, n_trees, dtype=np.int32)
    reached = csr_array((np.ones(places.size), places.ravel(), starts), (n_rows, n_trees * n_leaves))
    return reached @ value.reshape(-1, width)
