"""The words, word pairs and runs of characters that training saw twice or more, and their TF-IDF weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from driftwise.data.words import Words
from driftwise.errors import require
from driftwise.features.tokens import Tokens, counted

_FEWEST_KEPT, _MOST_KEPT = 3_000, 55_000
# A linear model has a weight for each feature and class.
_MOST_WEIGHTS = 3_000_000
_RUN_WEIGHT = 1.3


@dataclass(frozen=True)
class Vocabulary:
    """Features are the terms and then the runs. Whatever else a text has is passed over.

    Attributes:
        terms, runs: sorted hashes.
        rarity: each feature's inverse document frequency.
    """

    terms: np.ndarray
    runs: np.ndarray
    rarity: np.ndarray

    def __post_init__(self) -> None:
        require(self.rarity.shape == (len(self.terms) + len(self.runs),), "the vocabulary")

    @classmethod
    def fit(cls, tokens: Tokens, n_rows: np.ndarray, n_outputs: int) -> Self:
        """`n_rows` is how many rows have each text."""
        most = int(np.clip(_MOST_WEIGHTS // (2 * n_outputs), _FEWEST_KEPT, _MOST_KEPT))
        terms, term_counts = _commonest(*tokens.terms, n_rows, most)
        runs, run_counts = _commonest(*tokens.runs, n_rows @ tokens.presence, most)
        counts = np.concatenate([term_counts, run_counts]).clip(max=n_rows.sum())
        return cls(terms, runs, (1 + np.log((1 + n_rows.sum()) / (1 + counts))).astype(np.float32))

    def words(self, name: str, tokens: Tokens) -> Words:
        """Each text's terms are scaled to one length, and its runs to another. The terms are tokens too."""
        n_terms = len(self.terms)
        terms = _weighted(*tokens.terms, len(tokens), self.terms, self.rarity[:n_terms])
        runs = _weighted(*tokens.runs, len(tokens.words), self.runs, self.rarity[n_terms:])
        presence = tokens.presence
        blocks = [
            _divided(terms, np.sqrt(terms.power(2).sum(axis=1))),
            _divided(
                presence, np.sqrt(presence @ runs.power(2).sum(axis=1).astype(np.float64)) / _RUN_WEIGHT
            ),
        ]
        itself = counted(np.arange(n_terms), np.arange(n_terms), (n_terms, n_terms))
        return Words(name, sparse.hstack(blocks, "csr"), sparse.block_diag([itself, runs], "csr"))


def _commonest(
    owner: np.ndarray, hashes: np.ndarray, owner_weight: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted hashes that count twice or more, and their counts. Each counts once for an owner."""
    distinct, index = np.unique(hashes, return_inverse=True)
    counts = owner_weight @ counted(owner, index, (len(owner_weight), len(distinct))).sign()
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, int((counts > 1).sum()))])
    return distinct[kept], counts[kept]


def _weighted(
    owner: np.ndarray, hashes: np.ndarray, n_owners: int, known: np.ndarray, rarity: np.ndarray
) -> sparse.csr_array:
    at = np.searchsorted(known, hashes)
    found = at < len(known)
    found[found] = known[at[found]] == hashes[found]
    matrix = counted(owner[found], at[found], (n_owners, len(known)))
    matrix.data = (1 + np.log(matrix.data)) * rarity[matrix.indices]
    return matrix


def _divided(matrix: sparse.csr_array, by_row: np.ndarray) -> sparse.csr_array:
    data = matrix.data / np.repeat(by_row.clip(1e-6), np.diff(matrix.indptr))
    return sparse.csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
