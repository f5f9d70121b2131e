"""A column of free text: sparse words for the methods that can take them, and a few topics for the rest."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from driftwise.data.domains import Column
from driftwise.data.parsing.cells import is_missing
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Places
from driftwise.data.table import RawColumn
from driftwise.data.words import Words
from driftwise.errors import DriftwiseError, require
from driftwise.features.column_encoder import ColumnContext, Encoded
from driftwise.features.tokens import Tokens
from driftwise.features.vocabulary import Vocabulary

_TOPICS = 24
_TERMS_IN_TOPICS = 6_000
_ROWS_FOR_TOPICS = 20_000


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
    def fit(cls, column: RawColumn, context: ColumnContext) -> tuple[Self, Encoded] | str:
        texts, index = distinct_texts(column)
        tokens = Tokens.of(texts)
        vocabulary = Vocabulary.fit(
            tokens, np.bincount(index, minlength=len(texts)), max(1, context.n_classes)
        )
        if not len(vocabulary.terms):
            return "text in which no word comes twice"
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
