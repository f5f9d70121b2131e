"""Boosted trees as plain arrays, which NumPy alone checks and applies."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from driftwise.errors import ModelFileError

_LEAVES_IN_A_WORD = 32
_WORDS_AT_ONCE = 128
_ROWS_IN_CACHE = 512
_DEEPEST = 2000
_EXPONENT_OF_ONE = 127  # in a float32


class _Lookup(NamedTuple):
    """Some trees' leaves as bits of words. A row's leaves are the bits that all its columns leave set.

    Attributes:
        columns: for each, the values that part it into ranges, and the words (range, word) of each range.
        values: (word, exponent) what the leaf is worth whose bit, as a float32, has that exponent.
        outputs: (word, output) where each word's value is added.
    """

    columns: dict[int, tuple[np.ndarray, np.ndarray]]
    values: np.ndarray
    outputs: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        ranges = [(ends.searchsorted(x[:, at]), words) for at, (ends, words) in self.columns.items()]
        starts = np.arange(len(self.values), dtype=np.int32) * self.values.shape[1]
        raw = np.empty((len(x), self.outputs.shape[1]))
        for start in range(0, len(x), _ROWS_IN_CACHE):
            batch = slice(start, start + _ROWS_IN_CACHE)
            alive = np.full((len(raw[batch]), len(starts)), 1 if not ranges else 2**32 - 1, np.uint32)
            for place, words in ranges:
                alive &= words.take(place[batch], axis=0)
            exponent = alive.astype(np.float32).view(np.int32) >> 23
            raw[batch] = self.values.take(exponent + starts) @ self.outputs
        return raw


@dataclass(frozen=True)
class BoostedTrees:
    """Each round has a tree for each of `outputs`. The trees' nodes lie end to end, each root first.

    Attributes:
        column: what each node splits on; -1 for a leaf.
        category_set: its row of `left_categories`; -1 where values up to `threshold` go left.
        left, right: its children, counted from the root of its tree.
        left_categories: sets of the codes that go left, as 256 bits each, the lowest first.
        known_categories: one such set a column. Any other code counts as missing.
    """

    baseline: np.ndarray
    outputs: np.ndarray
    tree_sizes: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    category_set: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    left_categories: np.ndarray
    known_categories: np.ndarray

    @classmethod
    def constant(cls, baseline: np.ndarray, n_columns: int) -> Self:
        none, sets = np.zeros(0, np.int32), np.zeros((n_columns, 32), np.uint8)
        return cls(baseline, none, none, none, none, none, none, none, none, none, sets[:0], sets)

    def __post_init__(self) -> None:
        sizes, split = self.tree_sizes, self.column >= 0
        sound = bool(((sizes > 0) & (sizes <= len(split))).all()) and sizes.sum() == len(split)
        if sound:
            place = np.arange(len(split)) - np.repeat(sizes.cumsum() - sizes, sizes)
            children = np.array([self.left, self.right])
            sound = ((children > place) & (children < np.repeat(sizes, sizes)))[:, split].all()
        if not (sound and np.isfinite(self.value).all() and (self.column < len(self.known_categories)).all()):
            raise ModelFileError("The model's trees are damaged. Fit the model again.")

    @property
    def rounds(self) -> int:
        return len(self.tree_sizes) // max(1, len(self.outputs))

    def raw(self, x: np.ndarray) -> np.ndarray:
        """float64 (row, output)."""
        if x.shape[1] != len(self.known_categories):
            raise ModelFileError("The model's trees do not match its columns. Fit the model again.")
        x = np.asfortranarray(x)
        return sum((lookup.apply(x) for lookup in self._lookups), self.baseline + np.zeros((len(x), 1)))

    @cached_property
    def _lookups(self) -> list[_Lookup]:
        """Walking trees is slow without compiled code, but looking up a word for each column is not."""
        tree = np.repeat(np.arange(len(self.tree_sizes)), self.tree_sizes)
        root = (self.tree_sizes.cumsum() - self.tree_sizes)[tree]
        splits, leaves = np.flatnonzero(self.column >= 0), np.flatnonzero(self.column < 0)
        # An edge is twice the node above, plus one if it goes left.
        edge_above = np.full(len(tree), -1)
        edge_above[(root + self.right)[splits]] = 2 * splits
        edge_above[(root + self.left)[splits]] = 2 * splits + 1
        bit = (np.arange(len(leaves)) - np.searchsorted(leaves, root[leaves])) % _LEAVES_IN_A_WORD
        word = np.cumsum(bit == 0) - 1
        lookups = []
        for first in range(0, word.max(initial=-1) + 1, _WORDS_AT_ONCE):
            own = slice(*np.searchsorted(word, [first, first + _WORDS_AT_ONCE]))
            nodes, words, bits = leaves[own], word[own] - first, bit[own]
            values = np.zeros((words[-1] + 1, _EXPONENT_OF_ONE + _LEAVES_IN_A_WORD + 1))
            values[words, _EXPONENT_OF_ONE + bits] = self.value[nodes]
            outputs = np.zeros((len(values), len(self.baseline)))
            outputs[words, self.outputs[tree[nodes] % len(self.outputs)]] = 1
            columns = self._columns(*_edges_on_the_way(edge_above, nodes, words, bits), len(values))
            if columns:  # the bits that stand for no leaf are never set
                next(iter(columns.values()))[1][:] &= np.bincount(words, 2.0**bits).astype(np.uint32)
            lookups.append(_Lookup(columns, values, outputs))
        return lookups

    def _columns(
        self, edge: np.ndarray, word: np.ndarray, bits: np.ndarray, n_words: int
    ) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """A value that does not take an edge rules out the leaves, `bits` of `word`, that lie below it."""
        columns, column_of = {}, self.column[edge // 2]
        for column in np.unique(column_of).tolist():
            own = np.flatnonzero(column_of == column)
            nodes = edge[own] // 2
            missing_left = self.missing_left[nodes]
            if self.category_set[nodes[0]] < 0:
                ends = np.append(np.unique(self.threshold[nodes]), [np.inf, np.nan])
                goes_left = ends[:-1, None] <= self.threshold[nodes]
            else:
                ends = np.append(np.arange(256), np.nan)
                known = np.unpackbits(self.known_categories[column], bitorder="little")[:, None]
                sets = np.unpackbits(self.left_categories[self.category_set[nodes]], 1, bitorder="little")
                goes_left = np.where(known, sets.T, missing_left)
            ruled_out = (np.vstack([goes_left, missing_left]) != edge[own] % 2) * bits[own]
            used, starts = np.unique(word[own], return_index=True)
            words = np.zeros((len(ends), n_words), np.uint32)
            words[:, used] = np.bitwise_or.reduceat(ruled_out, starts, axis=1)
            columns[column] = ends, ~words
        return columns


def _edges_on_the_way(
    edge_above: np.ndarray, nodes: np.ndarray, words: np.ndarray, bits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge above these leaves, once for each word that has leaves below it, and their bits. By word."""
    found, leaf = [np.zeros((2, 0), np.int64)], np.arange(len(nodes))
    while len(leaf := leaf[(going := edge_above[nodes] >= 0)]):
        edges = edge_above[nodes[going]]
        found.append(np.array([words[leaf] * 2 * len(edge_above) + edges, leaf]))
        nodes = edges // 2
        if len(found) > _DEEPEST:
            raise ModelFileError("The model's trees are too deep. Fit the model again with fewer leaves.")
    key, leaf = np.hstack(found)
    keys, index = np.unique(key, return_inverse=True)
    word, edge = np.divmod(keys, 2 * len(edge_above))
    return edge, word, np.bincount(index, 2.0 ** bits[leaf]).astype(np.uint32)
