"""A text column as a sparse matrix of words, word pairs and runs of characters."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Words:
    """The matrix (row, feature) is `tokens @ spelling`, which is never multiplied out.

    A word has dozens of runs of characters, and this way they are held once for all the rows that have it.

    Attributes:
        name: that of the input column.
        tokens: float32 (row, token).
        spelling: float32 (token, feature).
    """

    name: str
    tokens: sparse.csr_array
    spelling: sparse.csr_array

    @property
    def width(self) -> int:
        return int(self.spelling.shape[1])

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, tokens=self.tokens[rows])

    def joined(self, other: Self) -> Self:
        """These rows and then the others, which the same encoder made."""
        if other.spelling is self.spelling:
            return replace(self, tokens=sparse.vstack([self.tokens, other.tokens], "csr"))
        tokens = sparse.block_diag([self.tokens, other.tokens], "csr")
        return replace(self, tokens=tokens, spelling=sparse.vstack([self.spelling, other.spelling], "csr"))

    def compacted(self) -> Self:
        """Without the tokens that none of these rows has."""
        used, index = np.unique(self.tokens.indices, return_inverse=True)
        parts, shape = (self.tokens.data, index, self.tokens.indptr), (self.tokens.shape[0], len(used))
        return replace(self, tokens=sparse.csr_array(parts, shape), spelling=self.spelling[used])

    def times(self, weights: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        """The matrix times (feature, output). In float32, a row's rounding depends on the other rows."""
        return self.tokens @ (self.spelling @ weights).astype(dtype, copy=False)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """The matrix, transposed, times (row, output)."""
        return self.spelling.T @ (self.tokens.T @ values)
