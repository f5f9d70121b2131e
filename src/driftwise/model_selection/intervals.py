"""Quantiles of a number: out-of-time errors give their shape, and the level's own error widens them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from driftwise.data.domains import Domains

_MOST_SCORES = 2000
_ROWS_TO_TELL_A_BIAS = 30
# Values pile up at a bound that they cannot pass; in a tail they thin out.
_PILE = 0.01
_PERIODS_AT_A_BOUND = 3


@dataclass(frozen=True)
class Bounds:
    """The range that the target cannot leave. An end that nothing suggests is infinite."""

    low: float
    high: float

    @classmethod
    def of(cls, data: Domains) -> Self:
        """Zero where the sign never changed, 1 for shares, and wherever values have kept piling up."""
        y = data.y
        low, high = (0.0 if y.min() >= 0 else -np.inf), (0.0 if y.max() <= 0 else np.inf)
        if y.min() >= 0 and y.max() <= 1:
            high = 1.0
        elif y.min() >= 0 and y.max() <= 100 and np.mean(y > 98) > _PILE:
            high = 100.0
        return cls(y.min() if _piled(-y, data.period) else low, y.max() if _piled(y, data.period) else high)

    def clip(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.low, self.high)


def _piled(y: np.ndarray, period: np.ndarray) -> bool:
    """Whether the largest value is common, about as common as the next, and came in several periods."""
    values, counts = np.unique(y, return_counts=True)
    common = counts[-1] >= max(10, _PILE * len(y), counts[-2:][0] / 2)
    return bool(common) and len(np.unique(period[y == values[-1]])) >= _PERIODS_AT_A_BOUND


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
    """

    scores: np.ndarray
    excess: float
    steps: float

    @classmethod
    def fit(
        cls, errors: np.ndarray, weight: np.ndarray, period: np.ndarray, ahead: np.ndarray, scale: ErrorScale
    ) -> Self:
        """`errors` are targets less predictions; `scale.level` is as it would be so many steps `ahead`."""
        _, cell, sizes = np.unique(period, return_inverse=True, return_counts=True)

        def means(values: np.ndarray) -> np.ndarray:
            return np.bincount(cell, weight * values) / np.bincount(cell, weight)

        relative = errors / scale.unit
        bias = means(relative)
        chance = np.mean((relative - bias[cell]) ** 2) / sizes
        told = sizes >= _ROWS_TO_TELL_A_BIAS
        unforeseen = (bias**2 - chance - means(scale.level / scale.unit) ** 2)[told]
        errors = errors - (bias * told)[cell] * scale.unit
        scores = errors / scale.of_side(errors)
        if len(scores) > _MOST_SCORES or np.ptp(weight):
            order, count = np.argsort(scores), min(len(scores), _MOST_SCORES)
            totals = weight[order].cumsum()
            scores = scores[order][np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)]
        excess = np.sqrt(max(0.0, unforeseen.mean())) if told.any() else 0.0
        return cls(np.sort(scores), float(excess), max(1.0, float(ahead.mean())))

    def offsets(self, levels: np.ndarray, ahead: np.ndarray, scale: ErrorScale) -> np.ndarray:
        """(row, level): each quantile less the prediction. They never fall as the level rises."""
        # Weibull's places are those of a conformal bound: a new score is as likely in any gap.
        scores = np.quantile(self.scores, np.append(levels, 0.5), method="weibull")[None]
        own = scores * scale.of_side(np.repeat(scores, len(ahead), axis=0))
        growth = (ahead.clip(0) + self.steps) / (2 * self.steps)
        shared = np.outer(np.hypot(scale.level, self.excess * growth * scale.unit), ndtri(levels))
        if scale.multiplies:  # then it moves a row's low values less than its high ones
            reach = 2 * np.sign(shared) * scale.of_side(shared) / scale.unit[:, None]
            shared *= np.sqrt((1 + reach).clip(0.1, 3))
        middle = own[:, -1:]
        return middle + np.sign(levels - 0.5) * np.hypot(own[:, :-1] - middle, shared)
