"""A column of free text: sparse words for the methods that can take them, and a few topics for the rest."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from driftwise.data.domains import Column
from driftwise.data.parsing.cells import is_missing
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Places
from driftwise.data.table import RawColumn
from driftwise.data.tokens import Tokens, counted
from driftwise.data.words import Words
from driftwise.errors import DriftwiseError, require
from driftwise.features.cells import ColumnContext, Encoded
from driftwise.plan.findings import Finding

_FEWEST_KEPT, _MOST_KEPT = 3_000, 55_000
# A linear model has a weight for each feature and class.
_MOST_WEIGHTS = 3_000_000
_RUN_WEIGHT = 1.3
_TOPICS = 24
_TERMS_IN_TOPICS = 6_000
_ROWS_FOR_TOPICS = 20_000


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


class SentenceEncoder(Protocol):
    """A pretrained network that turns each text into `width` features.

    Attributes:
        known: if set, keeps each text's features, for a backtest that meets it at every origin.
    """

    width: int
    known: dict[str, np.ndarray] | None

    def features(self, texts: list[str]) -> np.ndarray:
        """float32 (text, feature)."""


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """`axes` (term, topic) are the principal directions of the `common` terms."""

    kind: ClassVar[str] = "text"

    name: str
    vocabulary: Vocabulary
    common: np.ndarray
    axes: np.ndarray

    def __post_init__(self) -> None:
        known = ((self.common >= 0) & (self.common < len(self.vocabulary.terms))).all()
        require(known and self.axes.ndim == 2 and len(self.axes) == len(self.common), "the topics")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> tuple[Self, Encoded] | Finding:
        texts, index = distinct_texts(column)
        tokens = Tokens.of(texts)
        vocabulary = Vocabulary.fit(
            tokens, np.bincount(index, minlength=len(texts)), max(1, context.n_classes)
        )
        if not len(vocabulary.terms):
            return Finding("unusable", column.name, "text in which no word comes twice")
        words = vocabulary.words(column.name, tokens)
        common = np.sort(
            np.argsort(vocabulary.rarity[: len(vocabulary.terms)], kind="stable")[:_TERMS_IN_TOPICS]
        )
        sample = words.tokens[:: 1 + len(texts) // _ROWS_FOR_TOPICS][:, common]
        axes = randomized_svd(sample, min(_TOPICS, *sample.shape), n_iter=3, random_state=0)[2]
        encoder = cls(column.name, vocabulary, common, np.ascontiguousarray(axes.T, np.float32))
        return encoder, encoder._encoded(tokens, words, index)

    @property
    def columns(self) -> tuple[Column, ...]:
        topics = [f"topic {at + 1}" for at in range(self.axes.shape[1])]
        return tuple(Column(f"{self.name}: {part}", 0, self.name, "topic") for part in ("length", *topics))

    def describe(self) -> str:
        terms, runs = len(self.vocabulary.terms), len(self.vocabulary.runs)
        return f"{terms:,} words and pairs, {runs:,} runs of characters"

    def encode(self, column: RawColumn, places: Places, spellings: Spellings) -> Encoded:
        texts, index = distinct_texts(column)
        if spellings.strict and any(texts) and column.numbers.are_plain and len(texts) > 2:
            raise DriftwiseError(
                f"Column {self.name!r} held text in training, and now has only numbers, such as "
                f"{column.cite(int(column.empty.argmin()))}. Check that it is the same column."
            )
        tokens = Tokens.of(texts)
        return self._encoded(tokens, self.vocabulary.words(self.name, tokens), index)

    def _encoded(self, tokens: Tokens, words: Words, index: np.ndarray) -> Encoded:
        topics = (words.tokens[:, self.common] @ self.axes.astype(np.float64)).round(5)
        values = np.vstack([np.log1p(np.diff(tokens.starts)), topics.T], dtype=np.float32)
        return Encoded(values[:, index], words.take(index))


def distinct_texts(column: RawColumn) -> tuple[list[str], np.ndarray]:
    """The distinct texts, with a missing one as empty, and each row's index among them."""
    text, index = column.distinct
    return [
        "" if gone else cell for cell, gone in zip(text.to_pylist(), is_missing(text), strict=True)
    ], index
