"""Columns that rise and fall together.

A column that lies evenly about zero shows a lost sign in no other way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MOST_SERIES = 500
_MOST_PARTNERS = 4
_LEAST_CORRELATION = 0.15
_MOST_STRETCHES, _FEWEST_ROWS = 6, 100


@dataclass(frozen=True)
class Partners:
    """`pairs` (pair, 2) are series of numbers, and `correlation` the weakest that each had in any stretch."""

    pairs: np.ndarray
    correlation: np.ndarray

    @classmethod
    def of(cls, blocks: list[np.ndarray]) -> Self:
        """From the numbers (row, series) of each block. A link that is fading may turn, and is not kept."""
        scaled = [standardized(block[:, :_MOST_SERIES]) for block in blocks]
        n_stretches = min(_MOST_STRETCHES, len(blocks), sum(map(len, blocks)) // _FEWEST_ROWS)
        if n_stretches < 3 or scaled[0].shape[1] < 2:
            return cls(np.zeros((0, 2), np.int64), np.zeros(0))
        stretches = (
            np.concatenate([scaled[at] for at in own])
            for own in np.array_split(range(len(blocks)), n_stretches)
        )
        links = np.array([z.T @ z / len(z) for z in stretches])
        sign = np.sign(links[-1])
        ahead = links[-1] + (links[-1] - links[-3]) / 2
        strength = np.minimum((sign * links).min(axis=0), sign * ahead) * (1 - np.eye(len(sign)))
        best = np.argsort(-strength, axis=1, kind="stable")[:, :_MOST_PARTNERS]
        pairs = np.unique(
            np.sort(np.column_stack([np.repeat(range(len(sign)), best.shape[1]), best.ravel()])), axis=0
        )
        pairs = pairs[strength[*pairs.T] > _LEAST_CORRELATION]
        return cls(pairs, (sign * strength)[*pairs.T])

    def turned(self, numbers: np.ndarray, z: float) -> list[tuple[int, int, bool]]:
        """Each series whose links have turned, by `z` standard errors: a partner, and whether it alone is to
        blame.
        """
        scaled = standardized(numbers)
        now = (scaled[:, self.pairs[:, 0]] * scaled[:, self.pairs[:, 1]]).mean(axis=0) * np.sign(
            self.correlation
        )
        fall = np.arctanh(abs(self.correlation).clip(max=0.99)) - np.arctanh(now.clip(-0.99, 0.99))
        turned = (now < -abs(self.correlation) / 2) & (fall * np.sqrt(max(0, len(numbers) - 3)) > z)
        found = []
        while turned.any():
            against = np.bincount(self.pairs.ravel(), np.repeat(-now, 2))
            suspects = np.unique(self.pairs[turned])
            worst = suspects[against[suspects].argmax()]
            own = turned & (self.pairs == worst).any(axis=1)
            partner = int(self.pairs[own][0].sum() - worst)
            sure = bool(against[worst] > against[partner] + 1e-9)
            found += [(int(worst), partner, sure), *([] if sure else [(partner, int(worst), False)])]
            turned &= ~own
        return found


def standardized(numbers: np.ndarray) -> np.ndarray:
    """With empty cells at the mean, and outliers held in."""
    present = ~np.isnan(numbers)
    centred = np.nan_to_num(numbers - np.nansum(numbers, axis=0) / present.sum(axis=0).clip(1))
    held = (centred / (centred.std(axis=0) + 1e-300)).clip(-3, 3)
    return (held - held.mean(axis=0)) / (held.std(axis=0) + 1e-9)
