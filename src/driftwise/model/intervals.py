"""Quantiles of a number: out-of-time errors give their shape, and the level's own error widens them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from driftwise.drift.moments import blocks_of

_MOST_SCORES = 2000
_ROWS_TO_TELL_A_BIAS = 30
_TAIL = 0.25
# The error that rows share is known from a few periods, the same that chose the model, and so is understated.
_LEVEL_MARGIN = 1.35
# The model of the level may overstate its own error, as where the columns tell the level. This much stays.
_LEAST_BORNE_OUT = 0.05


@dataclass(frozen=True)
class Bounds:
    """The range within which predictions are kept. An open end is infinite."""

    low: float
    high: float

    def clip(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.low, self.high)


@dataclass(frozen=True)
class ErrorScale:
    """For each row: its usual error below and above the prediction, and the error of its period's level.

    Attributes:
        unit: what an error of the level is a multiple of: 1, or the prediction if the level `multiplies`.
    """

    below: np.ndarray
    above: np.ndarray
    level: np.ndarray
    unit: np.ndarray
    multiplies: bool

    def of_side(self, signed: np.ndarray) -> np.ndarray:
        """For values shaped (row, ...)."""
        shape = (-1, *[1] * (signed.ndim - 1))
        return np.where(signed < 0, self.below.reshape(shape), self.above.reshape(shape))


@dataclass(frozen=True)
class Intervals:
    """What out-of-time errors taught.

    Attributes:
        scores: sorted errors, less their period's mean, as multiples of each row's usual error.
        excess: how far the periods' mean errors were beyond the level's forecast error, in `ErrorScale.unit`.
        steps: how many periods ahead that was, on average.
        margin: by which the error that a period's rows share is multiplied.
    """

    scores: np.ndarray
    excess: float
    steps: float
    margin: float = 1.0

    @classmethod
    def fit(
        cls, errors: np.ndarray, weight: np.ndarray, period: np.ndarray, ahead: np.ndarray, scale: ErrorScale
    ) -> Self:
        """`errors` are targets less predictions; `scale.level` is as it would be so many steps `ahead`."""
        cell = blocks_of(period, max(1, len(period) // _ROWS_TO_TELL_A_BIAS))
        sizes = np.bincount(cell)

        def means(values: np.ndarray) -> np.ndarray:
            return np.bincount(cell, weight * values) / np.bincount(cell, weight)

        relative = errors / scale.unit
        bias = means(relative)
        chance = np.mean((relative - bias[cell]) ** 2) / sizes
        seen, foreseen = np.average([bias**2, chance + means(scale.level / scale.unit) ** 2], 1, sizes)
        # A few periods may have been calm by luck, and rows that were learned from say nothing.
        at_most = (1 + len(sizes) ** -0.5) * np.sqrt(seen / (foreseen + 1e-300)) + _LEAST_BORNE_OUT
        margin = _LEVEL_MARGIN * (min(1.0, at_most) if ahead.any() else 1.0)
        errors = errors - bias[cell] * scale.unit
        scores = errors / scale.of_side(errors)
        order, count = np.argsort(scores), min(len(scores), _MOST_SCORES)
        totals = weight[order].cumsum()
        scores = scores[order][np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)]
        excess = np.sqrt(max(0.0, seen - foreseen))
        return cls(scores, float(excess), max(1.0, float(ahead.mean())), float(margin))

    def offsets(self, levels: np.ndarray, ahead: np.ndarray, scale: ErrorScale) -> np.ndarray:
        """(row, level): each quantile less the prediction. Rows may each have `levels` of their own."""
        levels = np.broadcast_to(levels, (len(ahead), levels.shape[-1]))
        scores = self._scores_at(np.column_stack([levels, np.full(len(ahead), 0.5)]))
        own = scores * scale.of_side(scores)
        growth = (ahead.clip(0) + self.steps) / (2 * self.steps)
        shared = (
            self.margin * np.hypot(scale.level, self.excess * growth * scale.unit)[:, None] * ndtri(levels)
        )
        if scale.multiplies:  # then it moves a row's low values less than its high ones
            reach = 2 * np.sign(shared) * scale.of_side(shared) / scale.unit[:, None]
            shared *= np.sqrt((1 + reach).clip(0.1, 3))
        middle = own[:, -1:]
        return middle + np.sign(levels - 0.5) * np.hypot(own[:, :-1] - middle, shared)

    def _scores_at(self, levels: np.ndarray) -> np.ndarray:
        """Past the furthest score, the tail goes on as an exponential one that fits the outer quarter."""
        scores, count = self.scores, len(self.scores)
        # Weibull's places are those of a conformal bound: a new score is as likely in any gap.
        within = np.interp(levels * (count + 1), np.arange(1, count + 1), scores)
        n_outer = min(count - 1, max(2, int(_TAIL * count)))
        ends = scores[:n_outer] - scores[n_outer], scores[::-1][:n_outer] - scores[-1 - n_outer]
        for outer, tail in zip(ends, (levels, 1 - levels), strict=True):
            within += outer.sum() / max(1, n_outer) * -np.log((tail * (count + 1)).clip(1e-300, 1))
        return within
