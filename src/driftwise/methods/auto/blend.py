"""Weights and a temperature from the candidates' out-of-time predictions."""

from dataclasses import dataclass

import numpy as np

from driftwise.data.domains import Domains
from driftwise.model_selection.blending import best_temperature, mixture_weights, without_slivers
from driftwise.model_selection.metrics import log_loss

_OLDER_FOLD_WEIGHT = 0.5
# How far weights are shrunk with endless evidence and with none, and the rows that go half the way.
_SHRINKAGE = (0.3, 0.9)
_ROWS_FOR_HALF_TRUST = 300
# The safe blend weights a candidate by a power of (best loss / its loss): alike when they are close, and
# all but nothing to one that is far behind. The power is the number of periods tested, within these bounds,
# and more where they hold thousands of rows.
_SAFE_POWERS = (2, 5)
_ROWS_FOR_A_POWER = 4000
_SMALLEST_WEIGHT = 0.04
_LOSS_OFFSET = 0.003
_TEMPERATURE_TRUST = 0.75


@dataclass(frozen=True)
class Backtest:
    """Predictions of the same candidates on each fold, the newest fold first.

    Attributes:
        proba: for each fold, an array (candidate, row, class).
    """

    folds: list[Domains]
    proba: list[np.ndarray]

    @property
    def n_periods(self) -> int:
        return sum(len(fold.periods) for fold in self.folds)

    @property
    def trust(self) -> float:
        rows = sum(map(len, self.folds))
        return rows / (rows + _ROWS_FOR_HALF_TRUST)

    def losses(self) -> np.ndarray:
        """Each candidate's log loss."""
        y, weight, proba = self._pooled()
        return np.array([log_loss(y, own, weight) for own in proba])

    def weights(self) -> np.ndarray:
        """The best mixture, shrunk toward a safe one, since a few periods are thin evidence."""
        y, weight, proba = self._pooled()
        losses = self.losses() + _LOSS_OFFSET
        power = np.clip(self.n_periods, *_SAFE_POWERS) + len(y) / _ROWS_FOR_A_POWER
        safe = (losses.min() / losses) ** power
        best = mixture_weights(proba[:, np.arange(len(y)), y], weight)
        shrinkage = np.interp(1 - self.trust, (0, 1), _SHRINKAGE)
        return without_slivers((1 - shrinkage) * best + shrinkage * safe / safe.sum(), _SMALLEST_WEIGHT)

    def temperature(self, weights: np.ndarray) -> float:
        """As far from 1 as all folds agree on; one odd period must not set it."""
        logs = [
            np.log(best_temperature(fold.y, np.tensordot(weights, proba, 1), fold.weight))
            for fold, proba in zip(self.folds, self.proba, strict=True)
        ]
        agreed = np.median([0.0, *logs])
        return float(np.exp(agreed * _TEMPERATURE_TRUST * self.trust))

    def _pooled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A fold counts by its age, whatever its number of rows."""
        weights = [
            _OLDER_FOLD_WEIGHT**age * fold.weight / fold.weight.sum() for age, fold in enumerate(self.folds)
        ]
        return (
            np.concatenate([fold.y for fold in self.folds]),
            np.concatenate(weights),
            np.concatenate(self.proba, 1),
        )
