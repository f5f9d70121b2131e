"""Mixture weights and a temperature, fitted to predictions that were made out of time."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from driftwise.tasks.class_metrics import PROBABILITY_FLOOR, log_loss

_EM_STEPS = 150


def mixture_weights(given: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights that minimize log loss. `given` (candidate, row) is the probability of the true class."""
    given = np.maximum(given, PROBABILITY_FLOOR)
    weights = np.full(len(given), 1 / len(given))
    for _ in range(_EM_STEPS):
        weights = weights * (given @ (weight / (weights @ given))) / weight.sum()
    return weights


def tempered(proba: np.ndarray, temperature: float) -> np.ndarray:
    """Probabilities made softer (above 1) or sharper (below 1)."""
    return softmax(np.log(np.maximum(proba, 1e-12)) / temperature, axis=-1)


def best_temperature(y: np.ndarray, proba: np.ndarray, weight: np.ndarray, widest: float = 4.0) -> float:
    """The temperature with the least log loss, within a factor `widest` of 1."""
    found = minimize_scalar(
        lambda log: log_loss(y, tempered(proba, np.exp(log)), weight),
        bounds=(-np.log(widest), np.log(widest)),
        options={"xatol": 0.01},
    )
    return float(np.exp(found.x))


@dataclass(frozen=True)
class Temperature:
    value: float

    def apply(self, predictions: np.ndarray) -> np.ndarray:
        return tempered(predictions, self.value)


def logistic_penalty(l2: float) -> dict[str, float]:
    """The argument of `LogisticRegression`, which is `alpha` from scikit-learn 1.10 on."""
    from sklearn.linear_model import LogisticRegression

    return {"alpha": l2} if "alpha" in LogisticRegression().get_params() else {"C": 1 / l2}
