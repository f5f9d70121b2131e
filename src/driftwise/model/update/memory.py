"""What a model remembers of the rows that it has learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from driftwise.data.domains import Domains
from driftwise.data.words import Words
from driftwise.errors import require
from driftwise.features.schema import Schema

MOST_ROWS = 10_000
_MOST_CELLS, _FEWEST_ROWS = 1_000_000, 300
MOST_FINGERPRINTS = 250_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_THUMBNAIL_SIDE = 3


@dataclass(frozen=True)
class Memory:
    """Encoded rows in time order. Raw images are not kept: the members' predictions stand for them.

    Attributes:
        members: (member, row, output).
        matrices: for each text column, the parts of its `tokens` and of its `spelling`.
    """

    x: np.ndarray
    time: np.ndarray
    days: np.ndarray | None
    y: np.ndarray
    weight: np.ndarray
    members: np.ndarray
    matrices: list[list[np.ndarray]]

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
            data.x, data.time, data.days, data.y, data.weight, members[:, kept].astype(np.float32), matrices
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
            weight=self.weight,
            classes=tuple(map(str, schema.target.classes)),
        )


@dataclass(frozen=True)
class SeenRows:
    """`prints` are those of the newest rows, in order. Every row up to the time `before` counts as seen.

    Attributes:
        timed: whether rows have times of their own, and not only an order.
    """

    prints: np.ndarray
    times: np.ndarray
    before: float
    timed: bool

    def __post_init__(self) -> None:
        require(self.prints.shape == self.times.shape and self.prints.ndim == 1, "the rows that were seen")

    @classmethod
    def of(cls, data: Domains, timed: bool) -> Self:
        blank = cls(np.zeros(0, np.uint32), np.zeros(0, np.int16), -np.inf, timed)
        return blank.plus(data.take(slice(-MOST_FINGERPRINTS - 1, None)))

    def plus(self, data: Domains) -> Self:
        prints, times = (
            np.append(self.prints, self._prints(data)),
            np.append(self.times, data.period.astype(np.int16)),
        )
        order = np.argsort(times, kind="stable")
        forgotten, kept = order[:-MOST_FINGERPRINTS], order[-MOST_FINGERPRINTS:]
        before = (
            max(self.before, float(times[forgotten[-1]])) if len(forgotten) and self.timed else self.before
        )
        return type(self)(prints[kept], times[kept], before, self.timed)

    def has(self, data: Domains) -> np.ndarray:
        """Rows can be alike by chance, so a third copy of one that was seen twice is new."""
        prints, known = self._prints(data), np.sort(self.prints)
        order, copy = np.argsort(prints, kind="stable"), np.empty(len(prints), np.int64)
        copy[order] = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
        n_known = np.searchsorted(known, prints, "right") - np.searchsorted(known, prints)
        return (copy < n_known) | (data.period <= self.before)

    def _prints(self, data: Domains) -> np.ndarray:
        """Of the time, the label, and what a row has of its own: its entities' histories change."""
        parts = [data.y, *([data.time] if self.timed else [])]
        parts += [data.x[:, at] for at, column in enumerate(data.columns) if column.role != "history"]
        parts += [] if data.images is None else list(data.images.thumbnails(_THUMBNAIL_SIDE).round(2).T)
        mixed = np.zeros(len(data), np.uint64) if data.entities is None else data.entities.copy()
        for part in parts:
            mixed ^= (np.nan_to_num(part.astype(np.float64), nan=np.pi) + 0.0).view(np.uint64)
            mixed ^= mixed >> np.uint64(32)
            mixed *= _MIXER
        return (mixed >> np.uint64(32)).astype(np.uint32)
