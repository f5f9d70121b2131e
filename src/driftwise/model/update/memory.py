"""The rows of a model's updates. They are kept only if they have ids, by which labels are corrected."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from driftwise.data.domains import Domains
from driftwise.data.words import Words
from driftwise.errors import require
from driftwise.features.schema import Schema

MOST_ROWS = 10_000
_MOST_CELLS, _FEWEST_ROWS = 1_000_000, 300


@dataclass(frozen=True)
class Memory:
    """Encoded rows in time order. Raw images are not kept: the members' predictions stand for them.

    Attributes:
        members: (member, row, output).
        matrices: for each text column, the parts of its `tokens` and of its `spelling`.
        prints: as in `Domains`; None in an older file.
    """

    x: np.ndarray
    time: np.ndarray
    days: np.ndarray | None
    y: np.ndarray
    weight: np.ndarray
    members: np.ndarray
    matrices: list[list[np.ndarray]]
    prints: np.ndarray | None = None

    def __post_init__(self) -> None:
        require(
            len(self.x) == len(self.time) == len(self.y) == len(self.weight) == self.members.shape[1],
            "the newest rows",
        )

    @classmethod
    def of(cls, data: Domains, members: np.ndarray) -> Self:
        kept = cls.worth_keeping(data, data.x.shape[1] + members[:, 0].size)
        data = data.take(kept)
        texts = [words.compacted() for words in data.texts]
        matrices = [
            [one.data, one.indices, one.indptr] for words in texts for one in (words.tokens, words.spelling)
        ]
        return cls(
            data.x,
            data.time,
            data.days,
            data.y,
            data.weight,
            members[:, kept].astype(np.float32),
            matrices,
            data.prints,
        )

    @staticmethod
    def worth_keeping(data: Domains, width: int = 1) -> np.ndarray:
        """In time order. Of too many rows, the newest half of those kept stays whole, and the older are
        thinned.
        """
        half = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, MOST_ROWS)) // 2
        order = np.argsort(data.time, kind="stable")
        older, newer = order[-8 * half : -half], order[-half:]
        return np.append(older[np.linspace(0, len(older) - 1, min(len(older), half)).astype(int)], newer)

    def plus(self, schema: Schema, other: Self) -> Self:
        members = np.concatenate([self.members, other.members], axis=1)
        return self.of(self.rows(schema).joined(other.rows(schema)), members)

    def places_of(self, data: Domains) -> np.ndarray:
        """-1 for a row that is not kept."""
        assert self.prints is not None and data.prints is not None
        return pd.Index(self.prints[:, 0]).get_indexer(pd.Index(data.prints[:, 0]))

    def corrected(self, data: Domains) -> Self:
        """With the targets and weights of these rows, all of which are kept."""
        assert self.prints is not None
        at, y, weight, prints = self.places_of(data), self.y.copy(), self.weight.copy(), self.prints.copy()
        y[at], weight[at], prints[at] = data.y, data.weight, data.prints
        return replace(self, y=y, weight=weight, prints=prints)

    def rows(self, schema: Schema) -> Domains:
        texts = []
        for encoder, tokens, spelling in zip(
            schema.texts, self.matrices[::2], self.matrices[1::2], strict=True
        ):
            n_tokens, width = len(spelling[2]) - 1, len(encoder.vocabulary.rarity)
            parts = [
                sparse.csr_array(tuple(tokens), (len(self.x), n_tokens)),
                sparse.csr_array(tuple(spelling), (n_tokens, width)),
            ]
            for matrix in parts:
                matrix.check_format()  # compiled code trusts the indices, which may be a stranger's
            texts.append(Words(encoder.name, *parts))
        return Domains(
            x=self.x,
            columns=schema.columns,
            period=np.floor(self.time).astype(np.int64),
            time=self.time,
            days=self.days,
            texts=tuple(texts),
            y=self.y,
            prints=self.prints,
            weight=self.weight,
            classes=tuple(map(str, schema.plan.target.classes)),
        )
